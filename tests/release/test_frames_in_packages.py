"""The frame check through the gate, a package, `run` and the Inspector."""

import io
import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import openpyxl
import pytest
from PIL import Image

from inspkg import Inspector
from inspkg_packager.recipe.identity import behavior_of
from plant import (
    RECIPE,
    REJECT,
    append,
    ask,
    does,
    edit,
    rows,
    save_brightness_model,
    says,
    start_case,
)
from scenes import banded, noise, scene

pytestmark = pytest.mark.usefixtures("registry")

TINT = (1, 0.9, 0.7)


def save(path, frame):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(frame).save(path)


def start(tint=None, more=None):
    """A gray recipe whose defects are bright, with a golden folder."""
    save_brightness_model(Path("model.onnx"))
    Path("disk.toml").write_text(RECIPE.format(name="disk"))
    for seed in range(3):
        save(f"golden/good/{seed}.png", scene(seed, tint=tint))
        save(f"golden/glint/{seed}.png", scene(seed, tint=tint) + 70)
    for name, frame in (more or {}).items():
        save(f"golden/{name}.png", frame)
    does("golden set disk golden")
    does("threshold set disk reject=0.5")


def opened(name="disk-1"):
    return Inspector.from_package(f"{name}.inspkg", "key.pem")


def test_the_gate_and_the_package_say_what_is_accepted():
    start()
    for text in (does("export disk --report gate.html"), says("show disk@1")):
        assert "outside these limits:\n    128 x 96 pixels" in text
    assert "128 x 96 pixels" in Path("gate.html").read_text()
    shown = ask("show disk@1")
    assert shown["frames"] == ask("gate disk")["frames"]
    assert (shown["frames"][""]["images"], shown["frame_warnings"]) == (6, [])


def test_run_evaluate_and_compare_agree():
    start()
    save("trial/good/fine.png", scene(9))
    save("trial/good/dark.png", noise(3, 2))
    save("trial/glint/half.bmp", banded(scene(9) + 70, 1 / 2, 0))
    assert ask("evaluate disk --set trial")["errors"]["count"] == 2
    does("export disk")
    found = {Path(r["image"]).stem: r for r in ask("run --package disk@1 trial", code=1)}
    assert found["fine"]["decision"] == "OK"
    assert "lamp" in found["dark"]["error"]
    assert "black rows covers 50 %" in found["half"]["error"]
    assert ask("evaluate disk@1 --set trial")["errors"]["count"] == 2
    compared = ask("compare disk@1 disk --set trial")
    assert compared["changed"] == []
    assert compared["figures_b"]["errors"]["count"] == 2


def test_any_is_recorded_like_a_threshold(monkeypatch):
    start()
    does("export disk")
    append("disk.toml", '[frames]\nsize = "any"\nlevels = "golden"\n')
    monkeypatch.setattr(
        "inspkg.measure.model_under_test.ModelUnderTest.pipeline", None
    )  # No image is scored.
    made = ask("export disk", why="Parts are cut out now")
    assert (made["new_model"], made["gate"]["scores_reused"]) == (False, 6)
    assert made["recipe_changes"] == "frames.size golden -> any"
    assert 'frames.size is "any"' in says("show disk@2")
    assert {d["key"]: (d["a"], d["b"]) for d in ask("diff disk@1 disk@2")["differences"]} == {
        "recipe.frames.size": ("golden", "any"),
        "frames.size": ("128 x 96 pixels", "any size"),
    }
    assert "frames.size golden -> any" in says("threshold history")
    says("threshold history -o history.xlsx")
    cells = openpyxl.load_workbook("history.xlsx").active.values
    assert ("frames.size", "golden", "any") in [row[3:6] for row in cells]
    says("show disk@2 --extract out")
    assert 'size = "any"' in Path("out/disk.toml").read_text()
    edit("disk.toml", '"any"', '"golden"')
    assert "frames.size any -> golden" in does("export disk")
    with opened() as first, opened("disk-2") as second, opened("disk-3") as third:
        assert [i.inspect(scene(9)[:90]).decision for i in (first, second)] == ["ERROR", "OK"]
        assert first.release.behavior == third.release.behavior != second.release.behavior


def test_any_keeps_the_check_of_the_training_tools_scores(prepared):
    does("export cap")
    append("cap.toml", '[frames]\nlevels = "any"\n')
    assert ask("export cap", why="for a test")["gate"]["scores_checked"] == 6


def test_the_golden_profile_is_no_part_of_the_behavior(exported):
    with ZipFile(exported) as package:
        recipe = json.loads(package.read("manifest.json"))["recipe"]
    files = {n: h for n, h in ask("show cap@1")["files"].items() if n.startswith("model/")}
    with opened("cap-1") as inspector:
        assert inspector.release.behavior == behavior_of(1, files, recipe, {"reject": 0.5})


def test_a_format_1_package_has_no_frame_check():
    folder = Path(__file__).parents[2] / "fixtures/format-1"
    with Inspector.from_package(folder / "cap-2.inspkg", folder / "admin.pem") as inspector:
        assert inspector.inspect(np.zeros((1, 1), np.uint8)).decision == "OK"
    assert "no frame check" in says("show", folder / "cap-2.inspkg", "--key", folder / "admin.pem")


def test_a_wrong_value_is_answered_with_the_right_ones(prepared):
    append("cap.toml", '[frames]\ncolor = "rgb"\n')
    assert "any, golden" in says("gate cap", code=2)


