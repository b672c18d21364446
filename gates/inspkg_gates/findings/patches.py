"""Divides a mask into patches of pixels that touch each other. Each patch is one finding."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from inspkg_gates.findings.outlines import Patch, Piece, upright_box, with_patch
from inspkg_gates.images.geometry import Geometry
from inspkg_gates.images.pixels import Array


@dataclass(frozen=True)
class Layer:
    """Pixels whose patches are findings. A patch gets the class that is highest at its peak."""

    flagged: Array
    confidence: Array
    classes: Mapping[str, Array]
    certain: Array | None = None  # A patch with none of these pixels may be of another class.


def pieces_of(layer: Layer, geometry: Geometry, most: int) -> Iterator[Piece]:
    """Yield the strongest patches of a layer."""
    if not layer.flagged.any():
        return
    import cv2  # noqa: PLC0415 (slow to load)

    count, labels, stats, _ = cv2.connectedComponentsWithStats(layer.flagged.astype(np.uint8))
    peaks = np.zeros(count)
    np.maximum.at(peaks, labels[layer.flagged].astype(int), layer.confidence[layer.flagged])
    for label in np.argsort(-peaks[1:], kind="stable")[:most] + 1:
        x, y, width, height, _ = stats[label].tolist()
        window = np.s_[y : y + height, x : x + width]
        pixels = labels[window] == label
        peak = np.where(pixels, layer.confidence[window], 0).argmax()
        at_peak = {name: plane[window].flat[peak] for name, plane in layer.classes.items()}
        bounds = (*geometry.original(x, y), *geometry.original(x + width, y + height))
        box = upright_box(max(at_peak, key=at_peak.__getitem__), float(peaks[label]), bounds)
        if layer.certain is not None and not layer.certain[window][pixels].any():
            box = replace(box, may_repeat=True)
        yield with_patch(box, Patch(pixels, left=x, top=y, geometry=geometry))
