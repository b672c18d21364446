// Enlarges a picture in a dialog, zooms it, and switches the overlay of all pictures.

const MOST_ZOOM = 32;
const dialog = document.getElementById("zoom");
const frame = dialog.querySelector(".frame");
const large = frame.querySelector("img");
let hasOverlay = true;
let zoom = 1;

function withOverlay(address) {
  const url = new URL(address, location.href);
  if (hasOverlay) url.searchParams.delete("overlay");
  else url.searchParams.set("overlay", "false");
  return url.href;
}

export function applyOverlay(root) {
  for (const box of root.querySelectorAll(".overlay-switch")) box.checked = hasOverlay;
  for (const image of root.querySelectorAll(".pictures img, #zoom img[src]")) {
    const wanted = withOverlay(image.getAttribute("src"));
    if (image.src !== wanted) image.src = wanted;
  }
}

// The point (x, y) of the frame stays where it is.
function setZoom(wanted, x = frame.clientWidth / 2, y = frame.clientHeight / 2) {
  const factor = Math.min(Math.max(wanted, 1), MOST_ZOOM) / zoom;
  const [left, top] = [(frame.scrollLeft + x) * factor - x, (frame.scrollTop + y) * factor - y];
  zoom *= factor;
  large.style.width = large.style.height = `${100 * zoom}%`;
  frame.scrollTo(left, top);
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches(".overlay-switch")) return;
  hasOverlay = target.checked;
  applyOverlay(document);
});

document.addEventListener("click", (event) => {
  const link = event.target.closest(".pictures a");
  if (!link) return;
  event.preventDefault();
  large.removeAttribute("src"); // The previous picture must never show under the new caption.
  large.src = withOverlay(link.href);
  const caption = link.closest("figure").querySelector(".caption").cloneNode(true);
  dialog.querySelector(".caption").replaceWith(caption);
  dialog.showModal();
  setZoom(1);
});

for (const button of dialog.querySelectorAll("[data-zoom]")) {
  button.addEventListener("click", () => setZoom(zoom * button.dataset.zoom));
}
frame.addEventListener("wheel", (event) => {
  event.preventDefault();
  const box = frame.getBoundingClientRect();
  setZoom(zoom * (event.deltaY < 0 ? 1.25 : 0.8), event.clientX - box.left, event.clientY - box.top);
});
frame.addEventListener("pointermove", (event) => {
  if (event.buttons && event.pointerType === "mouse") frame.scrollBy(-event.movementX, -event.movementY);
});

applyOverlay(document);
