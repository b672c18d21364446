"""What a frame is like, and which frames a package accepts. docs/frames.md defines each number."""

from typing import Literal

from inspkg_packager.base.documents import Document

NO_VIEW = ""  # stands for the golden images that name no view


BandDirection = Literal["rows", "columns"]


class Band(Document, frozen=True, gc=False):
    """Neighboring rows or columns whose pixels all have one value."""

    direction: BandDirection
    level: float  # that value, in percent of white
    share: float  # of the frame, in percent


class FrameMeasures(Document, frozen=True):
    """One frame, as the camera gave it. Levels are in percent of white."""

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
    width: AcceptedRange
    height: AcceptedRange


class BandProfile(Document, frozen=True):
    """A kind of blank band that is normal in this view."""

    direction: BandDirection
    level: AcceptedRange
    share: AcceptedRange


class LevelsProfile(Document, frozen=True):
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
"""By view. With no entry there is no frame check."""


def shade(level: float) -> str:
    """The word for a level in percent of white."""
    if level < 10:
        return "black"
    return "white" if level > 90 else "gray"
