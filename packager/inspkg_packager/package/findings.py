"""A finding is one thing that a model has found in a frame. Limits count and measure findings."""

from collections.abc import Sequence
from typing import Self

import msgspec

from inspkg_packager.base.documents import Document
from inspkg_packager.recipe.finding_limits import LimitKind

Point = tuple[float, float]

# Without rounding, 3 pixels of 0.1 mm would be 0.30000000000000004 mm, and break a limit of 0.3.
_DECIMALS = 9


class Finding(Document, frozen=True):
    """A class and a confidence at a place. Positions and sizes are in the frame's pixels."""

    defect: str = msgspec.field(name="class")
    confidence: float
    x1: float  # the upright bounds
    y1: float
    x2: float
    y2: float
    length: float = 0.0
    area: float = 0.0
    length_mm: float | None = None  # only with a calibration
    area_mm2: float | None = None
    outline: tuple[Point, ...] | None = None  # of a mask or a rotated box
    cx: float | None = None  # these five describe a rotated box
    cy: float | None = None
    width: float | None = None
    height: float | None = None
    angle: float | None = None  # in radians, clockwise on the screen
    region: str | None = None
    may_repeat: bool = False  # It may be a part of another finding, so it is not surely present.

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Return x1, y1, x2 and y2."""
        return self.x1, self.y1, self.x2, self.y2

    @property
    def is_inside_out(self) -> bool:
        """Return whether the box ends before it starts."""
        return min(self.x2 - self.x1, self.y2 - self.y1, self.width or 0, self.height or 0) < 0

    def calibrated(self, mm_per_pixel: float) -> Self:
        """Return the finding with its sizes in millimeters too."""
        return msgspec.structs.replace(
            self,
            length_mm=round(self.length * mm_per_pixel, _DECIMALS),
            area_mm2=round(self.area * mm_per_pixel**2, _DECIMALS),
        )


Box = Finding
"""The public name for an entry of a result's `boxes`."""


def measure(kind: LimitKind, findings: Sequence[Finding], mm_per_pixel: float | None) -> float:
    """Return the number of the findings, or the length or the area of the largest one."""
    if kind == LimitKind.MIN_COUNT:
        return sum(not finding.may_repeat for finding in findings)
    if kind == LimitKind.MAX_COUNT:
        return len(findings)
    assert mm_per_pixel, "a limit in millimeters is refused without a calibration"
    calibrated = (finding.calibrated(mm_per_pixel) for finding in findings)
    sizes = (f.length_mm if kind == LimitKind.MAX_LENGTH else f.area_mm2 for f in calibrated)
    return max((size or 0.0 for size in sizes), default=0.0)
