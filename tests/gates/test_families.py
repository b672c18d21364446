"""Each task and input type, through real onnxruntime sessions."""

from pathlib import Path

import cv2
import msgspec
import numpy as np
import onnx
import pytest
from onnxruntime import quantization

from drawn import judged, save_ignore_mask
from inspkg import BadInput
from inspkg_gates.engine.pipeline import Pipeline
from inspkg_gates.errors import ModelDoesNotFit, NoResult
from inspkg_gates.findings.ignore_mask import IgnoreMask
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.file import recipe_text
from inspkg_packager.recipe.schema import Recipe
from plant import SITE, ask, does, edit, fails_with, make_model, prepare, says

SCALE = {"op": "scale", "divide": 255}
IMAGE = np.zeros((50, 100, 1), np.uint8)
BOXED = [
    {"op": "letterbox", "width": 50, "height": 50, "method": "opencv-linear", "fill": 0},
    SCALE,
]
HALF = Rule({"reject": 0.5})


def sigmoid(logit):
    return 1 / (1 + np.exp(-logit))


def load(model, output, steps=(SCALE,), layout="nchw", color="gray"):
    onnx.save(model, "model.onnx")
    tables = {
        "name": "x",
        "model": "model.onnx",
        "image": {"color": color},
        "input": {"name": "image", "layout": layout, "steps": steps},
        "output": {"name": "out", **output},
    }
    return Pipeline.load(Path(), msgspec.convert(tables, Recipe))


def reading(values, /, steps=(SCALE,), layout="nchw", rule=HALF, **output):
    """What the pipeline makes of a model that always answers `values`."""
    values = np.array(values, np.float32)
    graph = f"(float[n, a, b, c] image) => (float{list(values.shape)} out) {{ out = Identity(v) }}"
    return load(make_model(graph, v=values), output, steps, layout).read(IMAGE, rule)


def corners(box):
    return (box.defect, box.x1, box.y1, box.x2, box.y2)


def test_an_anomaly_map_gives_its_maximum_and_where_it_is():
    found = reading([[[[0, 0, 0, 0], [0, 0, 7, 0]]]], task="anomaly")
    assert (found.score.value, found.peak) == (7, (62.5, 37.5))


@pytest.mark.parametrize(
    ("values", "kind", "classes", "good", "score"),
    [
        ([[0.6, 0.3, 0.1]], "probabilities", ["ok", "dust", "crack"], ["ok", "dust"], 0.1),
        ([[1000, 1001]], "logits", ["ok", "ng"], ["ok"], sigmoid(1)),
        ([[2]], "logits", ["ng"], [], sigmoid(2)),
        ([[2]], "logits", ["ok"], ["ok"], sigmoid(-2)),
        ([0.25], "probabilities", ["ok"], ["ok"], 0.75),
    ],
)
def test_classification(values, kind, classes, good, score):
    found = reading(values, task="classification", values=kind, classes=classes, good=good)
    assert found.score.value == pytest.approx(score)


@pytest.mark.parametrize(
    ("layout", "output"),
    [
        ("yolov8", [[[20, 21, 20], [25, 25, 25], [10] * 3, [10] * 3, [0.8, 0.7, 0], [0, 0, 0.6]]]),
        (
            "yolov5",
            [
                [
                    [20, 25, 10, 10, 0.8, 1, 0],
                    [21, 25, 10, 10, 1, 0.7, 0],
                    [20, 25, 10, 10, 0.75, 0, 0.8],
                ]
            ],
        ),
        ("boxes", [[[15, 20, 25, 30, 0.6, 1], [15, 20, 25, 30, 0.8, 0], [0, 0, 0, 0, 0, -1]]]),
    ],
)
def test_detection_layouts_give_the_same_boxes_in_original_pixels(layout, output):
    found = reading(output, BOXED, task="detection", format=layout, classes=["a", "b"])
    assert found.score.classes == pytest.approx({"a": 0.8, "b": 0.6})
    assert [corners(box) for box in found.findings] == [(c, 30, 16, 50, 36) for c in "ab"]


