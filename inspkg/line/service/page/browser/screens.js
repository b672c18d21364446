// Shows one screen at a time, and builds its elements. Text is never read as HTML.
// A screen is no entry in the browser's history, so Back and Reload never repeat an action.

const SECOND_TAP_MS = 500;
const main = document.querySelector("main");
let secondTapTimer;

export const byId = (id) => document.getElementById(id);
export const isShown = (id) => !byId(id).hidden;
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** `kind` is "done", "info", "warning" or "danger". The details are the engineer's English. */
export function notice(kind, sentence, ...details) {
  const small = (detail) => element("small", { lang: "en" }, detail);
  return element("p", { className: `notice ${kind}` }, sentence, ...details.filter(Boolean).map(small));
}

/** Replaces the content only if it differs, so that a refresh disturbs no finger and no reader. */
export function fill(id, ...children) {
  const target = byId(id);
  const wanted = target.cloneNode();
  wanted.append(...children.filter(Boolean));
  if (!wanted.isEqualNode(target)) target.replaceChildren(...wanted.childNodes);
}

export function show(id) {
  for (const screen of main.children) screen.hidden = screen.id !== id;
  ignoreSecondTap();
}

/** The second half of a double tap must not press a button that has just appeared. */
export function ignoreSecondTap() {
  main.inert = true;
  clearTimeout(secondTapTimer);
  secondTapTimer = setTimeout(() => (main.inert = false), SECOND_TAP_MS);
}

/** Shows a headline and more notices, on a screen of their own. */
export function showMessage(headline, ...notices) {
  fill("message-text", headline, ...notices);
  byId("close-message").hidden = false;
  show("message");
}

for (const button of document.querySelectorAll(".to-home")) button.onclick = () => show("home");
