"""The frame check on images of our own, without a model."""

import msgspec
import numpy as np
import pytest

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.frames.check import frame_fault
from inspkg_gates.frames.measure import measure_frame
from inspkg_gates.frames.profile import profiles_of
from inspkg_packager.package.frames import Profiles
from inspkg_packager.recipe.schema import FrameSpec
from inspkg_packager.recipe.thresholds import Decision
from scenes import banded, noise, scene


def learn(good, defective=(), *, views=None, bits=8, **keys):
    frames = [*good, *defective]
    samples = [
        Sample(
            image=str(number),
            sha256=str(number),
            label="good" if number < len(good) else "defective",
            decision=Decision.OK,
            view=views[number] if views else None,
        )
        for number in range(len(frames))
    ]
    measures = {str(n): measure_frame(np.atleast_3d(f), bits) for n, f in enumerate(frames)}
    stored = msgspec.json.encode(profiles_of(samples, measures, FrameSpec(**keys)))
    return msgspec.json.decode(stored, type=Profiles)


def fault(profiles, frame, view=None, bits=8):
    return frame_fault(profiles, measure_frame(np.atleast_3d(frame), bits), view) or ""


GOOD = [scene(seed) for seed in range(6)]
COLOR = [scene(seed, tint=(1, 0.8, 0.5)) for seed in range(6)]
NEW = scene(99)


@pytest.mark.parametrize(
    ("frame", "cause", "key"),
    [
        (noise(0, 0), "too dark: its brightness is 0 %", "levels"),
        (noise(4, 3), "lamp may be off", "levels"),
        (noise(255, 0), "glare", "levels"),
        (noise(250, 4), "glare", "levels"),
        (noise(120, 0), "almost blank", "levels"),
        (noise(120, 8), "almost blank", "levels"),
        (NEW[:40], "is 128 x 40 pixels, but the golden frames are 128 wide and 96 high", "size"),
        (NEW[:, 1:], "127 x 96", "size"),
        (NEW.T, "width and height may be swapped", "size"),
    ],
)
def test_a_bad_frame_is_refused_unless_its_key_is_any(frame, cause, key):
    assert cause in fault(learn(GOOD), frame)
    assert not fault(learn(GOOD, **{key: "any"}), frame)


@pytest.mark.parametrize("level", [0, 1, 77, 128, 205, 255])
@pytest.mark.parametrize("share", [1 / 12, 1 / 8, 1 / 2, 7 / 8])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_half_written_frame(axis, share, level):
    profiles = learn(GOOD)
    for place in (0, 0.5, 1):
        cause = fault(profiles, banded(NEW, share, level, place, axis))
        assert "still be being written" in cause
        assert ("rows", "columns")[axis] in cause


def test_a_color_frame_that_is_filled_with_one_color():
    assert "blank band" in fault(learn(COLOR), banded(COLOR[0], 1 / 4, (0, 135, 0)))