def test_no_box_scores_zero():
    found = reading(np.zeros((1, 0, 6)), task="detection", format="boxes", classes=["a"])
    assert (found.score.value, found.findings) == (0, ())


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_a_multi_class_mask(layout):
    mask = np.zeros((1, 3, 5, 10))
    mask[0, 1, 1, 2:4], mask[0, 2, 4, 9] = (0.9, 0.6), 0.7
    mask[0, 0] = 1 - mask.sum(axis=1)
    spec = {"values": "probabilities", "classes": ["none", "crack", "dent"], "good": ["none"]}
    output = mask if layout == "nchw" else mask.transpose(0, 2, 3, 1)
    found = reading(output, layout=layout, task="segmentation", min_pixels=2, **spec)
    assert (found.score.value, found.score.classes) == (
        pytest.approx(0.7),
        pytest.approx({"crack": 0.6, "dent": 0}),
    )
    crack, dent = ("crack", 20, 10, 40, 20), ("dent", 90, 40, 100, 50)
    assert [*map(corners, found.findings)] == [crack, dent]
    for package_format in (1, 2):
        laxer = Rule(
            {"reject": 0.5, "reject.dent": 0.8}, ("crack", "dent"), True, True, package_format
        )
        found = reading(output, layout=layout, rule=laxer, task="segmentation", **spec)
        assert [*map(corners, found.findings)] == [crack]


def test_a_mask_with_no_background_class_takes_each_channel_alone():
    spec = {"values": "logits", "classes": ["a", "b"], "good": []}
    found = reading([[[[-3.0]], [[1.0]]]], task="segmentation", **spec)
    assert found.score.classes == pytest.approx({"a": sigmoid(-3), "b": sigmoid(1)})


TWO = {"task": "classification", "values": "probabilities", "classes": ["a", "b"], "good": ["a"]}
YOLO = {"task": "detection", "classes": ["a", "b"]}


@pytest.mark.parametrize(
    ("values", "output", "message"),
    [
        ([[3, -1]], TWO, "are not probabilities"),
        ([[0.9, 0.9]], TWO, "do not add up"),
        ([[0.2, 0.3, 0.5]], TWO, "has 3 values"),
        ([[0.1, 0.9]], {"task": "anomaly"}, "neither one score nor one map"),
        ([[[[0, np.nan], [0, 0]]]], {"task": "anomaly"}, "NaN"),
        (np.zeros((1, 9, 7)), {**YOLO, "format": "yolov8"}, "means 1 x 6 x any"),
        (np.zeros((1, 6, 9)), {**YOLO, "format": "yolov5"}, "means 1 x any x 7"),
        ([[[0, 0, 1, 1, 0.9, 2]]], {**YOLO, "format": "boxes"}, "does not name"),
        (np.zeros((1, 2, 4, 4)), {"task": "segmentation", "values": "logits"}, "means 1 x 1 x"),
    ],
)
def test_an_output_that_is_not_what_the_recipe_says_is_an_error(values, output, message):
    with pytest.raises(NoResult, match=message):
        reading(values, **output)


def test_a_built_in_verdict_is_not_a_score():
    graph = "(float[1, 1, h, w] image) => (bool[1, 1, h, w] out) { out = Greater(image, image) }"
    with pytest.raises(ModelDoesNotFit, match="not a score"):
        load(make_model(graph), {"task": "anomaly"})


@pytest.mark.parametrize("color", ["rgb", "bgr"])
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("kind", ["float", "float16", "uint8"])
def test_input_types_and_layouts(kind, layout, color):
    shape, axis = ("n, 3, h, w", 1) if layout == "nchw" else ("1, 2, 5, 3", 3)
    graph = f"""({kind}[{shape}] image) => (float out) {{
        floats = Cast<to = 1>(image)
        first = Gather<axis = {axis}>(floats, zero)
        out = ReduceMean<keepdims = 0>(first)
    }}"""
    steps = [] if kind == "uint8" else [{"op": "scale", "divide": 1}]
    pipeline = load(make_model(graph, zero=0), {"task": "anomaly"}, steps, layout, color)
    blue_green_red = np.full((2, 5, 3), (10, 20, 30), np.uint8)
    file = cv2.imencode(".png", blue_green_red)[1].tobytes()
    assert pipeline.score(file).value == (30 if color == "rgb" else 10)


