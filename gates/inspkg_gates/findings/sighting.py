"""A piece together with its window, and how much two such pieces have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor

import numpy as np

from inspkg_gates.findings.outlines import Patch, Piece
from inspkg_gates.images.bounds import Bounds, area, common
from inspkg_gates.images.geometry import Geometry
from inspkg_gates.images.pixels import Array

_LEAST_MARGIN = 2  # pixels
_NEAR_SEAM = 0.01  # of a window's size. A detector's box often ends a little before the edge.
_FRACTION_BITS = 4  # of the corners that OpenCV draws


@dataclass(frozen=True)
class Sighting:
    """A piece, with the part of the frame that the model saw when it found the piece."""

    piece: Piece
    window: Bounds
    call: int  # of the model. Two calls may have the same window.

    @property
    def box(self) -> Bounds:
        """Return the piece's upright bounds."""
        return self.piece.finding.bounds

    @property
    def confidence(self) -> float:
        """Return the piece's confidence."""
        return self.piece.finding.confidence

    @property
    def has_shape(self) -> bool:
        """Return whether more is known than the upright bounds: a mask, or a rotated box."""
        return self.piece.finding.outline is not None

    @property
    def margin(self) -> int:
        """Return how far from the window's edge a box may end, and still count as cut."""
        x1, y1, x2, y2 = self.window
        return max(_LEAST_MARGIN, round(_NEAR_SEAM * max(x2 - x1, y2 - y1)))

    @cached_property
    def patch(self) -> Patch:
        """Return the pixels of a piece that has a shape, in the frame's own pixels."""
        if self.piece.patch:
            return self.piece.patch.at_frame_scale()
        import cv2  # noqa: PLC0415 (slow to load)

        x1, y1, x2, y2 = common(self.box, self.window)
        left = floor(x1)
        top = floor(y1)
        canvas = np.zeros((max(1, ceil(y2) - top), max(1, ceil(x2) - left)), np.uint8)
        corners = (
            np.array(self.piece.finding.outline) - (left + 0.5, top + 0.5)
        ) * 2**_FRACTION_BITS
        cv2.fillConvexPoly(canvas, corners.round().astype(np.int32), 1, shift=_FRACTION_BITS)
        return Patch(canvas.view(bool), left=left, top=top, geometry=Geometry.of(canvas))

    def is_cut_for(self, other: "Sighting") -> bool:
        """Return whether the box ends at its window's edge, and the other window sees beyond."""
        outward = (-1, -1, 1, 1)
        sides = zip(outward, self.box, self.window, other.window, strict=True)
        return any(
            sign * (beyond - edge) > 0 and sign * (edge - end) <= self.margin
            for sign, end, edge, beyond in sides
        )


@dataclass(frozen=True)
class Overlap:
    """Compares two pieces by their shapes if both have one, and otherwise by their boxes."""

    a: Sighting
    b: Sighting

    @property
    def by_shape(self) -> bool:
        """Return whether the shapes are compared."""
        return self.a.has_shape and self.b.has_shape

    def area_of(self, one: Sighting, within: Bounds) -> float:
        """Return the area of one of the two pieces inside a rectangle."""
        if not self.by_shape:
            return area(common(one.box, within))
        return int(np.count_nonzero(painted([one.patch], common(extent(one.patch), within))))

    @cached_property
    def shared(self) -> float:
        """Return the area that both pieces cover."""
        if not self.by_shape:
            return area(common(self.a.box, self.b.box))
        return int(np.count_nonzero(np.logical_and(*self._near_each_other(0))))

    def is_within(self, pixels: int) -> bool:
        """Return whether the gap between the pieces is at most so wide. 0 means that they touch."""
        if not self.by_shape:
            x1, y1, x2, y2 = common(self.a.box, self.b.box)
            return max(x1 - x2, y1 - y2) < pixels + 1
        import cv2  # noqa: PLC0415 (slow to load)

        first, second = self._near_each_other(pixels + 1)
        reach = np.ones((2 * pixels + 3,) * 2, np.uint8)
        return bool(first.size and cv2.dilate(first.view(np.uint8), reach)[second].any())

    def _near_each_other(self, border: int) -> tuple[Array, Array]:
        near = common(extent(self.a.patch, border), extent(self.b.patch, border))
        return painted([self.a.patch], near), painted([self.b.patch], near)


def painted(patches: Sequence[Patch], bounds: Bounds) -> Array:
    """Return a mask of one rectangle of the frame, with the pixels of all the patches."""
    left, top, right, bottom = map(round, bounds)
    canvas = np.zeros((max(0, bottom - top), max(0, right - left)), bool)
    for patch in patches:
        x1, y1, x2, y2 = map(int, common(extent(patch), (left, top, right, bottom)))
        if x1 < x2 and y1 < y2:
            part = patch.pixels[y1 - patch.top : y2 - patch.top, x1 - patch.left : x2 - patch.left]
            canvas[y1 - top : y2 - top, x1 - left : x2 - left] |= part
    return canvas


def extent(patch: Patch, border: int = 0) -> Bounds:
    """Return the rectangle of a patch, with a border around it."""
    rows, columns = patch.pixels.shape
    left = patch.left - border
    top = patch.top - border
    return left, top, left + columns + 2 * border, top + rows + 2 * border
