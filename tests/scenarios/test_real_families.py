"""Each family as its exporter writes it, against the training tool's own predictions."""

import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from inspkg_packager.recipe.file import read_recipe
from plant import SITE, ask, does, edit, fails_with, rows, says

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("registry")]

EXAMPLES = Path(__file__).parents[2] / "examples/recipes"
ULTRALYTICS = ("yolo-seg", "yolo-obb", "yolo-rect", "yolo-nms", "rtdetr")
REJECT = {
    **dict.fromkeys(ULTRALYTICS, 0.25),
    **dict.fromkeys(("detr", "dfine", "maskrcnn", "multilabel", "anomalib-crop"), 0.5),
    "pcb-panel": 0.9,
}
UPRIGHT = ("x1", "y1", "x2", "y2")


def start(data, name, *, drafted=False, boxes=True):
    case = data / "families" / name
    models = data / "cases/pcb-detector" if name == "pcb-panel" else case
    for path in models.glob("model.onnx*"):
        shutil.copyfile(path, path.name)
    if drafted:
        assert ask(f"new {name} --model model.onnx")["complete"]
    else:
        shutil.copyfile(EXAMPLES / f"{name}.toml", f"{name}.toml")
    table = case / "expected-boxes.csv"
    does(
        f"golden set {name}", case / "golden.csv", *["--boxes", table] * (boxes and table.exists())
    )
    does(f"threshold set {name} reject={REJECT[name]}")
    return case


def numbers(row, keys):
    return [float(row[key]) for key in keys]


@pytest.mark.parametrize("name", REJECT)
def test_a_family_gives_its_tools_results_at_a_station(data, name):
    case = start(data, name)
    exported = does(f"export {name}")
    does(f"site add {SITE} --dir station")
    does(f"apply {name}@1 --site {SITE}")
    golden = rows(case / "golden.csv")
    images = [row["image"] for row in golden]
    results = dict(
        zip(images, ask("run --station station", *map(case.joinpath, images)), strict=True)
    )
    assert [r["decision"] for r in results.values()] == [row["decision"] for row in golden]
    scores = [float(row["score"]) for row in golden]
    assert [r["score"] for r in results.values()] == pytest.approx(scores, abs=1e-4)
    if (case / "expected-boxes.csv").exists():
        check_boxes(case, results, least=REJECT[name] if name == "pcb-panel" else 0)
    if name == "anomalib-crop":
        assert "44 % of each image is not inspected" in exported
        check_peaks(case, results)
    if name == "multilabel":
        for row in rows(case / "expected.csv"):
            found = results[row["image"]]["class_scores"]
            expected = numbers(row, [f"prob_{defect}" for defect in found])
            assert list(found.values()) == pytest.approx(expected, abs=1e-4)


def check_boxes(case, results, least):
    expected = defaultdict(list)
    for row in rows(case / "expected-boxes.csv"):
        if float(row["confidence"]) >= least:
            expected[row["image"]].append(row)
    assert expected
    for image, result in results.items():
        waiting = [box for box in result["boxes"] if box["confidence"] >= least]
        for row in expected[image]:
            keys = UPRIGHT if "x1" in row else ("cx", "cy", "width", "height")
            (box,) = (
                box
                for box in waiting
                if box["class"] == row["class_name"]
                and box["confidence"] == pytest.approx(float(row["confidence"]), abs=1e-4)
                and numbers(box, keys) == pytest.approx(numbers(row, keys), abs=0.5)
            )
            waiting.remove(box)
            if "angle" in row:
                assert box["angle"] == pytest.approx(float(row["angle"]), abs=1e-4)
            if int(row.get("mask_pixels", 0)):
                pixels = box["area"] / mask_pixel_area(case, image)
                assert pixels == pytest.approx(int(row["mask_pixels"]), abs=1.01)
        assert waiting == []


def mask_pixel_area(case, image):
    """ultralytics counts the pixels of the model's input, and torchvision those of the image."""
    if case.name == "maskrcnn":
        return 1
    size = np.array(Image.open(case / image).size)
    return (size / (size * 160 / size.max()).round()).prod()


def check_peaks(case, results):
    unclipped = [row for row in rows(case / "expected-peaks.csv") if 0 < float(row["value"]) < 1]
    assert len(unclipped) > 10
    for row in unclipped:
        map_pixel = np.array(Image.open(case / row["image"]).size) / 128
        assert (
            abs(np.subtract(results[row["image"]]["peak"], numbers(row, "xy"))) < map_pixel
        ).all()


