// Export: a SavedModel of the model as it is now.

import { get, post, server } from "./api.js";
import { button, fill, h, icon, megabytes } from "./dom.js";
import { empty, endlessBar, failure, heading, notice } from "./parts.js";

/** A word for a POSIX shell. */
const shellWord = (text) => (/^[\w./:=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function versionItem({ version, bytes, time }) {
  const when = new Date(1000 * time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const link = { href: `api/exports/${version}.zip`, download: true, "aria-label": `Download version ${version}` };
  return h("li.row.line",
    h(".grow", h("h3", `Version ${version}`), h("p.quiet.small", `${when} · ${megabytes(bytes)}`)),
    h("a.button", link, icon("download"), "Download"),
  );
}

function howToServe(folder) {
  const { name } = server.state;
  const command = [
    "docker run --rm -p 127.0.0.1:8501:8501",
    `-v ${shellWord(`${folder}:/models/${name}`)}`,
    `-e ${shellWord(`MODEL_NAME=${name}`)} tensorflow/serving`,
  ].join(" \\\n  ");
  const text = "Stop this server first, since both use port 8501. Clients of its :predict call need no change, except that it reads no TIFF, HEIC or AVIF.";
  return h(".card.stack.tight", h("h2", "Run it in TF Serving"), h("pre", { tabindex: 0 }, command), h("p.quiet.small", text));
}

export function exportView() {
  const [status, body] = [h("div"), h(".stack")];
  let running = false;

  async function start() {
    if (running) return;
    starter.setAttribute("aria-disabled", (running = true));
    const text = "Exporting. This can take a few minutes, and you can go on asking meanwhile.";
    fill(status, h(".stack.tight", h("p.quiet", { role: "status" }, text), endlessBar("Exporting")));
    try {
      const { version } = await post("exports");
      await load();
      fill(status, notice("good", `Exported version ${version}.`));
    } catch (error) {
      fill(status, failure(error));
    }
    starter.setAttribute("aria-disabled", (running = false));
  }

  async function load() {
    try {
      const { folder, exports } = await get("exports");
      fill(body, exports.length > 0 && [
        h(".card.stack", h("h2", "Exports"), h("ul.versions", exports.map(versionItem))),
        howToServe(folder),
      ]);
    } catch (error) {
      fill(body, failure(error, load));
    }
  }

  const starter = button("Export now", start, { look: ".primary" });
  const about = "It holds the network and all that you have taught, and none of your photos. Later lessons need a new export.";
  const maker = server.state.read_only
    ? empty(".card", "lock", "This server is read-only", "To make a SavedModel, run fsvqa export on the model's folder.")
    : h(".card.stack", h(".stack.tight", h("h2", "TensorFlow SavedModel"), h("p.quiet", about)), h(".row", starter), status);
  const top = heading("Export", "Take the model to TF Serving, or to any program that loads a SavedModel.");
  return { element: h("section.stack.narrow", top, maker, body), shown: load };
}
