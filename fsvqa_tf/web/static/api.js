// Calls the server. docs/page.md describes each call.

import { megabytes } from "./dom.js";

const BUSY = 429, GONE = 410, ATTEMPTS = 5;

/** The server's latest state. It fires "change" when lessons may have changed. */
export const server = Object.assign(new EventTarget(), { state: {} });
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const photoUrl = (id) => id && `api/photos/${id}`;

const refused = (message, status) => Object.assign(new Error(message), { status });

/** The response, or an Error with the server's words and `status`. A busy server is asked again. */
export async function send(method, path, body, headers = {}) {
  if (body?.constructor === Object) body = JSON.stringify(body);
  for (let attempt = 1; ; attempt++) {
    const response = await fetch(`api/${path}`, { method, body, headers }).catch(() => {
      throw refused("The server does not answer. Check that fsvqa serve is still running.", 0);
    });
    if (response.ok) return response;
    if (response.status !== BUSY || attempt === ATTEMPTS) {
      const { error } = await response.json().catch(() => ({}));
      throw refused(error ?? `The server answered ${response.status}. Try again.`, response.status);
    }
    await sleep(500 * attempt);
  }
}

export const get = async (path) => (await send("GET", path)).json();
export const post = async (path, body) => (await send("POST", path, body)).json();

/** A call that changes the lessons. */
export async function change(path, body, method = "POST") {
  const reply = await (await send(method, path, body)).json();
  server.dispatchEvent(new Event("change"));
  return reply;
}

/** A file from the user's device. It is uploaded once, and again if the server has let it go. */
export class Photo {
  #uploading;

  constructor(file, name = file.name) {
    Object.assign(this, { file, path: name, name: name.slice(-200).toWellFormed() });
  }

  upload() {
    this.#uploading ??= this.#send().catch((error) => {
      this.#uploading = null;
      throw error;
    });
    return this.#uploading;
  }

  async #send() {
    const limit = server.state.photo_bytes;
    if (this.file.size > limit) throw refused(`The photo is over ${megabytes(limit)}. Scale it down.`, 413);
    const bytes = await this.file.arrayBuffer().catch(() => {
      throw refused("The file cannot be read. Has it been moved?", 400);
    });
    return (await post("photos", bytes)).photo;
  }

  /** Calls `use` with the photos' ids. */
  static async using(photos, use) {
    for (let attempt = 1; ; attempt++) {
      const ids = [];
      for (const photo of photos) ids.push(await photo.upload());
      try {
        return await use(ids);
      } catch (error) {
        if (error.status !== GONE || attempt === ATTEMPTS) throw error;
        for (const photo of photos) photo.#uploading = null;
      }
    }
  }

  /** A blob: address of the server's preview, which any browser can show whatever the format. */
  async preview() {
    const response = await Photo.using([this], ([id]) => send("GET", `photos/${id}`));
    return URL.createObjectURL(await response.blob());
  }

  rehearse(question) {
    return Photo.using([this], ([photo]) => post("rehearse", { photo, question }));
  }

  async ask(question) {
    return (await Photo.using([this], ([photo]) => post("ask", { photo, question }))).answers;
  }
}

/** Whether an upload failed through a fault of the file, so that other files may still go. */
export const isBadFile = (error) => [400, 413].includes(error.status);

/** Teaches [{photo, answer}] under one question, and gives the ids of the new lessons. */
export function teach(labelled, question, job) {
  return Photo.using(labelled.map(({ photo }) => photo), async (ids) => {
    const examples = labelled.map(({ photo, answer }, index) => (
      { photo: ids[index], image: photo.name, question, answer }
    ));
    return (await change("teach", { examples, job })).lessons;
  });
}

export const undo = (lessons) => change("undo", { lessons });
