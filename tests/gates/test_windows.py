"""Tiles, regions and the ignore mask."""

import subprocess
import sys
import tracemalloc
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from drawn import CLASSES, judged, load_drawn, part, save_ignore_mask, tiles, write_drawn
from inspkg import BadInput
from inspkg_gates.engine.windows import windows_of
from inspkg_gates.errors import NoResult, UnusableIgnoreMask
from inspkg_gates.findings.outlines import Piece, as_rotated, upright_box
from inspkg_gates.findings.patches import Layer, pieces_of
from inspkg_gates.findings.seams import join_pieces
from inspkg_gates.findings.sighting import Sighting

KINDS = pytest.mark.parametrize("kind", ["mask", "boxes"])
sharing_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def region(name, x, y, width, height):
    return f'[[regions]]\nname = "{name}"\nx = {x}\ny = {y}\nwidth = {width}\nheight = {height}\n'


@pytest.mark.parametrize("overlap", [0.2, 128])
def test_the_last_tile_ends_at_the_edge(overlap):
    windows = windows_of(load_drawn("mask", more=tiles(640, overlap)).recipe, 1920, 1200)
    assert sorted({w.x for w in windows}) == [0, 512, 1024, 1280]
    assert sorted({w.y for w in windows}) == [0, 512, 560]


def test_too_many_tiles_are_refused_at_once():
    with pytest.raises(NoResult, match="100,000 tiles"):
        windows_of(load_drawn("mask", more=tiles(8, 0.5)).recipe, 20_000, 20_000)


@KINDS
@settings(sharing_a_folder, max_examples=40)
@given(
    mark=st.tuples(
        st.integers(0, 190), st.integers(0, 110), st.integers(3, 200), st.integers(3, 99)
    ),
    overlap=st.sampled_from([0, 0.1, 0.25, 0.6]),
)
def test_a_defect_across_any_seams_is_one_finding_of_its_full_size(kind, mark, overlap):
    pixels = part(("scratch", *mark))
    (whole,) = load_drawn(kind).read(pixels).findings
    assert load_drawn(kind, more=tiles(48, overlap)).read(pixels).findings == (whole,)


@KINDS
@pytest.mark.parametrize("overlap", [0, 0.25])
@pytest.mark.parametrize("end", [(190, 115), (190, 30), (60, 115), (110, 110)])
def test_a_diagonal_scratch_is_one_finding(kind, overlap, end):
    pixels = cv2.line(part(), (5, 5), end, (255, 0, 0), 2)
    (whole,) = load_drawn(kind).read(pixels).findings
    assert load_drawn(kind, more=tiles(48, overlap)).read(pixels).findings == (whole,)


@settings(sharing_a_folder, max_examples=8)
@given(seed=st.integers(0, 2**32), overlap=st.sampled_from([0, 0.3]))
def test_a_mask_in_tiles_has_exactly_the_findings_of_the_whole_mask(seed, overlap):
    blurred = cv2.blur(np.random.default_rng(seed).random((120, 200, 3)), (21, 21))
    pixels = (blurred > 0.525).astype(np.uint8) * 255
    whole = load_drawn("mask").read(pixels).findings
    tiled = load_drawn("mask", more=tiles(48, overlap)).read(pixels).findings
    assert 20 < len(whole) < 300
    assert Counter(tiled) == Counter(whole)


LEFT, RIGHT = (0, 0, 100, 100), (80, 0, 180, 100)


def seen(window, box, confidence=0.9):
    return Sighting(Piece(upright_box("pit", confidence, box)), window, call=window[0])


def test_two_defects_that_one_tile_tells_apart_stay_two():
    pits = [(82, 10, 88, 16), (89, 10, 95, 16)]
    sightings = [*(seen(LEFT, box) for box in pits), seen(RIGHT, (82, 10, 95, 16), 0.3)]
    assert set(pits) <= {f.bounds for f in join_pieces(sightings, by_pixels=False)}


def test_a_weak_box_does_not_take_the_place_of_a_scratchs_other_half():
    halves = [seen(LEFT, (20, 10, 100, 16)), seen(RIGHT, (80, 10, 170, 17))]
    joined = join_pieces([*halves, seen(RIGHT, (80, 10, 100, 16), 0.06)], by_pixels=False)
    assert [f.bounds for f in joined if f.confidence > 0.5] == [(20, 10, 170, 17)]


@pytest.mark.parametrize(("between", "repeats"), [(0.06, [False, True]), (0.6, [False])])
def test_only_a_box_of_similar_strength_makes_two_boxes_one(between, repeats):
    ends = [seen(LEFT, (92, 10, 100, 18)), seen((160, 0, 260, 100), (160, 10, 168, 18))]
    joined = join_pieces([*ends, seen(RIGHT, (85, 10, 175, 18), between)], by_pixels=False)
    assert [f.may_repeat for f in joined] == repeats


