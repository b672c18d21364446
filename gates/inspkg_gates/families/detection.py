"""The score is the highest box confidence, or 0 with no box."""

import numpy as np

from inspkg_gates.errors import NoResult
from inspkg_gates.families.reading import (
    Box,
    Reading,
    placed_box,
    require_probabilities,
    require_shape,
)
from inspkg_gates.images.pixels import Array
from inspkg_gates.images.steps import Geometry
from inspkg_packager.package.rule import GRADES, Rule
from inspkg_packager.recipe.outputs import Detection

MOST_BOXES = 300  # as ultralytics. Scores come from all candidates, so the cap hides no defect.


def read(spec: Detection, output: Array, geometry: Geometry) -> Reading:
    """Read the score, the highest confidence of each class, and the boxes of a detector."""
    corners, chances = _candidates(spec, output.astype(np.float32, copy=False))
    kept = chances.max(axis=1).astype(np.float64) >= spec.min_confidence
    corners = corners[kept]
    chances = chances[kept].astype(np.float64)
    best = chances.argmax(axis=1)
    scores = {
        name: float(chances[best == index, index].max(initial=0))
        for index, name in enumerate(spec.classes)
    }
    runners_up = {
        name: highest
        for name, highest in zip(spec.classes, chances.max(axis=0, initial=0).tolist(), strict=True)
        if highest > scores[name] and highest >= spec.min_confidence
    }

    def boxes(rule: Rule) -> list[Box]:
        classes = _worst_classes(chances, rule) if rule.uses_shares else best
        confidences = chances[np.arange(len(classes)), classes]
        order = np.argsort(-confidences, kind="stable")
        if spec.format != "boxes":
            order = _suppress(order, corners, classes, spec.nms_iou)
        return [
            placed_box(spec.classes[classes[i]], float(confidences[i]), corners[i], geometry)
            for i in order[:MOST_BOXES]
        ]

    return Reading(
        max(scores.values()), geometry, classes=scores, boxes=boxes, runners_up=runners_up
    )


def _worst_classes(chances: Array, rule: Rule) -> Array:
    """Return each candidate's class with the worst decision. In a tie, the likeliest wins."""
    reached = sum(chances >= list(rule.limits(grade).values()) for grade in GRADES)
    return np.asarray((reached + chances / 2).argmax(axis=1))


def _candidates(spec: Detection, output: Array) -> tuple[Array, Array]:
    """Return the corners of each candidate box, and its confidence for each class."""
    count = len(spec.classes)
    because = f"format {spec.format} with {count} classes"
    if spec.format == "boxes":
        rows = output[0] if output.ndim == 3 and len(output) == 1 else output
        require_shape(rows, spec.name, (None, 6), "format boxes")
        require_probabilities(rows[:, 4], spec.name)
        rows = rows[rows[:, 4] > 0]  # Fixed-size outputs are padded with empty rows.
        if not np.isin(rows[:, 5], range(count)).all():
            raise NoResult(
                f"The model's output {spec.name} has a class that `classes` in the recipe "
                "does not name."
            )
        return rows[:, :4], np.where(rows[:, 5:] == np.arange(count), rows[:, 4:5], 0)
    if spec.format == "yolov8":
        require_shape(output, spec.name, (1, 4 + count, None), because)
        rows = output[0].T
        chances = rows[:, 4:]
    else:
        require_shape(output, spec.name, (1, None, 5 + count), because)
        rows = output[0]
        chances = rows[:, 5:] * rows[:, 4:5]  # times the objectness
    require_probabilities(rows[:, 4:], spec.name)
    centers = rows[:, :2]
    halves = rows[:, 2:4] / 2
    return np.hstack([centers - halves, centers + halves]), chances


def _suppress(order: Array, corners: Array, classes: Array, iou: float) -> Array:
    """Apply greedy non-maximum suppression within each class."""
    areas = (corners[:, 2:] - corners[:, :2]).prod(axis=1)
    kept: list[int] = []
    while order.size and len(kept) < MOST_BOXES:
        best = order[0]
        order = order[1:]
        kept.append(best)
        low = np.maximum(corners[order, :2], corners[best, :2])
        high = np.minimum(corners[order, 2:], corners[best, 2:])
        shared = (high - low).clip(0).prod(axis=1)
        overlaps = shared > iou * (areas[order] + areas[best] - shared)
        order = order[~(overlaps & (classes[order] == classes[best]))]
    return np.array(kept, int)
