"""Limits, regions and the ignore mask on their way from the registry to the line, and back."""

import json
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from drawn import save_ignore_mask, save_part, write_drawn
from inspkg import Inspector
from inspkg_gates.engine.self_test import self_test
from inspkg_gates.errors import SelfTestFailed
from inspkg_packager.package.model_signature import only
from inspkg_packager.package.verification import verify_file
from inspkg_packager.signing.keys import PublicKey
from plant import SITE, ask, does, edit, fails_with, says

pytestmark = pytest.mark.usefixtures("registry")

SCRATCHES = {"good/none": 0, "good/short": 15, "scratch/medium": 25, "scratch/long": 60}


def start(kind="mask", limits="max_length_mm.scratch=2", **options):
    write_drawn(kind, **options)
    for name, length in SCRATCHES.items():
        save_part(f"golden/{name}.png", ("scratch", 10, 10, length, 1))
    does("golden set drawn golden")
    does(f"threshold set drawn reject=0.5 {limits}")


def decided(source="--station station", image="golden/scratch/medium.png"):
    (row,) = ask(f"run {source} {image}")
    return row["decision"], row["rule"], row["measured"], row["limit"]


def test_a_limit_is_recorded_gated_applied_and_rolled_back():
    start()
    does("export drawn")
    does(f"site add {SITE} --dir station")
    does(f"apply drawn@1 --site {SITE}")
    assert decided() == ("NG", "max_length_mm.scratch", 2.5, 2)
    shown = says("run --station station golden")
    assert "scratch: 2.5 mm long, at most 2" in shown
    assert "scratch: 1.5 mm long" in shown

    (moved,) = ask("threshold set drawn max_length_mm.scratch=3", why="agreed")["moved"]
    assert (moved["new_escape"], moved["measured"]) == (True, {"max_length_mm.scratch": 2.5})
    assert ask("export drawn", why="agreed", code=1)["scores_reused"] == 4
    does("golden accept drawn --all --escapes 1")
    does("export drawn")
    assert "max_length_mm.scratch 2 -> 3" in says("threshold history")
    differences = ask("diff drawn@1 drawn@2")["differences"]
    assert {"key": "thresholds.max_length_mm.scratch", "a": 2, "b": 3} in differences

    does(f"apply drawn@2 --site {SITE}")
    assert decided() == ("OK", None, None, None)
    does("rollback --station station")
    assert decided()[0] == "NG"
    assert "--again" in does(f"apply drawn@2 --site {SITE}", code=1)
    assert ask("audit")["passed"]


def test_the_first_limit_is_previewed_from_a_gate_run_that_had_none():
    start(limits="")
    says("gate drawn", code=1)
    change = ask("threshold set drawn max_length_mm.scratch=2", why="agreed")
    assert (change["scores_known"], change["moved"]) == (4, [])


def test_a_plain_threshold_is_named_as_the_rule_too():
    start(limits="")
    says("gate drawn", code=1)
    does("golden accept drawn --all")
    does("export drawn")
    assert decided("--package drawn@1") == ("NG", "reject", 1, 0.5)


@pytest.mark.parametrize(
    ("setting", "error"),
    [
        ("max_count.pit=1.5", "ThresholdOutOfRange"),
        ("max_count.pit=-1", "ThresholdOutOfRange"),
        ("min_count.screw=0", "ThresholdOutOfRange"),
        ("min_count.screw=4 max_count.screw=3", "ThresholdOutOfRange"),
        ("max_area_mm2.pit=inf", "ThresholdOutOfRange"),
        ("review=0.3", "ThresholdOutOfRange"),
        ("max_count.dent=1", "UnknownThreshold"),
        ("max_count=1", "UnknownThreshold"),
    ],
)
def test_a_limit_that_cannot_work_is_refused(setting, error):
    start()
    fails_with(error, f"threshold set drawn {setting}", why="for a test", code=2)


def test_millimeters_need_a_calibration():
    start()
    edit("drawn.toml", "mm_per_pixel = 0.1", "")
    fails_with("NoCalibration", "gate drawn", code=2)
    fails_with("NoCalibration", "threshold set drawn max_area_mm2.pit=1", why="for a test", code=2)


def test_a_model_with_no_findings_takes_no_limit(prepared):
    fails_with("LimitNeedsFindings", "threshold set cap max_count.pit=3", why="for a test", code=2)


def test_the_self_test_notices_another_measurement_with_the_same_decision():
    start()
    does("export drawn")
    package = verify_file(
        Path("drawn-1.inspkg"), only(PublicKey.read(Path("key.pem"))), Path("out")
    )
    assert self_test(package, Path("out"))
    shorter = [
        msgspec.structs.replace(test, measured={k: v / 2 for k, v in test.measured.items()})
        for test in package.manifest.self_test
    ]
    manifest = msgspec.structs.replace(package.manifest, self_test=tuple(shorter))
    with pytest.raises(SelfTestFailed, match=r"max_length_mm\.scratch"):
        self_test(replace(package, manifest=manifest), Path("out"))


def test_the_ignore_mask_is_signed_travels_and_counts_as_a_change():
    start(top=save_ignore_mask(100, 60, 100, 60))
    assert "25 % of each image is not inspected" in does("export drawn")
    save_part("logo.png", ("scratch", 110, 70, 60, 9))
    save_ignore_mask(100, 100, 100, 20)
    with Inspector.from_package("drawn-1.inspkg", "key.pem") as inspector:
        assert inspector.inspect("logo.png").decision == "OK"
    fails_with("NewModelNotConfirmed", "export drawn", why="smaller mask")
    does("export drawn --new-model")
    assert decided("--package drawn@2", "logo.png")[0] == "NG"
    says("show drawn@1 --extract old")
    does("export old/drawn.toml --new-model")
    assert ask("diff drawn@1 drawn@3")["differences"] == []