CLASSIFY = """task = "classification"
values = "logits"
classes = ["good", "dark", "bright"]
good = ["good"]"""


def save_classifier(last):
    graph = f"""(float[1, 1, 8, 8] image) => (float[1, 3] score) {{
        flat = Flatten(image)
        logits = Gemm(flat, weights, bias)
        score = {last}(logits)
    }}"""
    weights = np.tile(np.float32([0, -20, 20]) / 64, (64, 1))
    onnx.save(make_model(graph, weights=weights, bias=np.float32([0, -1, -10])), "model.onnx")
    edit("cap.toml", 'task = "anomaly"', CLASSIFY)


def test_softmax_is_never_applied_twice(prepared):
    save_classifier("Softmax")
    assert "applied twice" in says("gate cap", code=2)


def test_a_class_can_have_its_own_threshold(prepared):
    save_classifier("Identity")
    does("export cap")
    moved = ask("threshold set cap reject.dark=0.1", why="dark parts matter more")["moved"]
    assert [m["image"] for m in moved] == ["images/g10.png"]
    assert "out of range" in fails_with(
        "ThresholdOutOfRange", "threshold set cap reject=50", why="for a test", code=2
    )
    says("gate cap", code=1)
    does("golden accept cap --all")
    does("export cap")
    assert [r["decision"] for r in ask("run --package cap@2 images/g10.png images/g110.png")] == [
        "NG",
        "OK",
    ]


def test_a_threshold_under_min_confidence_is_refused(prepared):
    edit("cap.toml", 'task = "anomaly"', 'task = "detection"\nformat = "boxes"\nclasses = ["a"]')
    assert "min_confidence" in fails_with(
        "ThresholdOutOfRange", "threshold set cap reject.a=0.01", why="for a test", code=2
    )


def test_a_quantized_model_ships_with_the_option_that_keeps_it_right(registry):
    graph = """(float[1, 1, 8, 8] image) => (float[1, 1] score) {
        flat = Flatten(image)
        score = MatMul(flat, weights)
    }"""
    onnx.save(make_model(graph, weights=np.full((64, 1), 1 / 64, np.float32)), "float.onnx")
    # Bright pixels times full-scale weights are what overflows on AVX2.
    quantization.quantize_dynamic(
        "float.onnx", "model.onnx", weight_type=quantization.QuantType.QInt8
    )
    prepare()
    does("export cap")
    assert ask("show cap@1")["runtime"]["session_options"] == {"session.x64quantprecision": "1"}
    does(f"site add {SITE} --dir station")
    does(f"apply cap@1 --site {SITE}")
    score = ask("run --station station images/d240.png")[0]["score"]
    assert score == pytest.approx(240 / 255, abs=0.005)


def pipeline_of(outputs, steps=(SCALE,), **spec):
    """A model with several constant outputs."""
    arrays = {f"{name}_value": np.float32(values) for name, values in outputs.items()}
    declared = ", ".join(f"float{list(np.shape(v))} {name}" for name, v in outputs.items())
    body = " ".join(f"{name} = Identity({name}_value)" for name in outputs)
    model = make_model(f"(float[n, a, b, c] image) => ({declared}) {{ {body} }}", **arrays)
    return load(model, {**YOLO, **spec}, steps)


def read_outputs_of(outputs, steps=(SCALE,), **spec):
    pipeline = pipeline_of(outputs, steps, **spec)
    return pipeline.read(IMAGE, Rule.of(pipeline.recipe, HALF.thresholds))


LISTS = {"format": "lists", "boxes": "boxes", "labels": "labels", "first_label": 1}


@pytest.mark.parametrize(
    ("box", "keys"),
    [
        ([20, 10, 60, 40], {}),
        ([0.2, 0.2, 0.8, 0.6], {"box_order": "yxyx", "box_units": "fractions"}),
        ([0.4, 0.5, 0.4, 0.6], {"box_order": "cxcywh", "box_units": "fractions"}),
    ],
)
@pytest.mark.parametrize("batch", [list, lambda rows: [rows]], ids=["no batch", "batch"])
def test_separate_lists_in_each_order_and_unit(box, keys, batch):
    outputs = {"out": batch([0.9]), "boxes": batch([box]), "labels": batch([2])}
    (found,) = read_outputs_of(outputs, **LISTS, **keys).findings
    assert (found.defect, found.bounds) == ("b", pytest.approx((20, 10, 60, 40), abs=1e-4))


