"""A confidence limit that is built into a detector's graph."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

from inspkg import Workspace, evaluate
from inspkg_gates.errors import ThresholdBelowModelLimit
from inspkg_gates.models.confidence_limit import limit_in_graph
from inspkg_gates.models.graph import Graph
from plant import ask, does, edit, fails_with, make_model, rows, says

# `raw` has a row for each box: four corners, the confidence and the class.
COLUMNS = """
    zero = Constant<value_ints = [0]>()
    one = Constant<value_ints = [1]>()
    four = Constant<value_ints = [4]>()
    at2 = Constant<value_int = 2>()
    at4 = Constant<value_int = 4>()
    nothing = Constant<value_float = 0.0>()
    sizes = Constant<value_ints = [4, 1, 1]>()
    corners, column, classes = Split<axis = 1>(raw, sizes)
    score = Gather<axis = 1>(raw, at4)
    width = Gather<axis = 1>(raw, at2)
"""
KEEP = " out = Compress<axis = 0>(raw, keep)"
JOIN = " out = Concat<axis = 1>(corners, kept, classes)"
SUPPRESS = """
    axes = Constant<value_ints = [0, 1]>()
    b = Unsqueeze(corners, zero)
    s = Unsqueeze(score, axes)
    picked = NonMaxSuppression(b, s, four, {})
    index = Gather<axis = 1>(picked, at2)
    out = Gather(raw, index)
