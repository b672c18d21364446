"""Models that see exactly what is drawn, so that the true size of every finding is known."""

from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from inspkg_gates.engine.pipeline import Pipeline
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.file import read_recipe
from plant import make_model

CLASSES = ("scratch", "pit", "screw")  # drawn in red, green and blue

MASK = "(float[1, 3, h, w] image) => (float[1, 3, h, w] out) { out = Identity(image) }"

# One box for each class, around all of its pixels. Its confidence is the brightest pixel.
BOXES = """(float[1, 3, h, w] image) => (float[3, 6] out) {
    planes = Squeeze(image, zero)
    bright = Ceil(planes)
    columns = ReduceMax<axes = [1], keepdims = 0>(bright)
    rows = ReduceMax<axes = [2], keepdims = 0>(bright)
    left = ArgMax<axis = 1>(columns)
    top = ArgMax<axis = 1>(rows)
    right = ArgMax<axis = 1, select_last_index = 1>(columns)
    bottom = ArgMax<axis = 1, select_last_index = 1>(rows)
    inside = Concat<axis = 1>(left, top, right, bottom)
    around = Add(inside, ends)
    corners = Cast<to = 1>(around)
    flat = Flatten(planes)
    confidence = ReduceMax<axes = [1]>(flat)
    out = Concat<axis = 1>(corners, confidence, labels)
}"""

RECIPE = """\
name = "drawn"
model = "model.onnx"
{top}
[image]
color = "rgb"
{image}
[input]
name = "image"
layout = "nchw"
steps = [{steps} {{ op = "scale", divide = 255 }}]

[frames]
levels = "any"
color = "any"

[output]
name = "out"
classes = ["scratch", "pit", "screw"]
{output}
"""

OUTPUTS = {
    "mask": 'task = "segmentation"\nvalues = "probabilities"\ngood = []\n',
    "boxes": 'task = "detection"\nformat = "boxes"\n',
}


def write_drawn(kind, *, top="", steps="", more="", mm_per_pixel=0.1):
    weights = {"zero": [0], "ends": [0, 0, 1, 1], "labels": np.float32([[0], [1], [2]])}
    onnx.save(make_model(MASK) if kind == "mask" else make_model(BOXES, **weights), "model.onnx")
    image = f"mm_per_pixel = {mm_per_pixel}" if mm_per_pixel else ""
    text = RECIPE.format(top=top, image=image, steps=steps, output=OUTPUTS[kind] + more)
    Path("drawn.toml").write_text(text)


def load_drawn(kind, **options):
    write_drawn(kind, **options)
    return Pipeline.load(Path(), read_recipe(Path("drawn.toml")).recipe)


def tiles(side, overlap):
    return f"[tiles]\nwidth = {side}\nheight = {side}\noverlap = {overlap}\n"


def part(*marks, size=(200, 120)):
    """Each mark is a class, x, y, width and height, and perhaps a confidence."""
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    for name, x, y, width, height, *confidence in marks:
        level = round(255 * confidence[0]) if confidence else 255
        pixels[y : y + height, x : x + width, CLASSES.index(name)] = level
    return pixels


def save_part(path, *marks):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(part(*marks)).save(path)


def save_ignore_mask(x, y, width, height, size=(200, 120)):
    pixels = part(("pit", x, y, width, height), size=size)
    Image.fromarray(pixels[..., 1]).save("ignore.png")
    return 'ignore = "ignore.png"'


def judged(pipeline, pixels, **thresholds):
    """The decision, and the rule that gave it. In a name, `__` stands for the dot."""
    named = {name.replace("__", "."): value for name, value in thresholds.items()}
    rule = Rule.of(pipeline.recipe, {"reject": 0.5, **named})
    score = pipeline.read(pixels, rule).score
    decision = rule.decide(score)
    cause = rule.cause(score, decision)
    return decision, cause and cause.rule