@pytest.mark.parametrize("name", [*ULTRALYTICS, "anomalib-crop"])
def test_a_draft_passes_its_gate_unedited(data, name):
    start(data, name, drafted=True)
    assert ask(f"gate {name}")["passed"]
    assert read_recipe(Path(f"{name}.toml")).recipe == read_recipe(EXAMPLES / f"{name}.toml").recipe


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("detr", ['format = "detr"', 'name = "logits"', 'boxes = "pred_boxes"']),
        ("dfine", ['format = "lists"', 'size_input = "orig_target_sizes"', 'labels = "labels"']),
        ("maskrcnn", ['format = "lists"', 'layout = "chw"', 'masks = "masks"', 'name = "scores"']),
        ("multilabel", ['name = "logits"', "width = 160, height = 160"]),
    ],
)
def test_other_drafts_have_what_the_graph_shows(data, name, lines):
    draft = ask(f"new {name} --model", data / "families" / name / "model.onnx")
    assert "output.classes" in draft["fill_in"]
    text = Path(f"{name}.toml").read_text()
    assert [line for line in lines if line not in text] == []


@pytest.mark.parametrize("head", ["FutureDecoder", None])
def test_an_unknown_head_is_never_a_complete_draft(data, head):
    model = onnx.load(data / "families/rtdetr/model.onnx")
    metadata = {entry.key: entry.value for entry in model.metadata_props} | {"head": head}
    onnx.helper.set_model_props(model, {key: value for key, value in metadata.items() if value})
    onnx.save(model, "model.onnx")
    assert not ask("new x --model model.onnx")["complete"]


def test_faster_rcnn_is_mask_rcnn_with_a_batch_axis_and_no_masks(data):
    case = data / "families/maskrcnn"
    model = onnx.load(case / "model.onnx")
    graph = model.graph
    for node in graph.node:
        node.input[:] = ["single" if name == "image" else name for name in node.input]
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([0]), "batch axis"))
    graph.node.insert(0, onnx.helper.make_node("Squeeze", ["image", "batch axis"], ["single"]))
    graph.input[0].type.tensor_type.shape.dim.insert(
        0, onnx.TensorShapeProto.Dimension(dim_value=1)
    )
    del graph.output[3]
    onnx.save(model, "model.onnx")
    shutil.copyfile(EXAMPLES / "fasterrcnn.toml", "fasterrcnn.toml")
    does("golden set fasterrcnn", case / "golden.csv", "--boxes", case / "expected-boxes.csv")
    does("threshold set fasterrcnn reject=0.5")
    assert ask("gate fasterrcnn")["boxes_checked"] == 18


@pytest.mark.parametrize(
    ("name", "right", "wrong", "remedy"),
    [
        ("yolo-rect", ", stride = 32", "", "add stride = 32"),
        ("rtdetr", 'format = "rtdetr"', 'format = "boxes"', 'format = "rtdetr"'),
        ("detr", '"torch-bilinear" }', '"opencv-linear" }', 'method = "torch-bilinear"'),
        ("dfine", '"width-height"', '"height-width"', 'size_order = "width-height"'),
        ("multilabel", "multi_label = true", 'good = ["pit"]', "multi_label = true"),
    ],
)
def test_a_usual_mistake_is_refused_and_named(data, name, right, wrong, remedy):
    start(data, name)
    edit(f"{name}.toml", right, wrong)
    assert remedy in ask(f"gate {name}", code=1)["remedy"]["change"]
    does(f"golden accept {name} --all", code=1)


def test_a_reference_made_at_the_default_confidence_is_named(data):
    case = start(data, "yolo-rect")
    lines = ["image,label,decision,score"]
    for row in rows(case / "golden.csv"):
        score = row["score"] if float(row["score"]) > 0.25 else 0
        lines.append(f"{case / row['image']},{row['label']},{row['decision']},{score}")
    Path("default.csv").write_text("\n".join(lines))
    does("golden set yolo-rect default.csv")
    assert "min_confidence = 0.25" in ask("gate yolo-rect", code=1)["remedy"]["change"]


def test_a_square_export_of_a_model_that_was_scored_with_less_padding_is_named(data):
    start(data, "yolo-rect")
    model = onnx.load("model.onnx")
    for dimension in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        dimension.dim_value = 160
    onnx.save(model, "model.onnx")
    edit("yolo-rect.toml", ", stride = 32", "")
    does("golden set yolo-rect", data / "families/yolo-rect/golden.csv")
    assert "dynamic=True" in says("gate yolo-rect", code=1)


@pytest.mark.parametrize(("name", "below"), [("yolo-nms", 0.1), ("maskrcnn", 0.02)])
def test_a_threshold_below_the_limit_in_the_graph_is_refused(data, name, below):
    start(data, name, boxes=False)
    line = f"threshold set {name} reject={below}"
    fails_with("ThresholdBelowModelLimit", line, why="stricter", code=2)
    edit(f"{name}.toml", "[image]", "[image]\nmm_per_pixel = 0.001")
    does(f"threshold set {name} max_length_mm.scratch={below}")  # This is no confidence.
