"""Lengths and areas of drawn shapes, and the limits that read them."""

from math import hypot, pi

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from drawn import CLASSES, judged, load_drawn, part, save_ignore_mask, tiles
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.thresholds import worst

sharing_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def mask():
    return load_drawn("mask")


def shape(inside, angle=0.0):
    """Draw the pixels whose centers are `inside`, turned around the middle of the image."""
    y, x = np.mgrid[:200, :200] - 99.8
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    pixels = np.zeros((200, 200, 3), np.uint8)
    pixels[inside(along, across), 0] = 255
    return pixels


@pytest.mark.parametrize(("width", "height"), [(40, 10), (1, 25), (20, 20), (2, 2), (150, 3)])
def test_an_upright_rectangle_is_measured_exactly(mask, width, height):
    (found,) = mask.read(part(("pit", 7, 9, width, height))).findings
    assert (found.length, found.area) == (max(width, height), width * height)
    assert (found.length_mm, found.area_mm2) == (max(width, height) / 10, width * height / 100)
    assert cv2.contourArea(np.float32(found.outline)) == width * height


@sharing_a_folder
@given(length=st.integers(20, 150), width=st.integers(3, 12), angle=st.floats(0, pi))
def test_a_scratch_in_any_direction_is_right_within_a_pixel(mask, length, width, angle):
    pixels = shape(lambda u, v: (abs(u) < length / 2) & (abs(v) < width / 2), angle)
    (found,) = mask.read(pixels).findings
    assert found.length == pytest.approx(length, abs=1.1)
    assert found.area == np.count_nonzero(pixels)


@pytest.mark.parametrize(
    "inside",
    [
        lambda u, v: np.hypot(u, v) < 30,
        lambda u, v: np.hypot(u, 3 * v) < 30,
        lambda u, v: (np.minimum(abs(u), abs(v)) < 1) & (np.maximum(abs(u), abs(v)) < 30),
    ],
    ids=["disc", "ellipse", "cross"],
)
def test_other_shapes_are_as_long_as_from_end_to_end(mask, inside):
    (found,) = mask.read(shape(inside)).findings
    assert found.length == pytest.approx(60, abs=1)


def test_sizes_are_those_in_the_frame_after_a_stretch():
    stretch = '{ op = "resize", width = 100, height = 30, method = "pillow-box" },'
    (found,) = load_drawn("mask", steps=stretch).read(part(("pit", 20, 8, 12, 60))).findings
    assert (found.bounds, found.length, found.area) == ((20, 8, 32, 68), 60, 720)


def test_the_length_of_an_upright_box_is_its_diagonal():
    (found,) = load_drawn("boxes").read(part(("scratch", 10, 10, 30, 40))).findings
    assert (found.length, found.area) == (hypot(30, 40), 1200)


PITS = [("pit", 10 * n, 50, 3, 3) for n in range(4)]
SCREWS = [("screw", 20 * n, 90, 9, 9) for n in range(4)]


@pytest.mark.parametrize(
    ("marks", "name", "at", "beyond"),
    [
        ([("scratch", 5, 5, 23, 2)], "max_length_mm.scratch", 2.3, 2.29),
        ([("scratch", 5, 5, 3, 1)], "max_length_mm.scratch", 0.3, 0.29),
        ([("pit", 5, 5, 15, 10)], "max_area_mm2.pit", 1.5, 1.49),
        (PITS, "max_count.pit", 4, 3),
        (SCREWS, "min_count.screw", 4, 5),
    ],
)
def test_each_limit_flips_exactly_at_its_value(mask, marks, name, at, beyond):
    assert judged(mask, part(*marks), **{name: at}) == ("OK", None)
    assert judged(mask, part(*marks), **{name: beyond}) == ("NG", name)


@pytest.mark.parametrize("kind", ["mask", "boxes"])
def test_a_limit_for_one_class_does_not_excuse_another(kind):
    pixels = part(PITS[0], ("scratch", 5, 5, 3, 1, 0.6))
    assert judged(load_drawn(kind), pixels, max_count__pit=3) == ("NG", "reject")


def test_a_part_with_nothing_on_it_has_too_few_screws(mask):
    assert judged(mask, part(), min_count__screw=1) == ("NG", "min_count.screw")


def test_weaker_findings_count_for_review_but_never_as_present(mask):
    levels = {"reject": 0.8, "review": 0.6}
    weak_pit, weak_screw = ("pit", 100, 5, 3, 3, 0.7), ("screw", 100, 5, 3, 3, 0.7)
    assert judged(mask, part(*PITS, weak_pit), max_count__pit=4, **levels)[0] == "REVIEW"
    assert judged(mask, part(*SCREWS, weak_screw), min_count__screw=5, **levels)[0] == "NG"


