"""Files that cannot be used are named, and never skipped or misread."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from plant import append, ask, does, edit, inspkg, needs_symlinks, prepare, release, save_gray, says

pytestmark = pytest.mark.usefixtures("registry")

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9000\n"


def test_run_gives_error_for_any_file_that_may_be_a_part(caplog):
    prepare()
    release(0.5, apply=False)
    save_gray("frames/a.png", 60)
    for name in ("b.npy", "c.idb", "d", "Thumbs.db", "result.csv"):
        Path("frames", name).write_bytes(b"12345678")
    Path("frames/e.png").write_text(POINTER)
    result = inspkg("--json run --package cap@1 frames", code=1)
    rows = {Path(row["image"]).name: row for row in json.loads(result.stdout)}
    assert {name: row["decision"] for name, row in rows.items()} == {
        "a.png": "OK",
        **dict.fromkeys(("b.npy", "c.idb", "d", "e.png"), "ERROR"),
    }
    assert "Git LFS" in rows["e.png"]["error"]
    assert "result.csv" in caplog.text


@needs_symlinks
def test_run_gives_error_for_a_broken_link(exported):
    Path("frames").mkdir()
    Path("frames/a.png").symlink_to("missing.png")
    assert [row["decision"] for row in ask("run --package cap@1 frames", code=1)] == ["ERROR"]


@pytest.mark.parametrize("name", ["model.onnx", "model.onnx.data", "golden.csv"])
def test_a_git_lfs_pointer_is_named(name):
    prepare()
    Path(name).write_text(POINTER)
    command = "golden set cap golden.csv" if name == "golden.csv" else "export cap"
    assert f"{name} is only a Git LFS pointer" in does(command, code=2)


def test_a_short_weights_file_is_named():
    prepare()
    Path("model.onnx.data").write_bytes(bytes(100))
    assert "model.onnx.data is incomplete" in says("new lid --model model.onnx", code=2)


def test_a_recipe_can_ignore_an_alpha_channel_that_marks_a_region():
    prepare()
    pixels = np.full((12, 16, 2), 240, np.uint8)
    pixels[:, :8, 1] = 0
    Image.fromarray(pixels).save("region.png")
    release(0.5, apply=False)
    assert ask("run --package cap@1 region.png", code=1)[0]["decision"] == "ERROR"
    edit("cap.toml", "bits = 8", 'alpha = "ignore"')
    does("export cap --new-model")
    assert ask("run --package cap@2 region.png")[0]["score"] == pytest.approx(240 / 255)


def test_a_pattern_that_would_never_end_gives_error():
    prepare()
    for image in Path("images").iterdir():
        image.rename(f"images/{image.stem}-1.png")
    edit("golden.csv", ".png", "-1.png")
    append("cap.toml", "[part]\npattern = '^(?P<part>(a|aa|\\w+-?)+)-(?P<view>\\d+)\\.png$'\n")
    does("golden set cap golden.csv")
    release(0.5, apply=False)
    (row,) = ask("run --package cap@1", save_gray(f"{'a' * 80}-top.png", 60), code=1)
    assert row["decision"] == "ERROR"
    assert "[part] pattern" in row["error"]


DEEP = {
    "key": f"[metadata]\n{'a.' * 200_000}a = 1",
    "quoted key": "[metadata]\n" + '"a b" . ' * 3000 + "a = 1",
    "table": f"[metadata.{'a.' * 3000}a]",
    "lists": f"[metadata]\na = {'[' * 3000}{']' * 3000}",
    "both": f"[metadata.{'a.' * 20}a]\nb = {'[' * 20}{']' * 20}",
}


@pytest.mark.parametrize("text", DEEP.values(), ids=DEEP)
def test_a_recipe_with_too_many_levels_is_refused(text):
    prepare()
    append("cap.toml", text)
    assert "32 levels" in says("gate cap", code=2)
