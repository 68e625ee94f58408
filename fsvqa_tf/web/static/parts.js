// The pieces that several views are made of.

import { announce, button, count, fill, form, h, icon } from "./dom.js";

const NOTICE_ICONS = { good: "tick", warn: "alert", error: "alert" };

export const heading = (title, purpose) =>
  h("header.heading", h("h1", { tabindex: -1 }, title), h("p.quiet", purpose));

/** What stands where there is nothing yet. */
export const empty = (look, picture, title, text, ...more) =>
  h(`${look}.empty`, icon(picture), h("h2", title), h("p", text), ...more);

/** A message that is good, warn or error. A screen reader says it too. */
export function notice(kind, text, ...actions) {
  if (kind !== "error") announce(text);
  const role = kind === "error" && "alert";
  return h(`.notice.${kind}`, icon(NOTICE_ICONS[kind]), h("p", { role }, text), ...actions);
}

export const failure = (error, retry) =>
  notice("error", error.message, retry && button("Try again", retry, { look: ".plain" }));

export const waiting = (text) =>
  h("p.row.line.quiet", { role: "status" }, h("span.spinner"), text);

/** A share from 0 to 1, drawn beside the same figure in words. */
export function bar(share) {
  const filled = h("span");
  filled.style.width = `${100 * share}%`;
  return h(".bar", { "aria-hidden": "true" }, filled);
}

export const endlessBar = (label) =>
  h(".bar.endless", { role: "progressbar", "aria-label": label }, h("span"));

/** A card with a bar and a button to stop. `show(done)` moves it on. */
export function progress(label, total, stopText, stop) {
  const words = h("p.grow.number");
  const filled = h("span");
  const track = h(".bar", { role: "progressbar", "aria-label": label, "aria-valuemax": total }, filled);
  const stopper = button(stopText, () => {
    fill(stopper, "Stopping…");
    stop();
  });
  function show(done) {
    fill(words, `${label}: ${done.toLocaleString("en")} of ${count(total, "photo")}`);
    track.setAttribute("aria-valuenow", done);
    filled.style.width = `${(100 * done) / total}%`;
  }
  show(0);
  return { show, stopper, element: h(".card.stack.tight", h(".row.line", h("span.spinner"), words, stopper), track) };
}

/** A small photo, or an icon where there is none to show. */
export function thumbnail(src, alt) {
  const blank = h("span.thumb", alt ? { role: "img", "aria-label": alt, title: alt } : {}, icon("photo"));
  if (!src) return blank;
  const onerror = (event) => event.target.replaceWith(blank);
  return h("img.thumb", { src, alt, title: alt || null, loading: "lazy", onerror });
}

/** The photos that could not be used, each with the reason. */
export function leftOut(problems) {
  if (!problems.length) return null;
  const items = problems.map(({ name, reason }) => h("li", h("strong", name), `: ${reason}`));
  const summary = h("summary", `${count(problems.length, "file")} left out`);
  return h("details.left-out.small", { open: problems.length <= 3 }, summary, h("ul", { tabindex: 0 }, items));
}

/** A modal form. It stays open, and shows the error, if `act` fails. Resolves to whether it acted. */
export function dialog(title, body, verb, act, look = ".primary") {
  const status = h("div");
  async function submit() {
    fill(status, waiting("Working…"));
    cancel.disabled = true; // The change would still happen.
    try {
      await act();
      element.close("done");
    } catch (error) {
      fill(status, failure(error));
    }
    cancel.disabled = false;
  }
  const cancel = button("Cancel", () => element.close());
  const buttons = h(".row.end", cancel, h(`button${look}`, verb));
  const content = form(".stack", submit, h("h2", title), body, status, buttons);
  const element = document.body.appendChild(h("dialog", { "aria-label": title }, content));
  element.addEventListener("cancel", (event) => cancel.disabled && event.preventDefault());
  element.showModal();
  return new Promise((resolve) => {
    element.addEventListener("close", () => {
      element.remove();
      resolve(element.returnValue === "done");
    });
  });
}
