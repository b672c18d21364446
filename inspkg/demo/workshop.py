"""Does the work of a training tool: fits a model, exports it to ONNX, and scores a golden set.

The model learns the mean and the variation of each pixel of a good cap. A cap's score is its
largest local difference from that mean. The reference scores are calculated with NumPy, not with
the ONNX model, so the gate has something real to check.
"""

import csv
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from inspkg.demo.caps import draw_cap
from inspkg_gates.images.pixels import Array

NAME = "cap-top"
_SIDE = 64  # pixels of the model's input
_TRAINING_CAPS = 40
_SMALLEST_DEVIATION = np.float32(0.003)
_HALF_SCORE_AT = 6.0  # standard deviations

_GRAPH = f"""
<ir_version: 8, opset_import: ["": 17]>
caps (float[1, 3, {_SIDE}, {_SIDE}] image) => (float[1] score, float[1, 1, {_SIDE}, {_SIDE}] heat)
{{
    difference = Sub(image, mean)
    signed = Div(difference, deviation)
    distance = Abs(signed)
    gray = ReduceMean<axes = [1]>(distance)
    local = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1>(gray)
    total = Add(local, half)
    heat = Div(local, total)
    score = ReduceMax<axes = [1, 2, 3], keepdims = 0>(heat)
}}
"""

_RECIPE = f"""\
name = "{NAME}"
model = "model.onnx"

[image]
color = "rgb"
bits = 8

[input]
name = "image"
layout = "nchw"
steps = [
  {{ op = "resize", width = {_SIDE}, height = {_SIDE}, method = "pillow-bilinear" }},
  {{ op = "scale", divide = 255 }},
]

[output]
task = "anomaly"
name = "score"
map = "heat"

[metadata]
part_number = "CAP-38"
"""

# Folder, mark, and how visible the mark is on each cap.
_GOLDEN = (
    ("good", None, [0.0] * 24),
    ("good", "dust", [0.15, 0.2, 0.5, 0.6]),
    ("scratch", "scratch", [0.66, 0.95, 1.0, 1.0]),
    ("chip", "chip", [1.0] * 4),
    ("stain", "stain", [0.5, 0.6, 0.8, 0.9]),
)


def build(folder: Path, reject: float) -> list[float]:
    """Write the model, its recipe and a golden set, and return the scores of the defective caps."""
    random = np.random.default_rng(7)
    training = np.stack([_tensor(draw_cap(random)) for _ in range(_TRAINING_CAPS)])
    mean = training.mean(axis=0)
    deviation = training.std(axis=0) + _SMALLEST_DEVIATION
    _write_model(folder / "model.onnx", mean, deviation)
    (folder / f"{NAME}.toml").write_text(_RECIPE, encoding="utf-8")

    rows = []
    defect_scores = []
    for kind, mark, depths in _GOLDEN:
        (folder / "golden" / kind).mkdir(parents=True, exist_ok=True)
        for number, depth in enumerate(depths, start=1):
            name = f"golden/{kind}/{mark or 'cap'}-{number}.png"
            cap = draw_cap(random, mark, depth)
            cap.save(folder / name)
            score = _score(_tensor(cap), mean, deviation)
            decision = "NG" if score >= reject else "OK"
            if kind == "good":
                rows.append((name, "good", "", decision, score))
            else:
                rows.append((name, "defective", kind, decision, score))
                defect_scores.append(score)
    with (folder / "golden.csv").open("w", newline="", encoding="utf-8") as table:
        csv.writer(table).writerows([("image", "label", "defect", "decision", "score"), *rows])
    return defect_scores


def _write_model(path: Path, mean: Array, deviation: Array) -> None:
    model = onnx.parser.parse_model(_GRAPH)
    weights = {"mean": mean, "deviation": deviation, "half": np.array(_HALF_SCORE_AT, np.float32)}
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, path)


def _tensor(cap: Image.Image) -> Array:
    small = cap.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    return np.asarray(small, np.float32).transpose(2, 0, 1) / 255


def _score(tensor: Array, mean: Array, deviation: Array) -> float:
    distance = np.abs((tensor - mean) / deviation).mean(axis=0)
    worst = sliding_window_view(np.pad(distance, 1), (3, 3)).mean(axis=(2, 3)).max()
    return float(worst / (worst + _HALF_SCORE_AT))
