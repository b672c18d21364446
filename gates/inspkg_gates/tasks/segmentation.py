"""The score is the `min_pixels`-th highest defect probability, so one threshold covers area too."""

import numpy as np

from inspkg_gates.pixels import Array, NoResult
from inspkg_gates.steps import Geometry
from inspkg_gates.tasks.detection import MOST_BOXES
from inspkg_gates.tasks.reading import Box, Reading, probabilities, require_shape
from inspkg_packager.recipe import Layout, Segmentation
from inspkg_packager.thresholds import Thresholds, levels, per_class


def read(spec: Segmentation, output: Array, layout: Layout, geometry: Geometry) -> Reading:
    planes = _planes(spec, output, layout)
    if planes[0].size < spec.min_pixels:
        raise NoResult(f"The mask has {planes[0].size} pixels, fewer than `min_pixels`.")
    chances = probabilities(planes, spec.name, spec.values, exclusive=bool(spec.good))
    is_good = np.isin(spec.classes, spec.good or ())
    heat = (1 - chances[is_good].sum(axis=0)).clip(0) if spec.good else chances.max(axis=0)
    defects = {name: chances[i] for i, name in enumerate(spec.classes) if not is_good[i]}

    def boxes(thresholds: Thresholds) -> list[Box]:
        on_mask = geometry.resized(heat.shape[1], heat.shape[0])
        if per_class(thresholds):
            judged = [(plane, levels(thresholds, n)[0], {n: plane}) for n, plane in defects.items()]
        else:
            judged = [(heat, levels(thresholds)[0], defects)]
        found = [box for each in judged for box in _regions(*each, on_mask)]
        return sorted(found, key=lambda box: -box.confidence)[:MOST_BOXES]

    scores = {name: _highest(plane, spec.min_pixels) for name, plane in defects.items()}
    return Reading(_highest(heat, spec.min_pixels), geometry, scores, heat, boxes)


def _planes(spec: Segmentation, output: Array, layout: Layout) -> Array:
    """Classes x rows x columns."""
    count = len(spec.classes)
    because = f"{count} `classes` in layout {layout}"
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


def _regions(heat: Array, level: float, named: dict[str, Array], on_mask: Geometry) -> list[Box]:
    """A box around each patch at or above `level`, named after the class at its peak."""
    if heat.max() < level:
        return []
    import cv2

    _, labels, stats, _ = cv2.connectedComponentsWithStats((heat >= level).astype(np.uint8))
    boxes = []
    for label, (x, y, width, height, _) in enumerate(stats[1:].tolist(), start=1):
        window = np.s_[y : y + height, x : x + width]
        inside = np.where(labels[window] == label, heat[window], 0)
        at_peak = {name: plane[window].flat[inside.argmax()] for name, plane in named.items()}
        corners = (*on_mask.original(x, y), *on_mask.original(x + width, y + height))
        boxes.append(Box(max(at_peak, key=at_peak.__getitem__), float(inside.max()), *corners))
    return boxes
