"""The places in a frame where nothing counts. Anything that reaches beyond them still counts."""

from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Self

import numpy as np

from inspkg_gates.errors import NoResult, UnusableIgnoreMask
from inspkg_gates.images.decoding import decode_image
from inspkg_gates.images.geometry import Geometry, ImageAxis
from inspkg_gates.images.pixels import Array
from inspkg_packager.recipe.inputs import ImageSpec

_WHITE_FROM = 192
_BLACK_TO = 63
_MOST_GRAY = 0.25  # of the white area. The soft edges of a brush have less, and a photo has more.


@dataclass(frozen=True)
class IgnoreMask:
    """Has one bit for each pixel of the frame, because it stays in memory beside the frames."""

    bits: Array
    size: tuple[int, int]

    @classmethod
    def read(cls, path: Path, shown_as: Path | None = None) -> Self:
        """Read an image that is white where the frame is ignored, and black elsewhere."""
        shown_as = shown_as or path
        try:
            gray = decode_image(path, ImageSpec("gray"))[..., 0]
        except NoResult as error:
            raise UnusableIgnoreMask(shown_as, error.cause) from error
        white = gray >= _WHITE_FROM
        count = np.count_nonzero(white)
        if count in (0, white.size):
            raise UnusableIgnoreMask(shown_as, "It is all white." if count else "It has no white.")
        if np.count_nonzero(gray > _BLACK_TO) - count > _MOST_GRAY * count:
            raise UnusableIgnoreMask(shown_as, "It has gray or colored areas.")
        return cls(np.packbits(white, axis=1), Geometry.of(white).size)

    def part(self, x1: int, y1: int, x2: int, y2: int) -> Array:
        """Return True for each ignored pixel in a rectangle, as far as it is inside the frame."""
        x2 = max(x1, min(x2, self.size[0]))
        pixels = np.unpackbits(self.bits[y1:y2, x1 // 8 : ceil(x2 / 8)], axis=1).view(bool)
        return pixels[:, x1 % 8 :][:, : x2 - x1]

    def check_size(self, width: int, height: int) -> None:
        """Refuse a frame of another size, because the mask would hide the wrong places."""
        columns, rows = self.size
        if (columns, rows) != (width, height):
            raise NoResult(
                f"The image has {width} x {height} pixels, "
                f"but the ignore mask has {columns} x {rows}.",
                "The mask must have the same size as the camera's image.",
            )

    def hides_boxes(self, boxes: Array) -> Array:
        """Return, for each box in the frame's pixels, whether all of it is ignored."""
        starts = np.floor(boxes[:, :2] + 1e-3).clip(0).astype(int).tolist()
        stops = np.ceil(boxes[:, 2:] - 1e-3).clip(0).astype(int).tolist()
        under = (self.part(*start, *stop) for start, stop in zip(starts, stops, strict=True))
        return np.array([part.size > 0 and part.all() for part in under], bool)

    def hides_cells(self, geometry: Geometry) -> Array:
        """Return, for each cell of a map, whether all of it is ignored."""
        rows = _cell_ranges(geometry.y)
        columns = _cell_ranges(geometry.x)
        under = self.part(columns[0][0], rows[0][0], columns[1][-1], rows[1][-1])
        return _all_in_ranges(_all_in_ranges(under, rows).T, columns).T


def _cell_ranges(axis: ImageAxis) -> tuple[Array, Array]:
    """Return the first frame pixel of each cell, and the one after its last.

    A cell in the padding gets the nearest pixel.
    """
    edges = (np.arange(axis.length + 1) - axis.shift) / axis.scale
    first = int(axis.seen[0])
    last = int(np.ceil(axis.seen[1] - 1e-3))
    starts = np.floor(edges[:-1] + 1e-3).clip(first, last - 1).astype(int)
    return starts, np.ceil(edges[1:] - 1e-3).clip(starts + 1, last).astype(int)


def _all_in_ranges(lines: Array, ranges: tuple[Array, Array]) -> Array:
    starts, stops = (edges - ranges[0][0] for edges in ranges)
    # A range may share its last line with the next range, and `reduceat` leaves that line out.
    return np.asarray(np.logical_and.reduceat(lines, starts) & lines[stops - 1])
