"""Reading a recipe file, explaining its mistakes, and drafting one from a model."""

import tomllib
from pathlib import Path

import numpy as np
import onnx
import pytest

from inspkg import BadInput
from inspkg.cli import hints
from inspkg_packager.recipe.errors import ThresholdInRecipe
from inspkg_packager.recipe.file import read_recipe
from plant import RECIPE, ask, edit, failure, make_model, prepare, says

CLEAN = RECIPE.format(name="cap")
NORMALIZE = '{ op = "normalize", mean = [0.5], std = [0.5] }'


def read(content):
    Path("cap.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_recipe(Path("cap.toml"))


def test_a_recipe_from_notepad_reads_as_the_clean_one():
    assert read(CLEAN.replace("\n", "\r\n").encode("utf-8-sig")) == read(CLEAN)
    assert read(CLEAN.replace('"model.onnx"', r"'v2\new.onnx'")).model_path == Path("v2/new.onnx")


BROKEN = {
    "UTF-16": (CLEAN.encode("utf-16"), "Save it again as UTF-8"),
    "curly quotes": (CLEAN.replace('"cap"', "\u201ccap\u201d"), "curly quotes"),
    "backslash": (CLEAN.replace("model.onnx", r"C:\models\a.onnx"), "forward slashes"),
    "valid escape": (CLEAN.replace("model.onnx", r"v2\new.onnx"), "forward slashes"),
    "unknown key": (CLEAN.replace("bits", "bitz"), "unknown key `bitz` at image"),
    "upper case": (CLEAN.replace("gray", "GRAY"), "Did you mean gray"),
    "no method": (CLEAN.replace(', method = "pillow-bilinear"', ""), "`method` is missing"),
    "no library": (CLEAN.replace("pillow-bilinear", "pilow-bilinear"), "mean pillow-bilinear"),
    "unknown step": (CLEAN.replace('"scale"', '"blur"'), "'blur' is not a known value"),
    "two sizes": (CLEAN.replace("width = 8", "shorter = 8"), "either `width` and `height`"),
    "zero": (CLEAN.replace("255", "0"), r"steps\[1\].divide"),
    "NaN": (CLEAN.replace("255", "nan"), r"steps\[1\].divide"),
    "order": (CLEAN.replace("steps = [", f"steps = [{NORMALIZE},"), "must follow `scale`"),
    "channels": (CLEAN.replace("255 },", f"255 }}, {NORMALIZE}").replace("gray", "rgb"), "needs 3"),
    "name": (CLEAN.replace('"cap"', '"../cap"'), "cannot be the name"),
    "pattern": (f"{CLEAN}[part]\npattern = '(.*)'", "must capture part and view"),
}


@pytest.mark.parametrize(("content", "message"), BROKEN.values(), ids=BROKEN)
def test_a_broken_recipe_names_the_cause(content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


def test_a_threshold_in_a_recipe_leads_to_the_command_that_sets_it():
    with pytest.raises(ThresholdInRecipe) as caught:
        read(f"reject = 0.5\n{CLEAN}")
    assert "inspkg threshold set" in hints.next_step(caught.value)


def test_a_draft_leaves_what_it_cannot_know_and_works_once_filled_in(registry):
    prepare()
    Path("cap.toml").unlink()
    blanks = ask("new cap --model model.onnx")["fill_in"]
    assert {"image.bits", "input.steps[0].method", "output.task"} <= set(blanks)
    assert failure("gate cap", code=2) == "RecipeIsDraft"
    assert "already exists" in says("new cap --model model.onnx", code=2)
    for key, value in {
        "bits": 8,
        "method": '"pillow-box"',
        "divide": 255,
        "task": '"anomaly"',
    }.items():
        edit("cap.toml", f'{key} = "FILL IN"', f"{key} = {value}")
    lines = Path("cap.toml").read_text().splitlines()
    Path("cap.toml").write_text("\n".join(line for line in lines if "FILL IN" not in line))
    assert ask("gate cap")["passed"]


@pytest.mark.parametrize(
    ("metadata", "shape", "expected"),
    [
        ({"task": "detect"}, [1, 6, 9], {"format": "yolov8"}),
        ({"task": "detect", "end2end": "True"}, [1, 9, 6], {"format": "boxes"}),
        ({"task": "detect", "args": "{'nms': True}"}, [1, 9, 6], {"format": "boxes"}),
        ({"task": "obb", "end2end": "True"}, [1, 9, 7], {"format": "yolo-obb", "suppressed": True}),
        ({"task": "classify"}, [1, 2], {"values": "probabilities", "good": "FILL IN"}),
    ],
)
def test_drafts_follow_ultralytics_metadata(metadata, shape, expected):
    graph = f"(float[1, 3, h, w] images) => (float{shape} output0) {{ output0 = Identity(v) }}"
    model = make_model(graph, v=np.zeros(shape, np.float32))
    names = "{1: 'b \"quoted\"', 0: '찍힘'}"
    onnx.helper.set_model_props(
        model, {"author": "Ultralytics", "imgsz": "[320, 640]", "names": names, **metadata}
    )
    onnx.save(model, "best.onnx")
    says("new board --model best.onnx")
    draft = tomllib.loads(Path("board.toml").read_text(encoding="utf-8"))
    assert {**expected, "classes": ["찍힘", 'b "quoted"']}.items() <= draft["output"].items()
    assert {"width": 640, "height": 320}.items() <= draft["input"]["steps"][0].items()
