// Moves the two thresholds, and asks the console for their results. It calculates no figure itself.

import { applyOverlay } from "/scripts/pictures.js";

const controls = document.getElementById("controls");
const plot = document.getElementById("plot");
const { reject, review, policy } = controls.elements;
const [low, high] = [Number(plot.dataset.low), Number(plot.dataset.high)];
const decimals = Math.min(Math.max(0, Math.ceil(-Math.log10((high - low) / 500))), 20);
const handles = [...plot.querySelectorAll(".handle")];
let isAsking = false;

// With no REVIEW zone, the handle of review stands at reject.
const valueOf = (name) => Number(controls.elements[name].value || reject.value);
const query = () => new URLSearchParams(new FormData(controls)).toString();

function placeHandles() {
  for (const handle of handles) {
    const value = valueOf(handle.dataset.name);
    const share = Math.min(Math.max((value - low) / (high - low), 0), 1);
    plot.style.setProperty(`--${handle.dataset.name}`, `${100 * share}%`);
    handle.setAttribute("aria-valuenow", value);
  }
}

function move(name, wanted) {
  controls.elements[name].value = Number(Math.min(Math.max(wanted, low), high).toFixed(decimals));
  if (valueOf("review") >= valueOf("reject")) review.value = "";
  update();
}

// One request runs at a time. Until its answer fits the controls, the record button is off.
async function update() {
  placeHandles();
  document.getElementById("record").inert = true;
  if (isAsking) return;
  isAsking = true;
  const asked = query();
  try {
    const response = await fetch(`${location.pathname}/results?${asked}`, { priority: "high" });
    if ([401, 404].includes(response.status)) return location.reload(); // That page says why.
    if (!response.ok) throw new Error(response.statusText);
    showResults(new DOMParser().parseFromString(await response.text(), "text/html"));
    document.getElementById("stale").hidden = true;
  } catch {
    document.getElementById("stale").hidden = false;
    return;
  } finally {
    isAsking = false;
  }
  if (asked !== query()) return update();
  document.getElementById("record").inert = false;
}

function showResults(results) {
  applyOverlay(results);
  const loaded = new Map([...document.querySelectorAll("#flips img")].map((image) => [image.alt + image.src, image]));
  for (const image of results.querySelectorAll("#flips img")) {
    image.replaceWith(loaded.get(image.alt + image.src) ?? image);
  }
  const focused = document.activeElement.id;
  for (const part of [...results.body.children]) document.getElementById(part.id).replaceWith(part);
  document.getElementById(focused)?.focus({ preventScroll: true });
}

for (const handle of handles) {
  const name = handle.dataset.name;
  handle.addEventListener("pointerdown", (event) => handle.setPointerCapture(event.pointerId));
  handle.addEventListener("pointermove", (event) => {
    if (!handle.hasPointerCapture(event.pointerId)) return;
    const box = plot.getBoundingClientRect();
    move(name, low + ((event.clientX - box.left) / box.width) * (high - low));
  });
  handle.addEventListener("keydown", (event) => {
    const steps = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10 }[event.key];
    if (!steps) return;
    event.preventDefault();
    move(name, valueOf(name) + (steps * (high - low)) / 200);
  });
}

document.addEventListener("click", ({ target }) => {
  const proposal = target.closest("[data-policy]")?.dataset;
  if (!proposal) return;
  [policy.value, reject.value, review.value] = [proposal.policy, proposal.reject, proposal.review];
  update();
});
document.addEventListener("input", ({ target }) => target.form === controls && update());
controls.addEventListener("submit", (event) => event.preventDefault());

update();