@pytest.mark.parametrize(
    ("changed", "keys", "message"),
    [
        ({"boxes": [[60, 10, 20, 40]]}, {}, "inside out"),
        ({"boxes": [[0.2, 0.2, 0.8, 0.6]]}, {}, "seem to be fractions"),
        ({}, {"box_units": "fractions"}, "not fractions"),
        ({"labels": [0]}, {}, "class number 0"),
        ({"labels": [1, 1]}, {}, "means 1"),
        ({"masks": np.ones((1, 1, 28, 28))}, {"masks": "masks"}, "masks of the whole image"),
    ],
)
def test_impossible_lists_are_an_error(changed, keys, message):
    outputs = {"out": [0.9], "boxes": [[20, 10, 60, 40]], "labels": [1]} | changed
    with pytest.raises(NoResult, match=message):
        read_outputs_of(outputs, **LISTS, **keys)


def test_a_format_1_package_keeps_its_decision_for_a_box_that_is_inside_out():
    rule = Rule({"reject": 0.5}, package_format=1)
    found = reading([[60, 10, 20, 40, 0.9, 0]], rule=rule, **YOLO, format="boxes")
    assert rule.decide(found.score) == "NG"


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"format": "lists"}, "needs these keys"), ({"format": "boxes", "first_label": 1}, "not use")],
)
def test_a_key_is_never_missing_or_passed_over(keys, message):
    with pytest.raises(BadInput, match=message):
        read_outputs_of({"out": np.zeros((1, 6))}, **keys)


def test_a_detr_with_sigmoids_has_no_logit_for_no_object():
    outputs = {"out": [[[2, 1], [-9, -9]]], "boxes": [[[0.4, 0.5, 0.4, 0.6]] * 2]}
    found = pipeline_of(outputs, format="detr", boxes="boxes", multi_label=True).read(IMAGE)
    assert {f.defect: f.confidence for f in found.findings} == {"a": sigmoid(2), "b": sigmoid(1)}


def test_a_box_counts_for_its_second_class_too_but_never_as_present():
    pipeline = pipeline_of(
        {"out": np.reshape([50, 25, 60, 4, 0.8, 0.85], (1, 6, 1))}, format="yolov8"
    )
    assert judged(pipeline, IMAGE, max_count__b=3, max_count__a=0) == ("NG", "max_count.a")
    assert judged(pipeline, IMAGE, max_count__b=3, max_count__a=1) == ("OK", None)
    assert judged(pipeline, IMAGE, max_count__b=3, min_count__a=1) == ("NG", "min_count.a")


@pytest.mark.parametrize("thresholds", [{}, {"reject.b": 0.9}, {"max_length_mm.a": 3}])
def test_a_confident_box_with_an_empty_mask_never_passes(thresholds):
    outputs = {
        "out": np.reshape([50, 25, 60, 1, 0.95, 0, -1], (1, 7, 1)),
        "masks": np.ones((1, 1, 5, 10)),
    }
    pipeline = pipeline_of(outputs, format="yolo-seg", masks="masks")
    rule = Rule({"reject": 0.5, **thresholds}, ("a", "b"), mm_per_pixel=0.1)
    found = pipeline.read(IMAGE, rule)
    assert (found.score.value, rule.decide(found.score)) == (0, "NG")  # 0 is the tool's score.
    assert (rule.cause(found.score, "NG").defect, len(found.findings)) == ("a", 1)


def test_a_box_with_an_empty_mask_takes_no_other_score_away():
    rows = [[50, 25, 20, 20, 0, 0.9, 1], [51, 25, 20, 20, 0.6, 0.7, 1], [9, 9, 9, 9, 0, 0.06, -1]]
    outputs = {"out": np.transpose(rows)[None], "masks": np.ones((1, 1, 5, 10))}
    pipeline = pipeline_of(outputs, format="yolo-seg", masks="masks")
    assert judged(pipeline, IMAGE, reject__b=0.95) == ("NG", "reject")