def write_table(**boxes):
    """What the training tool gave. `boxes` changes the row of the medium scratch."""
    lines = ["image,label,decision,score"]
    rows = ["image,class_name,confidence,x1,y1,x2,y2"]
    for name, length in SCRATCHES.items():
        image = f"golden/{name}.png"
        good = name.startswith("good")
        lines.append(f"{image},{'good,OK' if good else 'defective,NG'},{min(length, 1)}")
        row = {"name": "scratch", "confidence": 1, "x1": 10, "y1": 10, "x2": 10 + length, "y2": 11}
        if length:
            rows.append(
                ",".join(map(str, [image, *(row | boxes if length == 25 else row).values()]))
            )
    Path("tool.csv").write_text("\n".join(lines))
    Path("tool-boxes.csv").write_text("\n".join(rows))


def test_the_tools_scores_and_boxes_are_compared_before_the_ignore_mask():
    start("boxes", top=save_ignore_mask(0, 0, 30, 30))
    write_table()
    does("golden set drawn tool.csv")
    gate = ask("gate drawn")
    assert (gate["scores_checked"], gate["boxes_checked"]) == (4, 4)


@pytest.mark.parametrize("change", [{"x2": 38}, {"name": "pit"}, {"confidence": 0.4}])
def test_right_scores_with_other_boxes_are_refused(change):
    start("boxes")
    write_table(**change)
    does("golden set drawn tool.csv")
    gate = ask("gate drawn", code=1)
    assert (gate["score_mismatches"], [*gate["box_mismatches"]]) == (
        [],
        ["golden/scratch/medium.png"],
    )
    assert "medium.png" in says("gate drawn", code=1)
    fails_with("GateRunHasScoreMismatches", "golden accept drawn --all", why="for a test")


def test_swapped_classes_of_a_detector_are_named():
    start("boxes")
    write_table()
    does("golden set drawn tool.csv")
    edit("drawn.toml", '"scratch", "pit"', '"pit", "scratch"')
    assert ask("gate drawn", code=1)["remedy"]["change"] == "swap pit and scratch in `classes`"


def test_a_trial_threshold_keeps_the_limits():
    start()
    assert ask("evaluate drawn --reject 0.6")["false_rejects"]["count"] == 0


def test_tune_names_the_limits_to_remove():
    start()
    assert "max_length_mm.scratch=none" in says("tune drawn", code=1)


def test_a_wider_box_tolerance_is_on_record():
    start("boxes", more="[gate]\nbox_tolerance = 5")
    write_table(x2=38)
    does("golden set drawn tool.csv")
    does("export drawn")
    assert "box_tolerance none -> 5" in says("threshold history")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "dent"}, "no class 'dent'"),
        ({"x1": ""}, "x1 is blank"),
        ({"confidence": 90}, "0 and 1"),
        ({"y2": 1}, "inside out"),
    ],
)
def test_a_faulty_table_of_boxes_is_refused(change, message):
    start("boxes")
    write_table(**change)
    assert message in does("golden set drawn tool.csv", code=2)


@pytest.mark.parametrize(("angles", "code"), [([30, 80, 2, 45], 2), ([0.5, 7.7, -1, 2], 0)])
def test_angles_in_degrees_are_refused(angles, code):
    start("boxes")
    write_table()
    rows = (f"golden/good/short.png,pit,0.9,9,9,4,2,{angle}\n" for angle in angles)
    header = "image,class_name,confidence,cx,cy,width,height,angle\n"
    Path("tool-boxes.csv").write_text(header + "".join(rows))
    assert ("radians" in does("golden set drawn tool.csv", code=code)) == bool(code)


def test_a_report_draws_outlines_regions_and_the_true_defect_of_an_escape(open_page):
    area = '[[regions]]\nname = "<rim>"\nx = 0\ny = 0\nwidth = 150\nheight = 100\n'
    start(limits="max_length_mm.scratch=3", more=area)
    save_part("mask.png", ("pit", 10, 10, 25, 1))
    rows = (
        f"golden/{n}.png,{n.partition('/')[0].replace('scratch', 'defective')}," for n in SCRATCHES
    )
    Path("masks.csv").write_text("image,label,mask\n" + "\n".join(rows))
    edit("masks.csv", "medium.png,defective,", "medium.png,defective,mask.png")
    does("golden set drawn masks.csv")
    says("gate drawn --report report.html", code=1)
    page = open_page("report.html")
    assert "scratch: none longer than 3 mm." in page.locator("li").all_text_contents()
    assert page.locator(".chart:visible", has_text="scratch: longest, in mm").count() == 2
    assert page.get_by_text("Scores per image").count() == 0
    (figure,) = page.locator(".pictures figure").all()
    for shape in ("polygon.found", "polygon.true"):
        points = figure.locator(shape).get_attribute("points").replace(" ", ",").strip(",")
        assert json.loads(f"[{points}]") == [10, 10, 10, 11, 35, 11, 35, 10]
    assert figure.locator("text.region").text_content() == "<rim>"
    assert "scratch: 2.5 mm long" in figure.text_content()