def test_boxes_with_a_gap_at_a_seam_are_judged_in_the_strictest_way():
    pipeline = load_drawn("boxes", more=tiles(640, 0))
    pixels = part(("pit", 625, 9, 10, 10), ("pit", 645, 9, 10, 10), size=(1280, 640))
    for limit in ({"max_count.pit": 1}, {"min_count.pit": 2}, {"max_length_mm.pit": 2.9}):
        assert judged(pipeline, pixels, **limit) == ("NG", *limit)


@KINDS
def test_a_screw_in_two_equal_tiles_counts_once(kind):
    areas = region("board", 0, 0, 200, 120) + region("corner", 0, 0, 100, 100)
    pipeline = load_drawn(kind, more=areas + tiles(48, 0.25))
    assert judged(pipeline, part(("screw", 5, 5, 8, 8)), min_count__screw=2)[0] == "NG"


@KINDS
@pytest.mark.parametrize("more", ["", tiles(48, 0)], ids=["whole", "tiles"])
def test_the_ignore_mask_does_not_cut_a_scratch_short(kind, more):
    pipeline = load_drawn(kind, top=save_ignore_mask(90, 0, 60, 120), more=more)
    pixels = part(("scratch", 20, 10, 160, 2))
    assert judged(pipeline, pixels, max_length_mm__scratch=15.9)[0] == "NG"


def test_ignored_boxes_that_fill_the_models_list_do_not_let_an_image_pass(monkeypatch):
    monkeypatch.setattr("inspkg_gates.findings.boxes._SHORTEST_FIXED_LIST", 3)
    pipeline = load_drawn("boxes", top=save_ignore_mask(0, 0, 50, 50))
    assert judged(pipeline, part(*((name, 5, 5, 9, 9) for name in CLASSES))) == ("NG", "full_list")