"""
BRANCHES = """out = If(flag) <
    then_branch = a() => (float[N, 6] r) { r = Identity(raw) },
    else_branch = b() => (float[N, 6] r) {
        keep = Greater(score, c)
        r = Compress<axis = 0>(raw, keep)
    }>"""
LOOP = """rows = Loop(at2, flag) <body = a(int64 i, bool go) => (bool on, float[N, 6] r) {
        on = Identity(go)
        keep = Greater(score, c)
        r = Compress<axis = 0>(raw, keep)
    }>
    out = Gather(rows, zero)"""

LIMITS = {
    "greater": "keep = Greater(score, c)" + KEEP,
    "or equal": "keep = GreaterOrEqual(score, c)" + KEEP,
    "mirrored": "keep = Less(c, score)" + KEEP,
    "negated": "drop = Less(score, c) keep = Not(drop)" + KEEP,
    "with sizes": "a = Greater(score, c) half = Constant<value_float = 0.5>() "
    "b = Greater(width, half) keep = And(a, b)" + KEEP,
    "zeroed": "drop = LessOrEqual(column, c) kept = Where(drop, nothing, column)" + JOIN,
    "masked": "keep = Greater(column, c) m = Cast<to = 1>(keep) kept = Mul(column, m)" + JOIN,
    "split": "k = Greater(column, c) keep = Squeeze(k, one)" + KEEP,
    "suppression": SUPPRESS.format("nothing, c"),
    "branch": BRANCHES,
    "loop": LOOP,
}
NO_LIMITS = {
    "width": "keep = Greater(width, c)" + KEEP,
    "area": "area = Mul(width, width) keep = Greater(area, c)" + KEEP,
    "class": "k = Greater(classes, c) keep = Squeeze(k, one)" + KEEP,
    "upper bound": "keep = Less(score, c)" + KEEP,
    "overlap": SUPPRESS.format("c"),
    "other output": "keep = Greater(score, c) rest = Compress<axis = 0>(raw, keep) "
    "out = Identity(raw)",
    "binarized": "b = Greater(column, c) m = Cast<to = 1>(b) "
    "out = Concat<axis = 1>(corners, column, m)",
    "clamped corners": "b = Greater(corners, c) m = Where(b, corners, nothing) "
    "out = Concat<axis = 1>(m, column, classes)",
}


def limit_in(path, output, is_box_list=True):
    return limit_in_graph(Graph(Path(path), shown_as=path), output, is_box_list=is_box_list)


def limit_with(body, constant):
    text = f"(float[N, 6] raw, bool flag) => (float[M, 6] out) {{ {COLUMNS} {body} }}"
    onnx.save(make_model(text, c=constant), "small.onnx")
    return limit_in("small.onnx", "out")


@pytest.mark.parametrize("name", LIMITS)
def test_each_way_to_drop_weak_boxes_is_read(name):
    assert limit_with(LIMITS[name], np.float32(0.3)) == 0.3


@pytest.mark.parametrize("name", NO_LIMITS)
def test_other_comparisons_are_no_limit(name):
    assert limit_with(NO_LIMITS[name], np.float32(0.3)) == 0


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("value", [0.05, 0.1, 0.25, 0.7])
def test_the_limit_is_the_number_that_the_exporter_was_given(kind, value):
    assert limit_with("d = Cast<to = 1>(c) keep = Greater(score, d)" + KEEP, kind(value)) == value


def test_a_limit_on_logits_is_given_as_a_confidence():
    body = "keep = Greater(score, c) rows = Compress<axis = 0>(raw, keep) out = Sigmoid(rows)"
    assert limit_with(body, np.float32(np.log(1 / 3))) == 0.25


def test_a_limit_inside_a_function_is_read():
    text = """<ir_version: 9, opset_import: ["": 17, "own": 1]>
    g (float[N] raw) => (float[M] out) { out = own.Drop<least = 0.4>(raw) }
    <domain: "own", opset_import: ["": 17]>
    Drop <least> (x) => (y) {
        c = Constant<value_float: float = @least>()
        keep = Greater(x, c)
        y = Compress(x, keep)
    }"""
    onnx.save(onnx.parser.parse_model(text), "small.onnx")
    assert limit_in("small.onnx", "out") == 0.4


def test_only_two_real_models_have_a_limit(data):
    found = {}
    for path in (*data.glob("families/*/model.onnx"), *data.glob("cases/*/model.onnx")):
        graph = Graph(path, shown_as=path)
        for output in graph.model.graph.output:
            for is_box_list in (True, False):
                if limit := limit_in_graph(graph, output.name, is_box_list=is_box_list):
                    found.setdefault((path.parent.name, output.name), []).append(limit)
    assert found == {("yolo-nms", "output0"): [0.25, 0.25], ("maskrcnn", "scores"): [0.05, 0.05]}


@pytest.fixture
def drafted(registry, data):
    """The inspection `tile` has a YOLO that was exported with nms=True."""
    shutil.copyfile(data / "families/yolo-nms/model.onnx", "model.onnx")
    says("new tile --model model.onnx")
    does("golden set tile", data / "families/yolo-nms/golden.csv")


def test_the_draft_has_the_limit_and_a_threshold_may_equal_it(drafted):
    assert "min_confidence = 0.25 " in Path("tile.toml").read_text()
    assert "nms=False" in fails_with(
        "ThresholdBelowModelLimit", "threshold set tile reject=0.1", why="for a test", code=2
    )
    does("threshold set tile reject=0.25")
    does("export tile")
    with pytest.raises(ThresholdBelowModelLimit):
        evaluate(Workspace.open(), "tile@1", thresholds={"reject": 0.1})


def test_a_lower_threshold_is_refused_whatever_min_confidence_says(drafted):
    edit("tile.toml", "min_confidence = 0.25", "min_confidence = 0.05")
    for low in ("reject=0.2499", "reject=0.5 review=0.1", "reject=0.5 reject.pit=0.1"):
        assert "below 0.25" in fails_with(
            "ThresholdBelowModelLimit", f"threshold set tile {low}", why="for a test", code=2
        )
    Path("model.onnx").rename("away.onnx")
    does("threshold set tile reject=0.1")
    Path("away.onnx").rename("model.onnx")
    assert "below 0.25" in fails_with(
        "ThresholdBelowModelLimit", "export tile", why="for a test", code=2
    )
    for command in ("gate", "evaluate"):
        assert "below 0.25" in fails_with("ThresholdBelowModelLimit", f"{command} tile", code=2)


def test_tune_proposes_nothing_below_the_limit(drafted, data):
    edit("tile.toml", "min_confidence = 0.25", "min_confidence = 0.05")
    # With these labels, the best threshold is anywhere between 0 and the weakest box.
    folder = data / "families/yolo-nms"
    lines = [
        f"{folder / row['image']},{'defective' if float(row['score']) else 'good'}"
        for row in rows(folder / "golden.csv")
    ]
    Path("split.csv").write_text("\n".join(["image,label", *lines]))
    proposals = ask("tune tile --set split.csv")
    values = [p.get(key) for p in proposals for key in ("threshold", "review")]
    assert min(filter(None, values)) >= 0.25