def test_a_models_own_list_that_is_full_of_strong_boxes_never_passes():
    rows = [[4 * n, 5, 4 * n + 2, 7, 0.9, 0] for n in range(20)]
    for last, expected in ((0.9, ("NG", "full_list")), (0.4, ("OK", None))):
        rows[-1][4] = last
        pipeline = pipeline_of({"out": [rows]}, format="boxes")
        assert judged(pipeline, IMAGE, max_count__a=25) == expected


@pytest.mark.parametrize(
    ("chances", "in_doubt"), [([0.05, 0.48, 0.47], True), ([0.05, 0.9, 0.05], False)]
)
def test_a_patch_with_no_clear_class_is_in_doubt(chances, in_doubt):
    found = reading(
        np.reshape(chances, (1, 3, 1, 1)), rule=None, **{**THREE, "task": "segmentation"}
    )
    assert (found.findings[0].defect, found.findings[0].may_repeat) == ("b", in_doubt)


def test_the_suppressed_duplicates_of_an_ignored_box_stay_away():
    rows = [[30, 25, 20, 20, 0.9, 0], [31, 25, 20, 20, 0.8, 0]]
    plain = pipeline_of({"out": np.transpose(rows)[None]}, format="yolov8")
    save_ignore_mask(20, 15, 20, 20, size=(100, 50))
    masked = Pipeline(plain.session, plain.recipe, IgnoreMask.read(Path("ignore.png")))
    assert judged(masked, IMAGE) == ("OK", None)


def test_doubt_between_two_classes_does_not_break_a_scratch_into_pieces():
    mask = np.tile(np.reshape([0.05, 0.9, 0.05], (1, 3, 1, 1)), 100)
    mask[0, :, 0, 10::10] = [[0.05], [0.47], [0.48]]
    found = reading(mask, rule=None, **{**THREE, "task": "segmentation"})
    assert [f.bounds for f in found.findings if f.defect == "b"] == [(0, 0, 100, 50)]


def test_a_rotated_box_keeps_its_direction_in_the_frame_after_a_stretch():
    stretch = {"op": "resize", "width": 50, "height": 50, "method": "opencv-linear"}
    row = [25, 25, 20 * 2**0.5, 1, 0.9, 0, np.pi / 4]
    keys = {"format": "yolo-obb", "suppressed": True}
    (found,) = read_outputs_of({"out": [[row]]}, (stretch, SCALE), **keys).findings
    assert (found.length, found.angle) == pytest.approx(
        (np.hypot(40, 20), np.arctan(0.5)), abs=1e-3
    )


THREE = {**TWO, "classes": ["a", "b", "c"]}


@pytest.mark.parametrize(
    ("chances", "decision"), [([0.4, 0.3, 0.3], "OK"), ([0.4, 0.41, 0.19], "NG"), ([0, 0, 1], "NG")]
)
def test_top_class_decides_by_the_likeliest_class(chances, decision):
    assert HALF.decide(reading([chances], **THREE, top_class=True).score) == decision


def test_the_gate_names_top_class_and_then_still_checks_the_tools_scores(registry):
    graph = "(float[1, 1, 1, 3] image) => (float[1, 3] out) { out = Flatten(image) }"
    recipe = load(make_model(graph), THREE, [{"op": "scale", "divide": 100}]).recipe
    Path("x.toml").write_bytes(recipe_text(recipe))
    for name, pixels in (("good", [40, 30, 30]), ("bad", [10, 80, 10])):
        cv2.imwrite(f"{name}.png", np.uint8([pixels]))
    table = "image,label,decision,score\ngood.png,good,OK,0.6\nbad.png,defective,NG,0.9\n"
    Path("golden.csv").write_text(table)
    does("golden set x golden.csv")
    does("threshold set x reject=0.5")
    assert "top_class = true" in ask("gate x", code=1)["likely_cause"]
    edit("x.toml", 'name = "out"', 'name = "out"\ntop_class = true')
    assert ask("gate x")["scores_checked"] == 2