def test_a_lower_threshold_does_not_join_two_pits_into_one():
    pipeline = load_drawn("mask", more="min_confidence = 0.5")
    pixels = part(("pit", 10, 10, 30, 3, 0.4), ("pit", 10, 10, 3, 3), ("pit", 37, 10, 3, 3))
    for reject in (0.9, 0.5):
        assert judged(pipeline, pixels, reject=reject, max_count__pit=1)[0] == "NG"


@pytest.mark.parametrize(("min_pixels", "decision"), [(36, "NG"), (37, "OK")])
def test_min_pixels_counts_all_patches_together_as_without_limits(min_pixels, decision):
    pipeline = load_drawn("mask", more=f"min_pixels = {min_pixels}")
    assert judged(pipeline, part(*PITS))[0] == decision
    assert judged(pipeline, part(*PITS), max_count__pit=0)[0] == decision


def test_a_speck_is_never_a_missing_screw():
    pixels = part(*SCREWS[:3], ("screw", 150, 5, 1, 1))
    assert judged(load_drawn("mask", more="min_pixels = 50"), pixels, min_count__screw=4)[0] == "NG"


def test_one_box_in_two_rows_is_present_only_as_its_stronger_class():
    pixels = part(("pit", 5, 5, 9, 9), ("screw", 5, 5, 9, 9, 0.55))
    found = judged(load_drawn("boxes"), pixels, min_count__screw=1, max_count__pit=3)
    assert found == ("NG", "min_count.screw")


def test_a_defect_cannot_hide_behind_a_full_list(mask, monkeypatch):
    monkeypatch.setattr("inspkg_gates.findings.reading._MOST_MEASURED", 4)
    pixels = part(*PITS, ("pit", 5, 5, 90, 3, 0.6))
    assert judged(mask, pixels, max_length_mm__pit=2) == ("NG", "full_list")


@pytest.mark.parametrize("more", ["", tiles(64, 0.25)], ids=["whole", "tiles"])
@pytest.mark.parametrize("kind", ["mask", "boxes"])
@settings(sharing_a_folder, max_examples=12)
@given(seed=st.integers(0, 2**32))
def test_a_stricter_limit_or_threshold_never_improves_a_decision(kind, more, seed):
    chance = np.random.default_rng(seed)
    pipeline = load_drawn(kind, more=more)
    marks = (
        (chance.choice(CLASSES[:2]), *chance.integers(1, (150, 90, 50, 20)), chance.uniform(0.4, 1))
        for _ in range(5)
    )
    pixels = part(*marks)
    thresholds = {"reject": 1, "review": 1, "max_count.pit": 5, "max_area_mm2.pit": 200}
    thresholds |= {"max_length_mm.scratch": 25, "reject.scratch": 1}
    decision = judged(pipeline, pixels, **thresholds)[0]
    for name in chance.choice(list(thresholds), 12):
        value = thresholds[name] * chance.uniform(0.3, 1)
        thresholds[name] = int(value) if "count" in name else max(0.5, value)
        before, decision = decision, judged(pipeline, pixels, **thresholds)[0]
        assert worst([before, decision]) == decision, thresholds


def test_stored_findings_give_the_lines_decision_for_other_limits(mask):
    pixels = part(*PITS, ("scratch", 5, 5, 23, 2, 0.7))
    file = cv2.imencode(".png", pixels[..., ::-1])[1].tobytes()
    stored = mask.score(file, Rule.of(mask.recipe, {"reject": 0.9}))
    for length, expected in ((2.3, "OK"), (2.2, "NG")):
        limits = {"reject": 0.6, "max_count.pit": 4, "max_length_mm.scratch": length}
        assert Rule.of(mask.recipe, limits).decide(stored) == expected
        assert judged(mask, pixels, **limits)[0] == expected


@pytest.mark.parametrize("kind", ["mask", "boxes"])
@settings(sharing_a_folder, max_examples=30)
@given(seed=st.integers(0, 2**32))
def test_the_gates_evidence_and_the_line_give_the_same_decision(kind, seed):
    chance = np.random.default_rng(seed)
    pipeline = load_drawn(
        kind,
        top=chance.choice(["", save_ignore_mask(60, 0, 50, 80)]),
        more=chance.choice(["", "min_pixels = 40\n" * (kind == "mask")])
        + chance.choice(["", tiles(64, 0.25)]),
    )
    marks = (
        (chance.choice(CLASSES), *chance.integers(1, (150, 90, 50, 20)), chance.uniform(0.2, 1))
        for _ in range(3)
    )
    pixels = part(*marks)
    options = {"review": 0.5, "reject.pit": 0.9, "max_count.pit": 1, "min_count.screw": 1}
    options |= {"max_length_mm.scratch": 3, "max_area_mm2.screw": 4}
    chosen = {name: value for name, value in options.items() if chance.random() < 0.35}
    rule = Rule.of(pipeline.recipe, {"reject": 0.8, **chosen})
    file = cv2.imencode(".png", pixels[..., ::-1])[1].tobytes()
    assert rule.decide(pipeline.score(file, rule)) == rule.decide(pipeline.read(pixels, rule).score)
