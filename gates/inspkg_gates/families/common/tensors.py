"""Checks a model's output tensors, and reads probabilities, classes and corners from them."""

from collections.abc import Sequence

import numpy as np

from inspkg_gates.errors import NoResult
from inspkg_gates.families.common.shapes import fits, shape_text
from inspkg_gates.images.geometry import Geometry
from inspkg_gates.images.pixels import Array
from inspkg_packager.recipe.outputs import Detection, OutputValues

_ROUNDING = 0.02  # what float16 or int8 arithmetic may add to a probability
_LARGEST_FRACTION = 4


def require_shape(output: Array, name: str, wanted: Sequence[int | None], because: str) -> None:
    """Refuse an output of another shape. `because` names the setting that needs this shape."""
    if not fits(output.shape, wanted):
        raise NoResult(
            f"The model's output {name} has the shape {shape_text(output.shape)}, "
            f"but the recipe's {because} means {shape_text(wanted)}."
        )


def require_probabilities(values: Array, name: str) -> None:
    """Refuse values that are outside 0 to 1 by more than a rounding error."""
    if values.size and (values.min() < -_ROUNDING or values.max() > 1 + _ROUNDING):
        raise NoResult(
            f"The model's output {name} has values from {values.min():.3g} to {values.max():.3g}, "
            "so they are not probabilities.",
            "Check `values` or `format` in the recipe.",
        )


def probabilities(output: Array, name: str, values: OutputValues, *, exclusive: bool) -> Array:
    """Return the probability of each class on the first axis. With `exclusive`, they sum to 1."""
    output = output.astype(np.float64)
    if values == "logits" and exclusive:
        odds = np.exp(output - output.max(axis=0))
        return np.asarray(odds / odds.sum(axis=0))
    if values == "logits":
        # The sigmoid is calculated in place, because each new array of a mask's size is slow.
        with np.errstate(over="ignore"):  # An overflow gives 0, which is correct.
            np.exp(np.negative(output, out=output), out=output)
        output += 1
        return np.asarray(np.reciprocal(output, out=output))
    require_probabilities(output, name)
    if exclusive and np.abs(output.sum(axis=0) - 1).max() > _ROUNDING:
        raise NoResult(
            f"The probabilities in the model's output {name} do not add up to 1.",
            'If they are logits, set values = "logits" in the recipe.',
        )
    return output.clip(0, 1)


def rows_of(
    output: Array, name: str, row: Sequence[int], because: str, count: int | None = None
) -> Array:
    """Return an output with one row for each box, as float32. It may have a batch axis of 1."""
    rows = output[0] if output.ndim == len(row) + 2 and len(output) == 1 else output
    require_shape(rows, name, (count, *row), because)
    return rows.astype(np.float32, copy=False)


def chances_by_label(spec: Detection, confidences: Array, labels: Array) -> Array:
    """Return the confidence of each class, for boxes that have one confidence and one label."""
    require_probabilities(confidences, spec.name)
    known = np.arange(len(spec.classes)) + (spec.first_label or 0)
    used = labels[confidences > 0]  # Fixed-size outputs are padded with empty rows.
    if (unknown := used[~np.isin(used, known)]).size:
        raise NoResult(
            f"The model gave the class number {unknown[0]:g}, which `classes` in the recipe does "
            f"not name. It names the numbers {known[0]} to {known[-1]}."
        )
    return np.where(labels[:, None] == known, confidences[:, None], 0)


def corners_in_pixels(boxes: Array, order: str, units: str | None, geometry: Geometry) -> Array:
    """Return boxes as x1, y1, x2 and y2 in the pixels of the model's input."""
    if order == "yxyx":
        boxes = boxes[:, [1, 0, 3, 2]]
    if order == "cxcywh":
        halves = boxes[:, 2:] / 2
        boxes = np.hstack([boxes[:, :2] - halves, boxes[:, :2] + halves])
    if units != "fractions":
        return boxes
    if (largest := boxes.max(initial=0)) > _LARGEST_FRACTION:
        raise NoResult(
            f"The model's boxes have values up to {largest:.0f}, so they are not fractions.",
            "Check `format` and `box_units` in the recipe.",
        )
    return np.asarray(boxes * np.tile(geometry.size, 2))
