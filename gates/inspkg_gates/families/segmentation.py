"""The score is the `min_pixels`-th highest defect probability, so one threshold covers area too."""

from functools import reduce

import numpy as np

from inspkg_gates.errors import NoResult
from inspkg_gates.families.detection import MOST_BOXES
from inspkg_gates.families.reading import Box, Reading, placed_box, probabilities, require_shape
from inspkg_gates.images.pixels import Array
from inspkg_gates.images.steps import Geometry
from inspkg_packager.package.rule import GRADES, Rule
from inspkg_packager.recipe.inputs import Layout
from inspkg_packager.recipe.outputs import Segmentation
from inspkg_packager.recipe.thresholds import Decision, levels, per_class


def read(spec: Segmentation, output: Array, layout: Layout, geometry: Geometry) -> Reading:
    """Read the score, the heat map and the defect regions of a segmentation model."""
    planes = _planes(spec, output, layout)
    if planes[0].size < spec.min_pixels:
        raise NoResult(
            f"The model's mask has only {planes[0].size} pixels, which is fewer than `min_pixels` "
            "in the recipe."
        )
    chances = probabilities(planes, spec.name, spec.values, exclusive=bool(spec.good))
    is_good = np.isin(spec.classes, spec.good or ())
    heat = (1 - chances[is_good].sum(axis=0)).clip(0) if spec.good else chances.max(axis=0)
    defects = {name: chances[i] for i, name in enumerate(spec.classes) if not is_good[i]}

    def shares(rule: Rule, grade: Decision) -> tuple[Array, dict[str, Array]]:
        """Return how near each pixel is to REVIEW or NG, in total and for each class."""
        limits = rule.limits(grade)
        by_class = {name: plane / limits[name] for name, plane in defects.items()}
        together = reduce(np.add if rule.adds_up else np.maximum, by_class.values())
        return np.maximum(together, heat / max(limits.values())), by_class

    def pixel_shares(rule: Rule) -> dict[Decision, float]:
        return {grade: _highest(shares(rule, grade)[0], spec.min_pixels) for grade in GRADES}

    def boxes(rule: Rule) -> list[Box]:
        on_mask = geometry.resized(heat.shape[1], heat.shape[0])
        if rule.uses_shares:
            share, by_class = shares(rule, Decision.REVIEW)
            found = _regions(share >= 1, heat, by_class, on_mask)
        elif per_class(rule.thresholds):
            found = []
            for name, level in rule.limits(Decision.REVIEW).items():
                plane = defects[name]
                found += _regions(plane >= level, plane, {name: plane}, on_mask)
        else:
            found = _regions(heat >= levels(rule.thresholds)[0], heat, defects, on_mask)
        return sorted(found, key=lambda box: -box.confidence)[:MOST_BOXES]

    scores = {name: _highest(plane, spec.min_pixels) for name, plane in defects.items()}
    score = _highest(heat, spec.min_pixels)
    return Reading(
        score=score,
        geometry=geometry,
        classes=scores,
        heat=heat,
        boxes=boxes,
        pixel_shares=pixel_shares,
    )


def _planes(spec: Segmentation, output: Array, layout: Layout) -> Array:
    """Return the output as classes x rows x columns."""
    count = len(spec.classes)
    because = f"layout {layout} with {count} `classes`"
    if count == 1 and output.ndim == 3:
        require_shape(output, spec.name, (1, None, None), because)
        return output
    if layout == "nchw":
        require_shape(output, spec.name, (1, count, None, None), because)
        return np.asarray(output[0])
    require_shape(output, spec.name, (1, None, None, count), because)
    return np.asarray(np.moveaxis(output[0], 2, 0))


def _highest(plane: Array, rank: int) -> float:
    return float(plane.max() if rank == 1 else np.partition(plane.ravel(), -rank)[-rank])


def _regions(flagged: Array, heat: Array, named: dict[str, Array], on_mask: Geometry) -> list[Box]:
    """Return a box around each patch of flagged pixels, named after the class at its peak."""
    if not flagged.any():
        return []
    import cv2  # noqa: PLC0415 (slow to load)

    _, labels, stats, _ = cv2.connectedComponentsWithStats(flagged.astype(np.uint8))
    boxes = []
    for label, (x, y, width, height, _) in enumerate(stats[1:].tolist(), start=1):
        window = np.s_[y : y + height, x : x + width]
        inside = np.where(labels[window] == label, heat[window], 0)
        at_peak = {name: plane[window].flat[inside.argmax()] for name, plane in named.items()}
        defect = max(at_peak, key=at_peak.__getitem__)
        corners = (x, y, x + width, y + height)
        boxes.append(placed_box(defect, float(inside.max()), corners, on_mask))
    return boxes
