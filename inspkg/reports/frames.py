"""Says in words which frames a package accepts, and what its frame check does not find."""

from collections.abc import Iterator, Sequence

from inspkg_packager.base.text import counted, listing
from inspkg_packager.package.evidence import Outcome
from inspkg_packager.package.frames import FrameProfile, LevelsProfile, Profiles, SizeProfile, shade
from inspkg_packager.recipe.schema import Recipe

_COLORS = {"color": "in color", "three channels": "with three channels", None: "gray or color"}
_UNDETECTED = {
    "frames.size": "a frame from the wrong camera or a frame that is cut off",
    "frames.color": "a frame from a mono camera or a raw Bayer mosaic",
    "frames.levels": "a black, white, flat or half-written frame",
}
_MOST_IMAGES_NAMED = 5
_SEPARATOR = "; "  # between two limits in a phrase


def by_view(profiles: Profiles) -> dict[str, dict[str, str]]:
    """Describe the accepted frames of each view, with a phrase for each key of [frames]."""
    return {view: _phrases(profile) for view, profile in profiles.items()}


def lines(profiles: Profiles) -> Iterator[str]:
    """Describe the accepted frames, with one line for each limit, or else for each view."""
    if profiles:
        yield "An image gets ERROR if it is outside these limits:"
    for view, phrases in by_view(profiles).items():
        limits = _SEPARATOR.join(phrases.values())
        if view:
            yield f"  view {view}: {limits}"
        else:
            yield from (f"  {limit}" for limit in limits.split(_SEPARATOR))


def warnings(recipe: Recipe, profiles: Profiles, golden: Sequence[Outcome]) -> list[str]:
    """Say what the frame check does not find, and which golden images the line would refuse."""
    if not profiles:
        return [
            "The inspection has no frame check, so a black, cut or half-written frame can be "
            "judged OK. A new export adds the check."
        ]
    found = [
        f'{key} is "any", so {_UNDETECTED[key]} can be judged OK.' for key in recipe.frame_keys
    ]
    if any(profile.levels and not profile.levels.contrast.min for profile in profiles.values()):
        found.append(
            "The good golden images are flat (they have almost no contrast), "
            "so flat and half-written frames are accepted."
        )
    if refused := [outcome.image for outcome in golden if outcome.rightly_refused]:
        found.append(
            f"The frame check refuses {counted(len(refused), 'defective golden image')}: "
            f"{listing(refused, _MOST_IMAGES_NAMED)}. "
            "The line gives ERROR for such frames, never OK."
        )
    return found


def _phrases(profile: FrameProfile) -> dict[str, str]:
    return {
        "size": _size(profile.size) if profile.size else "any size",
        "color": _COLORS[profile.color],
        "levels": _levels(profile.levels) if profile.levels else "any brightness",
    }


def _size(size: SizeProfile) -> str:
    width = size.width
    height = size.height
    if width.min == width.max and height.min == height.max:
        return f"{width.min:.0f} x {height.min:.0f} pixels"
    return (
        f"{width.min:.0f} to {width.max:.0f} pixels wide, {height.min:.0f} to {height.max:.0f} high"
    )


def _levels(levels: LevelsProfile) -> str:
    limits = [f"brightness {levels.brightness.min:g} to {levels.brightness.max:g} %"]
    if levels.contrast.min:
        limits.append(f"contrast at least {levels.contrast.min:g} %")
        limits += [
            f"blank {shade(band.level.golden_max)} {band.direction} up to {band.share.max:g} % "
            "of the image"
            for band in levels.bands
        ]
        others = "other blank" if levels.bands else "blank"
        limits.append(f"{others} rows or columns up to {levels.other_bands_max:g} % of the image")
    return _SEPARATOR.join(limits)