def test_ordinary_changes_and_thin_defects_are_accepted():
    stained = NEW.copy()
    stained[20:70, 30:100] = 0
    scratched = [banded(NEW, 1 / 32, level, 0.4, axis) for level in (0, 255) for axis in (0, 1)]
    for frame in (NEW // 2, (NEW * 1.5).clip(0, 255).astype(np.uint8), stained, *scratched):
        assert not fault(learn(GOOD[:1]), frame)


def test_a_steady_margin_is_normal_but_does_not_hide_a_missing_part():
    profiles = learn([banded(frame, 1 / 4, 0, axis=1) for frame in GOOD])
    framed = banded(NEW, 1 / 4, 0, axis=1)
    assert not fault(profiles, framed)
    assert not fault(profiles, NEW)
    assert "no such band" in fault(profiles, banded(framed, 1 / 8, 0))
    assert "at most 25 %" in fault(profiles, banded(NEW, 1 / 2, 0, axis=1))


def test_a_normal_band_may_dim_with_the_lamp():
    profiles = learn([banded(frame, 1 / 4, 255) for frame in GOOD])
    assert not fault(profiles, (banded(NEW, 1 / 4, 255) * 0.6).astype(np.uint8))
    assert "black rows" in fault(profiles, banded(NEW, 1 / 4, 0))


@pytest.mark.parametrize("period", [2, 4, 8, 16, 20, 32])
def test_a_repeating_pattern_is_accepted_wherever_it_starts(period):
    def stripes(shift):
        row = ((np.arange(640) + shift) % period < period // 2) * 200 + 20
        return np.tile(row.astype(np.uint8), (480, 1))

    profiles = learn([stripes(0)])
    assert not any(fault(profiles, stripes(shift)) for shift in range(period))


def test_gray_is_gray_however_it_is_stored():
    as_rgb = np.dstack([NEW] * 3)
    assert "Bayer mosaic" in fault(learn(COLOR), NEW)
    assert "three channels are equal" in fault(learn(COLOR), as_rgb)
    assert not fault(learn(COLOR, color="any"), NEW)
    assert not fault(learn([np.dstack([frame] * 3) for frame in GOOD]), NEW)
    assert not fault(learn(GOOD), as_rgb)
    assert not fault(learn([*COLOR, GOOD[0]]), NEW)


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_both_wrong_alignments(bits):
    low = [(f.astype(np.uint16) << (bits - 8)) + noise(30, 9) % 2 ** (bits - 8) for f in GOOD]
    high = [frame << (16 - bits) for frame in low]
    for right, wrong in ((low, high), (high, low)):
        profiles = learn(right[1:], bits=16)
        assert not fault(profiles, right[0], bits=16)
        assert "alignment is probably wrong" in fault(profiles, wrong[0], bits=16)


def test_sizes_that_vary_get_a_wide_margin():
    profiles = learn([scene(0, width=width) for width in (100, 128, 200)])
    assert not fault(profiles, scene(1, width=70, height=150))
    assert "100 to 200 wide" in fault(profiles, NEW[:8])
    assert fault(profiles, NEW[:1, :1])


def test_each_view_has_its_own_limits():
    side = [scene(seed, width=64) // 8 for seed in range(3)]
    profiles = learn([*GOOD[:3], *side], views=["top"] * 3 + ["side"] * 3)
    assert not fault(profiles, NEW, "top")
    assert "compared with the view side" in fault(profiles, NEW, "side")
    assert "too dark" in fault(profiles, NEW // 8, "top")
    for view in (None, "unknown"):
        assert not fault(profiles, side[0], view)
        assert "fits no view" in fault(profiles, scene(0, width=96), view)


@pytest.mark.parametrize(
    "broken", [noise(0, 0), noise(5, 3), noise(128, 0), noise(255, 0), banded(NEW, 0.5, 0), NEW[:4]]
)
def test_a_broken_golden_frame_widens_nothing(broken):
    assert learn(GOOD, [broken]) == learn(GOOD)
    assert fault(learn(GOOD), broken)


@pytest.mark.parametrize("blank", [noise(0, 0), noise(5, 3), noise(128, 0), noise(255, 0)])
def test_a_blank_frame_that_is_labeled_good_widens_nothing(blank):
    assert learn([*GOOD, blank]) == learn(GOOD)


def test_a_much_brighter_defect_is_a_golden_frame_like_any_other():
    assert not fault(learn([frame // 8 for frame in GOOD], [NEW]), scene(98))


def test_flat_golden_images_accept_flat_frames_near_them():
    profiles = learn([noise(10, 0), noise(110, 0)], [noise(240, 0)])
    assert not any(fault(profiles, noise(level, 0)) for level in (3, 60, 200, 255))
    assert "too dark" in fault(profiles, noise(0, 0))


def test_the_layout_in_memory_does_not_matter():
    frame = banded(COLOR[0], 1 / 4, 0)
    spread = np.repeat(frame, 2, axis=1)[:, ::2]
    for twin in (np.asfortranarray(frame), spread, frame[..., ::-1]):
        assert measure_frame(twin, 8) == measure_frame(frame, 8)


def test_the_measures_are_those_that_the_page_defines():
    """Packages hold limits for these numbers, so they may never change."""
    y, x = np.mgrid[:200, :300]
    frame = banded(((x * y // 97) % 256).astype(np.uint8), 1 / 4, 51, place=1)
    places = [32 * i + i * (i + 1) // 2 % 32 for i in range(32)]
    sample = np.array([[frame[r * 200 // 1024, c * 300 // 1024] for c in places] for r in places])
    blocks = sample.reshape(8, 4, 8, 4).mean(axis=(1, 3)) / 2.55
    assert msgspec.to_builtins(measure_frame(frame[..., None], 8)) == {
        "width": 300,
        "height": 200,
        "brightness": round(blocks.mean(), 4),
        "contrast": round(max(blocks.std(), sample.std() / 2.55 / 4), 4),
        "bands": ({"direction": "rows", "level": 20, "share": 25},),
    }