def test_a_thread_that_outlives_the_main_thread_can_still_inspect_tiles():
    write_drawn("mask", more=tiles(48, 0))
    code = """
import threading, pathlib, numpy
from inspkg_gates.engine.pipeline import Pipeline
from inspkg_packager.recipe.file import read_recipe
pipeline = Pipeline.load(pathlib.Path(), read_recipe(pathlib.Path("drawn.toml")).recipe)
def later():
    threading.main_thread().join()
    print(pipeline.read(numpy.full((99, 99, 3), 255, "u1")).score.value)
threading.Thread(target=later).start()
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1.0\n"


@pytest.mark.parametrize("degrees", [20, 45, 63, 120])
def test_two_scratches_side_by_side_are_not_joined_crosswise(degrees):
    """Each tile's patches are joined as a detector's instance masks are."""
    step = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    pixels = part()
    for center, half in (((100, 60), 55), ((100, 60) + 9 * step[::-1] * (1, -1), 36)):
        cv2.line(
            pixels, *(np.int32(center + side * half * step) for side in (-1, 1)), (255, 0, 0), 3
        )
    sightings = []
    for call, window in enumerate(
        windows_of(load_drawn("mask", more=tiles(64, 0.2)).recipe, 200, 120)
    ):
        tile, geometry = window.cut_from(pixels[..., 0] > 0)
        pieces = pieces_of(Layer(tile, tile, {"scratch": tile}), geometry, 9)
        sightings += [Sighting(piece, geometry.seen, call) for piece in pieces]
    whole = load_drawn("mask").read(pixels).findings
    joined = join_pieces(sightings, by_pixels=False)
    assert sorted((f.length, f.area) for f in joined) == sorted((f.length, f.area) for f in whole)


def test_a_stronger_piece_does_not_hide_the_whole_scratch():
    wide = (10, 0, 110, 100)
    (found,) = join_pieces(
        [seen(LEFT, (90, 9, 100, 14)), seen(wide, (20, 9, 100, 14), 0.88)], by_pixels=False
    )
    assert found.bounds == (20, 9, 100, 14)


def test_a_weak_box_does_not_enlarge_a_defect_that_was_seen_whole():
    pit = (84, 10, 94, 20)
    sightings = [seen(LEFT, pit), seen(RIGHT, pit), seen(RIGHT, (84, 10, 170, 20), 0.06)]
    assert join_pieces(sightings, by_pixels=False)[0].bounds == pit


def test_two_tiles_need_not_agree_exactly_on_a_small_box():
    sightings = [seen(LEFT, (84, 10, 94, 20)), seen(RIGHT, (86, 12, 96, 22), 0.8)]
    assert len(join_pieces(sightings, by_pixels=False)) == 1


def test_a_very_long_defect_is_measured_without_one_mask_of_it(monkeypatch):
    pixels = cv2.line(part(), (5, 5), (190, 115), (255, 0, 0), 2)
    (whole,) = load_drawn("mask").read(pixels).findings
    monkeypatch.setattr("inspkg_gates.findings.seams.LARGE_PIXELS", 0)
    (found,) = load_drawn("mask", more=tiles(48, 0.25)).read(pixels).findings
    assert (found.bounds, found.length, found.area) == (whole.bounds, whole.length, whole.area)


def test_min_pixels_needs_an_overlap_and_counts_a_finding_after_the_join():
    with pytest.raises(BadInput, match="overlap by 5 pixels"):
        load_drawn("mask", more="min_pixels = 20\n" + tiles(48, 4))
    pipeline = load_drawn("mask", more="min_pixels = 20\n" + tiles(48, 5))
    assert judged(pipeline, part(("scratch", 30, 9, 30, 1)), max_length_mm__scratch=2)[0] == "NG"


def test_a_rotated_box_across_a_seam_keeps_its_angle():
    def piece(window, x):
        box = upright_box("scratch", 0.9, (0, 0, 0, 0))
        return Sighting(
            Piece(as_rotated(box, (x, x / 2), (40 * 5**0.5, 4), np.arctan(0.5))), window, call=x
        )

    (found,) = join_pieces([piece(LEFT, 60), piece(RIGHT, 120)], by_pixels=False)
    assert (found.length, found.area) == pytest.approx((70 * 5**0.5, 280 * 5**0.5), rel=1e-3)
    assert found.angle % (np.pi / 2) == pytest.approx(np.arctan(0.5), abs=1e-4)


def test_memory_does_not_grow_with_the_number_of_tiles(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    pipeline = load_drawn("mask", more=tiles(256, 0.2))

    def peak(side):
        pixels = part(("pit", 5, 5, 9, 9), size=(side, side))
        tracemalloc.start()
        pipeline.read(pixels)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(3000) < 1.5 * peak(1500)


@KINDS
def test_only_regions_are_inspected_and_a_finding_names_its_region(kind):
    pipeline = load_drawn(
        kind, more=region("rim", 0, 0, 50, 60) + region("label", 100, 60, 100, 60)
    )
    reading = pipeline.read(part(("pit", 110, 70, 5, 5, 0.6), ("scratch", 60, 5, 20, 3)))
    assert [(f.region, f.bounds) for f in reading.findings] == [("label", (110, 70, 115, 75))]
    assert (reading.score.value, pipeline.unseen(reading)) == pytest.approx((0.6, 0.625))


@KINDS
def test_a_defect_in_two_regions_counts_once(kind):
    pipeline = load_drawn(kind, more=region("a", 0, 0, 120, 120) + region("b", 80, 0, 120, 120))
    assert judged(pipeline, part(("pit", 90, 9, 5, 5)), max_count__pit=1)[0] == "OK"


def test_a_region_outside_the_frame_is_an_error():
    with pytest.raises(NoResult, match="region rim"):
        load_drawn("mask", more=region("rim", 150, 0, 51, 60)).read(part())


@KINDS
@pytest.mark.parametrize("more", ["", tiles(48, 0.25)], ids=["whole", "tiles"])
def test_only_what_is_wholly_under_the_ignore_mask_is_ignored(kind, more):
    pipeline = load_drawn(kind, top=save_ignore_mask(20, 20, 60, 40), more=more)
    assert judged(pipeline, part(("pit", 20, 20, 60, 40)))[0] == "OK"
    for mark in ((19, 20, 9, 9), (20, 19, 9, 9), (72, 30, 9, 9), (30, 52, 9, 9)):
        assert judged(pipeline, part(("pit", *mark)))[0] == "NG"
    assert pipeline.unseen(pipeline.read(part())) == 0.1


def test_a_cell_of_a_small_map_is_ignored_only_if_all_of_it_is():
    shrink = '{ op = "resize", width = 20, height = 12, method = "pillow-box" },'
    pipeline = load_drawn("mask", top=save_ignore_mask(20, 20, 19, 10), steps=shrink)
    assert judged(pipeline, part(("pit", 20, 20, 10, 10)))[0] == "OK"
    assert judged(pipeline, part(("pit", 30, 20, 10, 10)))[0] == "NG"


def test_a_frame_of_another_size_than_the_mask_is_an_error():
    with pytest.raises(NoResult, match="ignore mask has 200 x 120"):
        load_drawn("mask", top=save_ignore_mask(0, 0, 9, 9)).read(part(size=(120, 200)))


@pytest.mark.parametrize(
    "image",
    [
        Image.new("L", (200, 120), 255),
        Image.new("L", (200, 120), 1),
        Image.linear_gradient("L"),
        Image.new("RGBA", (200, 120)),
    ],
    ids=["white", "black", "photo", "transparent"],
)
def test_an_unclear_ignore_mask_is_refused(image):
    image.save(Path("ignore.png"))
    with pytest.raises(UnusableIgnoreMask):
        load_drawn("mask", top='ignore = "ignore.png"')
