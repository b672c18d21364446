"""Compares a frame with a package's profiles, and says why it is refused. No disk access."""

from typing import NamedTuple

from msgspec.structs import replace

from inspkg_packager.package.evidence import Score
from inspkg_packager.package.frames import (
    NO_VIEW,
    AcceptedRange,
    Band,
    FrameMeasures,
    FrameProfile,
    LevelsProfile,
    Profiles,
    SizeProfile,
    shade,
)

_LEAST_SHIFT = 2  # bits, as for 14 in 16
_LEAST_DATA_BITS = 6  # Fewer are a drawing with a few values, whose bits show nothing.


class Fault(NamedTuple):
    """The reason why a frame is refused, and how many checks it passed before that."""

    checks_passed: int
    cause: str


def frame_fault(profiles: Profiles, frame: FrameMeasures, view: str | None) -> str | None:
    """Return why a frame is refused, or None. Without a known view, any view may fit."""
    faults = {}
    for name in [view] if view and view in profiles else profiles:
        if (fault := fault_against(profiles[name], frame)) is None:
            return None
        faults[name] = fault
    if not faults:
        return None
    nearest = max(faults, key=lambda name: faults[name].checks_passed)
    cause = faults[nearest].cause
    if nearest == NO_VIEW:
        return cause
    if nearest == view or len(profiles) == 1:
        return f"{cause} The frame was compared with the view {nearest}."
    return f"{cause} The frame fits no view. These numbers are for the view {nearest}."


def with_frame_check(score: Score, profiles: Profiles, view: str | None) -> Score:
    """Return the score, with an error if the line would refuse its frame."""
    cause = frame_fault(profiles, score.frame, view) if score.frame else None
    return replace(score, error=cause) if cause else score


def fault_against(profile: FrameProfile, frame: FrameMeasures) -> Fault | None:
    """Return the first check of one view that the frame fails, or None."""
    if profile.size and (cause := _size_fault(profile.size, frame)):
        return Fault(0, cause)
    if profile.color and (cause := _color_fault(profile.color, frame)):
        return Fault(1, cause)
    if profile.levels and (cause := _levels_fault(profile.levels, frame)):
        return Fault(2, cause)
    return None


def _size_fault(size: SizeProfile, frame: FrameMeasures) -> str | None:
    width = size.width
    height = size.height
    if width.min <= frame.width <= width.max and height.min <= frame.height <= height.max:
        return None
    reason = "The camera, its mode or its image region may be wrong."
    if width.min == width.max == frame.height and height.min == height.max == frame.width:
        reason = "The frame may be rotated, or its width and height may be swapped."
    return (
        f"The frame is {frame.width} x {frame.height} pixels, but the golden frames are "
        f"{_golden(width)} wide and {_golden(height)} high. {reason}"
    )


def _color_fault(wanted: str, frame: FrameMeasures) -> str | None:
    if frame.color is None:
        found = "has one channel"
    elif frame.color == 0 and wanted == "color":
        found = "is gray (its three channels are equal)"
    else:
        return None
    reason = "The camera may be a mono camera, or its raw Bayer mosaic was not converted to color."
    if frame.contrast == 0:
        reason = "The frame also has no contrast, so the lamp or the camera may have failed."
    return f"The frame {found}, but the golden frames are color images. {reason}"


def _levels_fault(levels: LevelsProfile, frame: FrameMeasures) -> str | None:
    if frame.used_bits and (cause := _alignment_fault(levels.used_bits, frame.used_bits)):
        return cause
    if frame.bands and frame.contrast and (cause := _band_fault(levels, frame)):
        return cause  # before the brightness, which a band changes too
    if not levels.brightness.min <= frame.brightness <= levels.brightness.max:
        return _brightness_cause(levels.brightness, frame)
    if not levels.contrast.min <= frame.contrast <= levels.contrast.max:
        return (
            f"The frame is almost blank: its contrast is {frame.contrast:.3g} %, but the golden "
            f"frames have {_golden(levels.contrast)} %. The lamp may be off, the lens may be "
            "covered, or the camera may have sent an empty frame."
        )
    return None


def _alignment_fault(golden: int, used: int) -> str | None:
    """Find used bits whose two ends moved the same way. No change of light can cause that."""
    if min(golden.bit_count(), used.bit_count()) < _LEAST_DATA_BITS:
        return None
    low_shift = _lowest_bit(used) - _lowest_bit(golden)
    high_shift = used.bit_length() - golden.bit_length()
    if min(low_shift, high_shift) < _LEAST_SHIFT and max(low_shift, high_shift) > -_LEAST_SHIFT:
        return None
    return (
        f"The frame's values use the bits {_bit_range(used)}, but the golden frames use the bits "
        f"{_bit_range(golden)}. The bit alignment is probably wrong. For example, 12 bits may be "
        "at the wrong end of a 16-bit value. Check the pixel format of the camera."
    )


def _band_fault(levels: LevelsProfile, frame: FrameMeasures) -> str | None:
    for band in frame.bands:
        alike = [
            known.share
            for known in levels.bands
            if known.direction == band.direction
            and known.level.min <= band.level <= known.level.max
        ]
        if band.share > max([levels.other_bands_max, *(share.max for share in alike)]):
            return _band_cause(band, widest=max((share.golden_max for share in alike), default=0))
    return None


def _band_cause(band: Band, widest: float) -> str:
    golden = f"such bands of at most {widest:.0f} %" if widest else "no such band"
    glare = ", or there may be glare" if shade(band.level) == "white" else ""
    return (
        f"A blank band of {shade(band.level)} {band.direction} covers {band.share:.0f} % of the "
        f"frame, but the golden frames have {golden}. The file may still be being written, or the "
        f"transfer from the camera may be incomplete{glare}."
    )


def _brightness_cause(span: AcceptedRange, frame: FrameMeasures) -> str:
    if frame.brightness < span.min:
        found = "dark"
        reason = "The lamp may be off, the lens may be covered, or the exposure may be too short."
    else:
        found = "bright"
        reason = "There may be glare, or the exposure may be too long."
    if frame.used_bits:
        reason += " The bit alignment may also be wrong. Check the pixel format of the camera."
    return (
        f"The frame is too {found}: its brightness is {frame.brightness:.3g} %, but the golden "
        f"frames have {_golden(span)} %. {reason}"
    )


def _golden(span: AcceptedRange) -> str:
    if span.golden_min == span.golden_max:
        return f"{span.golden_min:g}"
    return f"{span.golden_min:g} to {span.golden_max:g}"


def _lowest_bit(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def _bit_range(bits: int) -> str:
    return f"{_lowest_bit(bits)} to {bits.bit_length() - 1}"
