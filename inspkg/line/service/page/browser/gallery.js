// Shows the last NG pictures. The service draws them only while this screen is seen.

import { drawing } from "./drawing.js";
import { byId, element, isShown, pause } from "./screens.js";
import { get } from "./service.js";
import { openViewer, showPart } from "./viewer.js";
import { say, time } from "./words.js";

const PIXELS = 400;
const SHORTEST_PAUSE_MS = 2000;
const PAUSE_FACTOR = 9; // Drawing must not take more than a tenth of one core from the line.
const AFTER_TOUCH_MS = 2000;
const gallery = byId("gallery");
let tiles = new Map(); // by the id of their part
let touchedAt = -Infinity;

export async function keepGalleryFresh() {
  for (;;) {
    const began = performance.now();
    if (isShown("home") && !document.hidden) await refresh().catch(() => {}); // The state says it.
    await pause(Math.max(SHORTEST_PAUSE_MS, PAUSE_FACTOR * (performance.now() - began)));
  }
}

async function refresh() {
  const fresh = new Map();
  for (const part of await get("ng")) fresh.set(part.id, tiles.get(part.id) ?? (await tile(part)));
  const isSame = String([...fresh.keys()]) === String([...tiles.keys()]);
  const isTouched = gallery.matches(":active") || performance.now() - touchedAt < AFTER_TOUCH_MS;
  if (isTouched || !isShown("home") || (isSame && gallery.children.length)) return;
  tiles = fresh;
  gallery.replaceChildren(...(tiles.size ? tiles.values() : [element("p", {}, say("noNg"))]));
}

async function tile(part) {
  const [view] = part.views;
  const box = { clientWidth: gallery.clientWidth / 2, clientHeight: gallery.clientHeight / 2 };
  const picture = await get("ng/picture", { id: part.id, pixels: PIXELS }).then(
    (answer) => drawing(answer, view, box),
    () => element("p", {}, say("noPicture")),
  );
  const caption = [time(view.time), view.defect, part.name].filter(Boolean).join(" · ");
  const onclick = () => {
    openViewer("ng");
    showPart(part);
  };
  return element("button", { onclick }, picture, element("span", {}, caption));
}

gallery.onpointerdown = () => (touchedAt = performance.now());
