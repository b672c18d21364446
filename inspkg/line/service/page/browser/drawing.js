// Draws a picture with marks around its findings. A mark never covers a finding.

// In pixels of the screen
const GAP = 5; // between a finding and its mark
const LINE = 3;
const PEAK_SHARE = 0.12; // the radius of a peak's ring, as a share of the drawing's height
let drawings = 0;

/** `box` is the element that the drawing will fill. */
export function drawing(picture, view, box) {
  const { url, left: x, top: y, width, height } = picture;
  const pixel = Math.max(width / (box.clientWidth || 1), height / (box.clientHeight || 1));
  const radius = PEAK_SHARE * box.clientHeight * pixel;
  const reach = Math.max(width, height);
  const area = { x: x - reach, y: y - reach, width: 3 * reach, height: 3 * reach };

  // A wide stroke, of which the mask leaves only the outer edge.
  const grown = (by, stroke, fill = "none") =>
    svg("g", { fill, stroke, "stroke-width": 2 * by * pixel }, ...shapes(view, radius));
  const id = `outside-${++drawings}`;
  const mask = svg(
    "mask",
    { id, maskUnits: "userSpaceOnUse", ...area },
    svg("rect", { ...area, fill: "white" }),
    grown(GAP, "black", "black"),
  );
  const marks = svg(
    "g",
    { class: "marks", mask: `url(#${id})` },
    grown(GAP + LINE + 1.5, "black"),
    grown(GAP + LINE, "magenta"),
  );
  const image = svg("image", { href: url, x, y, width, height, preserveAspectRatio: "none" });
  return svg("svg", { viewBox: `${x} ${y} ${width} ${height}` }, image, mask, marks);
}

/** Returns the place in the frame that most needs a look, if the model has named one. */
export function hotSpot({ peak, shapes: [outline] }) {
  if (peak || !outline) return peak;
  const middle = (values) => (Math.min(...values) + Math.max(...values)) / 2;
  return [0, 1].map((axis) => middle(outline.map((point) => point[axis])));
}

/** A ring around the peak would cross an outline, so only a view without outlines gets one. */
function shapes({ shapes: outlines, peak }, radius) {
  if (peak && !outlines.length) return [svg("circle", { cx: peak[0], cy: peak[1], r: radius })];
  return outlines.map((points) => svg("polygon", { points: points.join(" ") }));
}

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}
