"""Learns from the golden frames which frames a package accepts. No disk access.

1. A good golden image counts, unless it is blank compared with the other good ones.
2. A defective golden image counts too, unless it is a broken frame compared with the good ones.
   Without these two exceptions, one black frame in the golden set would turn the check off.
3. Margins are wide, and wider for few images. They are stored, so a line computes none.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from math import ceil, floor
from operator import or_
from statistics import median
from typing import Literal

from msgspec.structs import replace

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.frames.check import fault_against
from inspkg_packager.package.frames import (
    NO_VIEW,
    AcceptedRange,
    BandDirection,
    BandProfile,
    FrameMeasures,
    FrameProfile,
    LevelsProfile,
    Profiles,
    SizeProfile,
    shade,
)
from inspkg_packager.recipe.schema import FrameSpec

Frames = Sequence[FrameMeasures]

_PROVES_ONE_SIZE = 5  # images of a view, in a set where other sizes vary
_PROVES_A_RANGE = 12  # images of a view; a view with fewer uses the sizes of the other views
_LEAST_COLOR = 2.0  # percent of the pixels
_BLANK_BELOW = 0.1  # of the median contrast of a view's good images
_NEARLY_BLACK = 3.0
_NEARLY_WHITE = 97.0
_WIDEST_NEW_BAND = 6.0  # percent of the rows or columns
_BAND_TOLERANCE = 5.0
_BAND_DIMMING = 1.75  # the factor by which the light may change a normal band's level
_DIRECTIONS: tuple[BandDirection, ...] = ("rows", "columns")


def profiles_of(
    samples: Sequence[Sample], measures: Mapping[str, FrameMeasures], spec: FrameSpec
) -> Profiles:
    """Return the profile of each view. `measures` is by SHA-256, without unreadable images."""
    views = _usable_frames([s for s in samples if s.sha256 in measures], measures, spec)
    sizes = _sizes_by_view(views)
    profiles = {view: _profile(views[view], sizes[view], spec) for view in sorted(views)}
    frames = [frame for found in views.values() for frame in found]
    if spec.levels == "golden" and frames and not any(frame.contrast for frame in frames):
        # Flat images are synthetic, so their views do not represent different lamps.
        shared = _levels(frames)
        return {view: replace(profile, levels=shared) for view, profile in profiles.items()}
    return profiles


def _profile(frames: Frames, size: SizeProfile, spec: FrameSpec) -> FrameProfile:
    return FrameProfile(
        images=len(frames),
        size=size if spec.size == "golden" else None,
        color=_color(frames) if spec.color == "golden" else None,
        levels=_levels(frames) if spec.levels == "golden" else None,
    )


def _usable_frames(
    samples: Sequence[Sample], measures: Mapping[str, FrameMeasures], spec: FrameSpec
) -> dict[str, list[FrameMeasures]]:
    """Return by view the good frames that are not blank, and the defective ones not broken."""
    views: dict[str, list[FrameMeasures]] = defaultdict(list)
    for sample in samples:
        if sample.label == "good":
            views[sample.view or NO_VIEW].append(measures[sample.sha256])
    if spec.levels == "golden":
        views.update({view: _without_blanks(good) for view, good in views.items()})
    screens = {view: _screen(good, spec) for view, good in views.items()}
    for sample in samples:
        if sample.label != "good":
            view = sample.view or NO_VIEW
            frame = measures[sample.sha256]
            if not _is_broken(frame, screens, view):
                views[view].append(frame)
    return views


def _without_blanks(good: Frames) -> list[FrameMeasures]:
    least = _BLANK_BELOW * median(frame.contrast for frame in good)
    return [frame for frame in good if frame.contrast >= least]


def _screen(good: Frames, spec: FrameSpec) -> FrameProfile:
    """Return a wide profile that refuses a broken frame, but not a dark or bright defect."""
    profile = _profile(good, _size_range(good, margin=4), spec)
    if (levels := profile.levels) is None:
        return profile
    brightest = _NEARLY_WHITE if levels.contrast.min else 100
    brightness = replace(
        levels.brightness,
        min=min(levels.brightness.min, _NEARLY_BLACK),
        max=max(levels.brightness.max, brightest),
    )
    return replace(profile, levels=replace(levels, brightness=brightness))


def _is_broken(frame: FrameMeasures, screens: Profiles, view: str) -> bool:
    if view in screens:
        return fault_against(screens[view], frame) is not None
    # The view has no good image, and its camera may be unlike all the others.
    return frame.contrast == 0 and any(s.levels and s.levels.contrast.min for s in screens.values())


def _sizes_by_view(views: Mapping[str, Frames]) -> dict[str, SizeProfile]:
    sizes = {view: {(f.width, f.height) for f in frames} for view, frames in views.items()}
    set_has_one_size = len(set().union(*sizes.values())) == 1
    no_view_varies = all(len(found) == 1 for found in sizes.values())
    if set_has_one_size:
        enough = 1
    elif no_view_varies:
        enough = 2
    else:
        enough = _PROVES_ONE_SIZE
    fixed = {view for view in views if len(sizes[view]) == 1 and len(views[view]) >= enough}
    varying = [frame for view in views.keys() - fixed for frame in views[view]]
    profiles = {}
    for view, frames in views.items():
        if view in fixed:
            profiles[view] = _size_range(frames, margin=1)
        else:
            pool = frames if len(frames) >= _PROVES_A_RANGE else varying
            profiles[view] = _size_range(pool, _size_margin(pool))
    return profiles


def _size_margin(frames: Frames) -> float:
    """Return the margin for sizes. It is smaller for many frames of almost the same size."""
    full = 2 * _caution(frames)
    if len(frames) < _PROVES_A_RANGE:
        return full
    widths = [frame.width for frame in frames]
    heights = [frame.height for frame in frames]
    variation = max(max(widths) / min(widths), max(heights) / min(heights))
    return min(max(variation**4, 1.25), full)


def _size_range(frames: Frames, margin: float) -> SizeProfile:
    def span(lengths: list[int]) -> AcceptedRange:
        middle = median(lengths)
        return AcceptedRange(
            golden_min=min(lengths),
            golden_max=max(lengths),
            min=ceil(min(min(lengths) / margin, middle / margin**1.5)),
            max=floor(max(max(lengths) * margin, middle * margin**1.5)),
        )

    return SizeProfile(
        width=span([frame.width for frame in frames]),
        height=span([frame.height for frame in frames]),
    )


def _color(frames: Frames) -> Literal["color", "three channels"] | None:
    shares = [frame.color for frame in frames if frame.color is not None]
    if len(shares) < len(frames) or not any(shares):
        return None
    # Where only some images show color, such as rust on gray steel, a good part may show none.
    return "color" if min(shares) >= _LEAST_COLOR else "three channels"


def _levels(frames: Frames) -> LevelsProfile:
    caution = _caution(frames)
    brightness = [frame.brightness for frame in frames]
    contrast = [frame.contrast for frame in frames]
    brightest = max(brightness)
    near_white = brightest + 0.75 * (100 - brightest) + 2
    is_flat = min(contrast) == 0  # A flat frame is one blank band, of any fill.
    return LevelsProfile(
        brightness=_span(
            brightness,
            least=min(brightness) / (2.5 * caution),
            most=min(2.5 * caution * brightest + 2, near_white),
        ),
        contrast=_span(contrast, least=min(contrast) / (3 * caution), most=100),
        bands=() if is_flat else tuple(_bands(frames)),
        other_bands_max=100 if is_flat else _WIDEST_NEW_BAND,
        used_bits=reduce(or_, (frame.used_bits for frame in frames)),
    )


def _bands(frames: Frames) -> list[BandProfile]:
    """Return the normal bands. A band gets a wide margin only if it varies among the frames."""
    levels: dict[str, list[float]] = defaultdict(list)
    for band in (band for frame in frames for band in frame.bands):
        levels[shade(band.level)].append(band.level)
    profiles = []
    for name, found in sorted(levels.items()):
        level = _span(found, least=min(found) / _BAND_DIMMING, most=max(found) * _BAND_DIMMING + 4)
        shares = {d: [_widest_band(frame, d, name) for frame in frames] for d in _DIRECTIONS}
        variation = max(0, *(max(s) - max(min(s), _BAND_TOLERANCE) for s in shares.values()))
        margin = _BAND_TOLERANCE + (2 + 40 / len(frames)) * variation
        for direction, golden in shares.items():
            most = max(golden) + min(margin, 0.6 * (100 - max(golden)))
            if most > _WIDEST_NEW_BAND:
                share = _span(golden, least=0, most=most)
                profiles.append(BandProfile(direction=direction, level=level, share=share))
    return profiles


def _widest_band(frame: FrameMeasures, direction: BandDirection, name: str) -> float:
    alike = (b for b in frame.bands if b.direction == direction and shade(b.level) == name)
    return max((band.share for band in alike), default=0)


def _caution(frames: Frames) -> float:
    """Return the factor by which a margin grows, because few images show little of the range."""
    return 1 + 3 / max(len(frames), 3)


def _span(golden: Sequence[float], *, least: float, most: float) -> AcceptedRange:
    return AcceptedRange(
        golden_min=_rounded(min(golden)),
        golden_max=_rounded(max(golden)),
        min=_rounded(least),
        max=min(max(_rounded(most), max(golden)), 100),
    )


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