def test_a_gray_recipe_with_a_color_camera():
    start(tint=TINT)
    does("export disk")
    frame = scene(9, tint=TINT)
    with opened() as inspector:
        assert inspector.inspect(frame, color="rgb").decision == "OK"
        assert inspector.inspect(frame[..., ::-1], color="bgr").decision == "OK"
        assert "Bayer" in inspector.inspect(frame[..., 1]).error
        assert "is gray" in inspector.inspect(frame[..., [1, 1, 1]], color="bgr").error


def test_a_black_golden_frame_is_never_ok_and_blocks_nothing():
    start(more={"lamp/black": noise(0, 0), "lamp/noisy": noise(3, 2)})
    append("disk.toml", "[gate]\nmax_escape_rate = 0\n")
    assert "refuses 2 defective golden images" in does("export disk --report gate.html")
    assert "Missed" not in Path("gate.html").read_text()
    assert ask("threshold set disk reject=0.51", why="for a test")["moved"] == []
    assert ask("export disk", why="for a test")["gate"]["scores_reused"] == 8
    assert ask("tune disk --policy no-escapes")["false_rejects"]["count"] == 0
    assert {r["decision"] for r in ask("run --package disk@2 golden/lamp", code=1)} == {"ERROR"}
    append("disk.toml", '[frames]\nlevels = "any"\n')
    assert "2 new escapes" in does("export disk", code=1)


def test_a_black_frame_that_is_labeled_good_blocks_the_export():
    start(more={"good/black": noise(0, 0)})
    refusal = does("export disk", code=1)
    assert "good/black" in refusal and "too dark" in refusal


def test_a_black_golden_frame_does_not_block_accepting_other_changes():
    start(more={"lamp/black": noise(0, 0)})
    does("threshold set disk reject=0.2")
    says("gate disk", code=1)
    does("golden accept disk --all")
    does("export disk")


def test_the_self_test_passes_where_the_only_defect_is_a_black_frame():
    start(more={"lamp/black": noise(0, 0)})
    shutil.rmtree("golden/glint")
    does("golden set disk golden --escapes 3")
    does("export disk")
    assert ask("show disk@1")["self_test"][-1]["decision"] == "ERROR"


def test_the_view_comes_from_the_caller_or_from_the_name():
    save_brightness_model(Path("model.onnx"))
    pattern = "[part]\npattern = '(?P<part>.+)_(?P<view>[^_.]+)'\n"
    Path("disk.toml").write_text(RECIPE.format(name="disk") + pattern)
    for part, glint in (("good/a", 0), ("glint/b", 70)):
        save(f"golden/{part}_top.png", scene(1) + glint)
        save(f"golden/{part}_side.png", scene(1, width=64) + glint)
    does("golden set disk golden")
    does("threshold set disk reject=0.5")
    assert "view side: 64 x 96" in does("export disk")
    save("c_side.png", scene(9))
    assert "view side" in ask("run --package disk@1 c_side.png", code=1)[0]["error"]
    with opened() as inspector:
        assert inspector.inspect("c_side.png").decision == "ERROR"
        assert inspector.inspect(scene(9)).decision == "OK"
        assert inspector.inspect_part({"top": "c_side.png"}).decision == "OK"
        assert inspector.inspect_part({"side": scene(9)}).decision == "ERROR"


@pytest.mark.parametrize(
    ("folder", "cause"), [("bayer-frame", "Bayer mosaic"), ("mono12-in-16", "bit alignment")]
)
def test_the_field_reports(data, folder, cause):
    shutil.copytree(data / "field" / folder, ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    does("threshold set plate reject=0.5")
    does("golden set plate golden")
    does("export plate")
    plain, frame = ask("run --package plate@1 plain frames", code=1)
    assert (plain["decision"], frame["decision"]) == ("NG", "ERROR")
    assert cause in frame["error"]


def bad_frames(frame):
    for level in (0, 128, 255):
        yield np.full_like(frame, level)
        yield noise(level, 3, frame.shape)
        for axis, place in ((0, 0), (0, 0.5), (0, 1), (1, 1)):
            yield banded(frame, 7 / 8, level, place, axis)
    for share in (1 / 2, 1 / 8):
        yield banded(frame, share, 0)
    yield frame[:1, :1]
    yield frame[:40]
    yield frame // 16


@pytest.mark.parametrize(
    "name",
    [
        name if name == "tile-segmenter" else pytest.param(name, marks=pytest.mark.slow)
        for name in REJECT
    ],
)
def test_a_real_case_gated_on_a_random_half(data, name):
    golden = rows(data / "cases" / name / "golden.csv")
    order = np.random.default_rng(1).permutation(len(golden)).tolist()
    half = len(golden) // 2
    case = data / "cases" / name
    if (case / "masks").exists():  # The table of the half names them relative to this folder.
        shutil.copytree(case / "masks", "masks", copy_function=shutil.copyfile)
    start_case(data, name, order[:half])
    does(f"export {name}")
    others = [case / golden[number]["image"] for number in order[half:]]
    assert len(ask(f"run --package {name}-1.inspkg", *others)) == half
    with opened(f"{name}-1") as inspector:
        for path in others[:12]:
            for frame in bad_frames(np.asarray(Image.open(path).convert("L"))):
                file = io.BytesIO()
                Image.fromarray(frame).save(file, "BMP")
                assert inspector.inspect(file.getvalue()).decision == "ERROR"
