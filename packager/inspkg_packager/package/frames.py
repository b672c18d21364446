"""The measurements of a camera frame, and the ranges of them that a package accepts."""

from typing import Literal

from inspkg_packager.base.documents import Document

NO_VIEW = ""  # the key for the golden images that have no view

_BLACK_BELOW = 10  # percent of white
_WHITE_ABOVE = 90

BandDirection = Literal["rows", "columns"]


class Band(Document, frozen=True, gc=False):
    """Neighboring rows or columns whose pixels all have one value."""

    direction: BandDirection
    level: float  # that value, in percent of white
    share: float  # of the frame, in percent


class FrameMeasures(Document, frozen=True):
    """The measurements of one frame from the camera. Levels are in percent of white."""

    width: int
    height: int
    brightness: float
    contrast: float
    color: float | None = None  # percent of pixels whose channels differ; None for one channel
    bands: tuple[Band, ...] = ()
    used_bits: int = 0  # for more than 8 bits: the bitwise OR of the pixel values


class AcceptedRange(Document, frozen=True):
    """The range that the golden frames had, and the wider range that is accepted."""

    golden_min: float
    golden_max: float
    min: float
    max: float


class SizeProfile(Document, frozen=True):
    """The accepted width and height, in pixels."""

    width: AcceptedRange
    height: AcceptedRange


class BandProfile(Document, frozen=True):
    """A kind of blank band that is normal in this view."""

    direction: BandDirection
    level: AcceptedRange
    share: AcceptedRange


class LevelsProfile(Document, frozen=True):
    """The accepted brightness, contrast and blank bands."""

    brightness: AcceptedRange
    contrast: AcceptedRange
    bands: tuple[BandProfile, ...]
    other_bands_max: float
    used_bits: int = 0


class FrameProfile(Document, frozen=True):
    """The frames that one view accepts. A key that is left out is not checked."""

    images: int
    size: SizeProfile | None = None
    color: Literal["color", "three channels"] | None = None
    levels: LevelsProfile | None = None


Profiles = dict[str, FrameProfile]
"""The profile of each view. If there are no profiles, frames are not checked."""


def shade(level: float) -> str:
    """Return "black", "gray" or "white" for a level in percent of white."""
    if level < _BLACK_BELOW:
        return "black"
    return "white" if level > _WHITE_ABOVE else "gray"
