"""Real models and factory images, against what their training tools gave."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path
from zipfile import ZipFile

import pytest
from msgspec.structs import replace
from PIL import Image

from inspkg import Inspector
from inspkg_packager.recipe.file import read_recipe
from plant import REJECT, SITE, active, ask, does, edit, rows, says, start_case

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("registry")]


@pytest.mark.parametrize("name", REJECT)
def test_the_whole_path(data, name):
    case, golden = start_case(data, name)
    does(f"export {name}")
    with Inspector.from_package(f"{name}-1.inspkg", "key.pem") as inspector:
        assert [
            inspector.inspect(case / row["image"]).score for row in golden[::40]
        ] == pytest.approx([float(row["score"]) for row in golden[::40]], abs=1e-4)
    with ZipFile(f"{name}-1.inspkg") as package:
        outcomes = json.loads(package.read("evidence.json"))["outcomes"]
    assert [o["decision"] for o in outcomes] == [row["decision"] for row in golden]
    expected = [float(row["score"]) for row in golden]
    assert [o["score"]["value"] for o in outcomes] == pytest.approx(expected, abs=1e-4)
    if name == "pcb-detector":
        images = (case / row["image"] for row in golden)
        check_boxes(case, golden, ask(f"run --package {name}-1.inspkg", *images))
    if name == "tile-anomaly":
        parts, images = ask(f"show {name}@1")["gate"]["figures"]
        assert [(f["escapes"]["count"], f["escapes"]["of"]) for f in (parts, images)] == [
            (2, 15),
            (18, 90),
        ]

    does(f"site add {SITE} --dir station")
    does(f"apply {name}@1 --site {SITE}")
    stricter = round(REJECT[name] - 0.05, 2)
    does(f"threshold set {name} reject={stricter}")
    moved = [r["image"] for r in golden if stricter <= float(r["score"]) < REJECT[name]]
    assert len(moved) == 12 or name != "tile-anomaly"
    refusal = does(f"export {name}", code=1)
    assert sorted(re.findall(r"^(\S+) +\w+ +OK +NG", refusal, re.MULTILINE)) == sorted(moved)
    does(f"golden accept {name} --all", why="stricter, as agreed")
    does(f"export {name}")
    does(f"apply {name}@2 --site {SITE}")
    does("rollback --station station")
    assert active() == {name: 1}
    kinds = [happening["kind"] for happening in ask(f"history {name}")]
    assert kinds[-6:] == ["export-refused", "golden-accept", "export", "order", "apply", "rollback"]
    assert ask("audit")["passed"]


@pytest.mark.parametrize("name", REJECT)
def test_the_evaluation_and_its_report(data, name, open_page):
    only = {"tile-anomaly": [*range(12), *range(222, 234)], "cell-classifier": range(0, 120, 5)}
    golden = start_case(data, name, only.get(name))[1]
    golden = [golden[number] for number in only.get(name, range(len(golden)))]
    found = ask(f"evaluate {name} --report report.html")
    wrong = Counter((row["label"], row["decision"]) for row in golden)
    escapes, false_rejects = wrong["defective", "OK"], wrong["good", "NG"]
    images = found.get("per_image", found)
    assert (images["escapes"]["count"], images["false_rejects"]["count"]) == (
        escapes,
        false_rejects,
    )
    assert open_page("report.html").locator(".pictures image").count() == escapes + false_rejects
    if name == "tile-anomaly":
        assert (found["unit"], found["reviews"]["of"]) == ("part", 4)
    if name == "pcb-detector":
        assert (found["localization"]["found"], found["localization"]["missed"]) == (223, 22)
    if name == "tile-segmenter":
        assert found["localization"]["center_error"]["median"] < 5


def test_reencoded_copies_of_golden_images_are_found_in_a_training_set(data):
    case, _ = start_case(data, "tile-anomaly")
    Path("train/good").mkdir(parents=True)
    copied = [row["image"] for row in rows(case / "golden.csv")[::20]]
    for number, name in enumerate(copied):
        image = Image.open(case / name).reduce(1 + number % 2)
        image.convert("RGB").save(f"train/good/{number:02}.jpg", quality=50)
    for stranger in sorted((data / "cases/cell-classifier/images").iterdir())[:20]:
        shutil.copyfile(stranger, f"train/good/{stranger.name}")
    does("dataset add tile-anomaly training train --role training")
    (shared,) = ask("dataset check tile-anomaly", code=1)
    assert [ours for ours, _ in shared["overlap"]["near_duplicates"]] == copied


def check_boxes(case, golden, results):
    expected = rows(case / "expected-boxes.csv")
    found = [
        (row["image"], box) for row, r in zip(golden, results, strict=True) for box in r["boxes"]
    ]
    assert len(found) == len(expected) == 894
    corners = ("x1", "y1", "x2", "y2")
    for (image, box), row in zip(found, expected, strict=True):
        assert (image, box["class"]) == (row["image"], row["class_name"])
        assert box["confidence"] == pytest.approx(float(row["confidence"]), abs=1e-4)
        assert [box[c] for c in corners] == pytest.approx([float(row[c]) for c in corners], abs=0.5)


def test_tile_anomaly_without_its_resize_is_refused(data):
    expected = (rows(data / f"cases/tile-anomaly/expected{s}.csv") for s in ("", "-as-exported"))
    flips = [a["pred_label"] != b["pred_label"] for a, b in zip(*expected, strict=True)]
    start_case(
        data, "tile-anomaly", only=[n for n, flip in enumerate(flips) if flip or n % 30 == 0]
    )
    edit("tile-anomaly.toml", '{ op = "resize"', "#")
    refusal = ask("export tile-anomaly", why="trial", code=1)
    assert len(refusal["changed"]) == 6
    assert 'method = "pillow-bilinear" } as the last step' in refusal["remedy"]["change"]
    does("golden accept tile-anomaly --all --escapes 2", code=1)
    assert not list(Path().glob("tile*.inspkg"))


def test_a_wrong_resize_method_is_diagnosed(data):
    start_case(data, "cell-classifier", only=range(0, 120, 6))
    edit("cell-classifier.toml", "pillow-bilinear", "opencv-linear")
    assert 'use method = "pillow-bilinear"' in says("gate cell-classifier", code=1)


def test_a_missing_center_crop_is_diagnosed(data):
    start_case(data, "cell-classifier", only=range(0, 120, 6))
    edit("cell-classifier.toml", "shorter = 256", "width = 224, height = 224")
    edit("cell-classifier.toml", '{ op = "center-crop"', "#")
    assert "shorter = 256, then center-crop to 224" in says("gate cell-classifier", code=1)


@pytest.mark.parametrize("name", ["tile-anomaly", "pcb-detector"])
def test_a_drafted_recipe_is_the_one_that_passes(data, name):
    case = data / "cases" / name
    assert ask(f"new {name} --model", case / "model.onnx")["complete"]
    drafted, proven = (read_recipe(folder / f"{name}.toml") for folder in (Path(), case))
    assert drafted.model_path.samefile(proven.model_path)
    assert replace(drafted.recipe, model="") == replace(proven.recipe, model="")


def test_min_pixels_is_recorded_like_a_threshold(data):
    start_case(data, "tile-segmenter")
    does("export tile-segmenter")
    edit("tile-segmenter.toml", 'values = "logits"', 'values = "logits"\nmin_pixels = 20')
    parts, images = ask("gate tile-segmenter", code=1)["figures"]
    assert (images["escapes"]["count"], images["false_rejects"]["count"]) == (22, 9)
    assert parts["reviews"]["of"] == 39
    does("golden accept tile-segmenter --all --escapes 7")
    does("export tile-segmenter")
    assert "min_pixels 1 -> 20" in says("threshold history")
