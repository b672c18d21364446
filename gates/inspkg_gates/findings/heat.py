"""A score for each place in the model's input, and where those places are in the frame."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from inspkg_gates.images.geometry import Geometry, ImageAxis
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.findings import Point


@dataclass(frozen=True)
class HeatMap:
    """Rows x columns of scores, with the geometry of exactly those cells."""

    values: Array
    geometry: Geometry

    @property
    def peak(self) -> Point:
        """Return the center of the highest cell, in the frame's pixels."""
        row, column = divmod(int(self.values.argmax()), self.values.shape[1])
        return self.geometry.original(column + 0.5, row + 0.5)


def lay_on_frame(maps: Iterable[HeatMap], size: tuple[int, int], zoom: float = 1.0) -> Array:
    """Return the highest score at each pixel of a frame, and -inf where the model does not look."""
    import cv2  # noqa: PLC0415 (slow to load)

    width, height = (max(1, round(side * zoom)) for side in size)
    canvas = np.full((height, width), -np.inf, np.float32)
    for heat in maps:
        columns, first_x, step_x = _covered(heat.geometry.x, width, zoom)
        rows, first_y, step_y = _covered(heat.geometry.y, height, zoom)
        covered = canvas[rows, columns]
        if covered.size:
            laid = cv2.warpAffine(
                heat.values.astype(np.float32),
                np.array([[step_x, 0, first_x], [0, step_y, first_y]]),
                (covered.shape[1], covered.shape[0]),
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
            np.maximum(covered, laid, out=covered)
    return canvas


def _covered(axis: ImageAxis, length: int, zoom: float) -> tuple[slice, float, float]:
    """Return the pixels that a map covers, the first one's place in the map, and the step."""
    start, stop = (min(round(edge * zoom), length) for edge in axis.seen)
    step = axis.scale / zoom
    return slice(start, stop), (start + 0.5) * step + axis.shift - 0.5, step
