// Shows one part in a large picture, with its views and a zoom.

import { drawing, hotSpot } from "./drawing.js";
import { byId, element, fill, notice, show } from "./screens.js";
import { get } from "./service.js";
import { number, release, say, time } from "./words.js";

const ZOOM_STEP = 3;
const SMALLEST_SIDE = 32; // pixels of the frame
const box = byId("picture");
let source; // "ng" or "review"
let whenSeen;
let part;
let shown; // the picture that was asked for last
let picture;

/** `onSeen` gets the number of each view whose picture has appeared. */
export function openViewer(newSource, onSeen = () => {}) {
  source = newSource;
  whenSeen = onSeen;
  byId("viewer").dataset.source = source;
  show("viewer");
}

/** Without a part, the viewer shows the sentence. */
export function showPart(newPart, sentence) {
  part = newPart;
  shown = picture = null;
  hideMarks(false);
  const button = ({ name, decision }, view) =>
    element("button", { onclick: () => showView(view) }, name, element("small", {}, decision));
  byId("views").replaceChildren(...(part?.views.length > 1 ? part.views.map(button) : []));
  for (const tool of byId("tools").children) tool.disabled = !part;
  if (part) return showView(0);
  fill("facts");
  box.replaceChildren(notice("done", sentence));
}

function showView(view) {
  for (const [index, button] of [...byId("views").children].entries()) {
    button.setAttribute("aria-pressed", index === view);
  }
  fill("facts", ...facts(part.views[view]));
  box.replaceChildren(); // The old picture must not stand beside the new facts.
  return load({ view, zoom: 1 });
}

async function load(wanted) {
  shown = wanted;
  picture = null;
  const pixels = Math.min(2048, Math.ceil(box.clientWidth * devicePixelRatio) || 1024);
  const answer = await get(`${source}/picture`, { id: part.id, pixels, ...wanted }).catch((e) => e);
  if (shown !== wanted) return;
  if (answer instanceof Error) {
    box.replaceChildren(notice("warning", say("noPicture"), answer.message));
    return;
  }
  picture = answer;
  box.replaceChildren(drawing(picture, part.views[wanted.view], box));
  whenSeen(wanted.view);
}

function facts(view) {
  const findings = Object.entries(view.findings).map(([name, count]) => `${name} × ${count}`);
  const lines = [
    part.name && say("part", part),
    part.lot && say("lot", { name: part.lot }),
    view.score !== null && say("score", { score: number(view.score) }),
    findings.join(", "),
    release(part),
    time(view.time),
  ];
  return [
    element("h2", { className: "title" }, [view.decision, view.defect].filter(Boolean).join(" · ")),
    ...lines.filter(Boolean).map((line) => element("p", {}, line)),
  ];
}

function zoomTo([x, y]) {
  const canGrow = Math.max(picture.width, picture.height) / ZOOM_STEP >= SMALLEST_SIDE;
  load({ view: shown.view, zoom: shown.zoom * (canGrow ? ZOOM_STEP : 1), x, y });
}

function hideMarks(areHidden) {
  byId("hide-marks").setAttribute("aria-pressed", areHidden);
  box.classList.toggle("plain", areHidden);
}

box.onclick = ({ clientX, clientY }) => {
  if (!picture) return;
  const toFrame = box.firstChild.getScreenCTM().inverse();
  const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(toFrame);
  zoomTo([x, y]);
};
byId("zoom-in").onclick = () => {
  if (!picture) return;
  const middle = [picture.left + picture.width / 2, picture.top + picture.height / 2];
  const place = shown.zoom === 1 ? hotSpot(part.views[shown.view]) : [shown.x, shown.y];
  zoomTo(place ?? middle);
};
byId("zoom-out").onclick = () => load({ view: shown.view, zoom: 1 });
byId("hide-marks").onclick = () => hideMarks(!box.classList.contains("plain"));
