"""What the gate and export refuse, and what they record."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import inspkg as api
from inspkg.release import export as export_workflow
from inspkg_gates.models import staging
from plant import (
    BRIGHTNESS,
    append,
    ask,
    does,
    edit,
    enroll,
    fails_with,
    failure,
    make_model,
    save_brightness_model,
    says,
    write_inspection,
)


def packages():
    return sorted(path.name for path in Path().glob("*") if path.suffix in (".inspkg", ".part"))


def test_a_changed_decision_blocks_export_until_it_is_accepted(exported):
    moved = ask("threshold set cap reject=0.4", why="stricter")["moved"]
    assert [(m["image"], m["decision"]) for m in moved] == [("images/g110.png", "NG")]
    refusal = does("export cap", code=1)
    assert "images/g110.png  good   OK         NG   0.4314" in refusal
    assert "inspkg golden accept cap --all --reason" in refusal
    assert packages() == ["cap-1.inspkg"]
    does("golden accept cap --all", why="customer asked")
    assert ask("export cap", why="stricter")["version"] == 2
    story = [(h["kind"], h["reason"]) for h in ask("history cap")][-3:]
    assert story == [
        ("export-refused", "for a test"),
        ("golden-accept", "customer asked"),
        ("export", "stricter"),
    ]


def test_gate_json(prepared):
    does("threshold set cap review=0.4")
    found = ask("gate cap", code=1)
    assert (found["passed"], found["images"]) == (False, 6)
    (change,) = found["changed"]
    assert (change["reference"], change["decision"]) == ("OK", "REVIEW")
    assert change["score"] == pytest.approx(110 / 255)


def test_a_set_with_one_label_is_refused(registry):
    write_inspection()
    Path("good.csv").write_text("image,label\nimages/g10.png,good\n")
    does("golden set cap good.csv")
    does("threshold set cap reject=0.5")
    assert "no defective image" in does("export cap", code=1)


def test_export_says_what_is_still_needed(registry):
    write_inspection()
    assert "inspkg golden set cap" in fails_with("NoGoldenSet", "export cap", why="for a test")
    does("golden set cap golden.csv")
    assert "inspkg threshold set cap" in fails_with(
        "NoRejectThreshold", "export cap", why="for a test", code=2
    )


def test_a_changed_model_needs_new_model(exported):
    save_brightness_model(Path("model.onnx"), gain=1.05)  # only model.onnx.data differs
    assert failure("export cap", why="for a test") == "NewModelNotConfirmed"
    refusal = does("export cap", code=1)
    assert "--new-model" in refusal and "inspkg show cap@1 --extract" in refusal
    assert "It was NOT checked against" in does("export cap --new-model")
    shown = ask("show cap@2")
    assert (shown["new_model"], shown["gate"]["scores_checked"]) == (True, 0)


def test_a_changed_pipeline_needs_new_model(exported):
    edit("cap.toml", "pillow-bilinear", "opencv-area")
    assert "--new-model" in fails_with("NewModelNotConfirmed", "export cap", why="for a test")
    assert "It was checked against" in does("export cap --new-model")


def test_scores_are_reused_only_while_nothing_that_could_move_them_changed(exported):
    assert ask("gate cap")["scores_reused"] == 6
    edit("cap.toml", "pillow-bilinear", "pillow-box")
    assert ask("gate cap")["scores_reused"] == 0
    save_brightness_model(Path("model.onnx"), gain=1.01)
    assert ask("gate cap")["scores_reused"] == 0


@pytest.mark.parametrize(
    "limit",
    [
        "max_escape_rate = 0.3",
        "max_false_reject_rate = 0.3",
        "max_review_rate = 0.1",
        "min_defects = 4",
        "takt_ms = 0.00001",
    ],
)
def test_a_missed_limit_blocks_export(registry, limit):
    write_inspection()
    rows = ["g10.png,defective,OK", "g60.png,good,OK", "g110.png,good,REVIEW", "d140.png,good,NG"]
    rows += ["d160.png,defective,NG", "d240.png,defective,NG"]
    Path("images/t.csv").write_text("\n".join(["image,label,decision", *rows]))
    does("golden set cap images/t.csv")
    does("threshold set cap reject=0.5 review=0.4")
    says("gate cap")
    append("cap.toml", f"[gate]\n{limit}\n")
    assert limit.split()[0] in does("export cap", code=1)
    assert packages() == []


def test_a_loosened_limit_shows_in_threshold_history(exported):
    append("cap.toml", "[gate]\nscore_tolerance = 0.2\n")
    assert "score_tolerance 0.01 -> 0.2" in does("export cap", why="loosened")
    last = ask("threshold history cap")[-1]
    assert (last["reason"], last["new"], last["versions"]) == (
        "loosened",
        {"score_tolerance": 0.2},
        [2],
    )


def test_a_first_export_with_a_loose_tolerance_shows_too(prepared):
    append("cap.toml", "[gate]\nscore_tolerance = 0.9\n")
    assert "the tolerance is 0.9" in does("export cap")
    assert "score_tolerance 0.01 -> 0.9" in says("threshold history")


def test_scores_that_mean_something_else_get_no_false_remedy(prepared):
    edit("golden.csv", "OK,0.0392156862745098", "OK,0.96")
    does("golden set cap golden.csv")
    assert "check the table's score column" in says("gate cap", code=1)


def test_a_change_made_while_the_gate_runs_stops_the_export(prepared, monkeypatch):
    seal = export_workflow.seal

    def seal_late(*arguments):
        api.set_thresholds(api.Workspace.open(), "cap", {"reject": 0.51}, reason="meanwhile")
        return seal(*arguments)

    monkeypatch.setattr(export_workflow, "seal", seal_late)
    assert failure("export cap", why="for a test") == "ChangedDuringGate"
    assert packages() == []


def with_graph(body, **weights):
    graph = f"(float[1, 1, 8, 8] image) => (float score) {{ {body} }}"
    return lambda: onnx.save(make_model(graph, **weights), "model.onnx")


def damage_stored_image():
    next(p for p in Path(".inspkg/files").glob("*/*") if b"PNG" in p.read_bytes()).write_text("x")


def cut(path, length):
    Path(path).write_bytes(Path(path).read_bytes()[:length])


ONES = np.ones((8, 8), np.float32)
MEAN = "score = ReduceMean<keepdims = 0>(x)"
BAD_INPUT = {
    "no model": (lambda: Path("model.onnx").unlink(), 2, "model.onnx does not exist"),
    "no weights": (lambda: Path("model.onnx.data").unlink(), 2, "model.onnx.data does not exist"),
    "short weights": (lambda: cut("model.onnx.data", 10), 2, "incomplete"),
    "not a model": (lambda: Path("model.onnx").write_text("PK..."), 2, "not an ONNX model"),
    "unknown operator": (with_graph(f"x = Frobnicate(image) {MEAN}"), 2, "cannot load"),
    "future opset": (
        lambda: onnx.save(make_model(BRIGHTNESS, opset=99, gain=ONES), "model.onnx"),
        2,
        "older opset",
    ),
    "NaN weights": (with_graph(f"x = Mul(image, w) {MEAN}", w=ONES * np.nan), 2, "NaN"),
    "NaN score": (with_graph(f"n = Neg(image) x = Sqrt(n) {MEAN}"), 1, "NaN"),
    "random": (with_graph(f"x = RandomNormalLike(image) {MEAN}"), 2, "random step"),
    "dropout": (
        with_graph(f"x = Dropout(image, r, t) {MEAN}", r=np.float32(0.5), t=True),
        2,
        "training mode",
    ),
    "input name": (lambda: edit("cap.toml", '"image"', '"img"'), 2, "no input called img"),
    "output name": (lambda: edit("cap.toml", '"score"', '"scores"'), 2, "Did you mean score?"),
    "size": (lambda: edit("cap.toml", "width = 8", "width = 9"), 2, "1 x 1 x 8 x 9"),
    "layout": (lambda: edit("cap.toml", "nchw", "nhwc"), 2, "does not fit"),
    "no scale": (lambda: edit("cap.toml", '{ op = "scale"', "#"), 2, "needs floats"),
    "no resize": (lambda: edit("cap.toml", '{ op = "resize"', "#"), 1, "may need a resize step"),
    "bits": (lambda: edit("cap.toml", "bits = 8", "bits = 12"), 1, "is 8-bit"),
    "unknown key": (lambda: append("cap.toml", "invert = true"), 2, "unknown key `invert`"),
    "damaged image": (damage_stored_image, 1, "missing or was changed"),
}


@pytest.mark.parametrize(("spoil", "code", "message"), BAD_INPUT.values(), ids=BAD_INPUT)
def test_bad_input_is_named_and_writes_no_package(prepared, spoil, code, message):
    spoil()
    assert message in does("export cap", code=code)
    assert packages() == []
    does("golden accept cap --all", code=1)


def test_weights_outside_the_models_folder_are_refused(prepared):
    model = onnx.load("model.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../elsewhere.data"
    Path("model.onnx").write_bytes(model.SerializeToString())
    assert "a package cannot contain" in does("export cap", code=2)


def test_weights_of_a_subgraph_are_packed(prepared):
    branch = "b () => (float[1, 1, 8, 8] y) { y = Mul(image, inner) }"
    other = "c () => (float[1, 1, 8, 8] z) { z = Identity(image) }"
    body = f"x = If<then_branch = {branch}, else_branch = {other}>(yes) {MEAN}"
    model = make_model(f"(float[1, 1, 8, 8] image) => (float score) {{ {body} }}", yes=True)
    inner = model.graph.node[0].attribute[0].g
    inner.initializer.append(onnx.numpy_helper.from_array(ONES, "inner"))
    onnx.save(
        model, "model.onnx", save_as_external_data=True, location="가중치.bin", size_threshold=99
    )
    does("export cap")
    assert "model/가중치.bin" in ask("show cap@1")["files"]


def test_a_dropout_whose_mode_a_functions_caller_sets_is_refused(prepared):
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 17, "own": 1]>
    g (float[1, 1, 8, 8] image) => (float score) {
        dropped = own.Drop<train = 1>(image)
        score = ReduceMean<keepdims = 0>(dropped)
    }
    <domain: "own", opset_import: ["": 17]> Drop<train>(x) => (y) {
        given = Constant<value_int: int = @train>()
        mode = Cast<to = 9>(given)
        ratio = Constant<value_float = 0.5>()
        y = Dropout(x, ratio, mode)
    }""")
    onnx.save(model, "model.onnx")
    assert "training mode" in fails_with("InvalidModel", "export cap", why="for a test", code=2)


def test_the_graph_is_checked_again_unless_a_trusted_export_had_the_same_model(
    prepared, monkeypatch
):
    checks = []
    check = staging.check_finite
    monkeypatch.setattr(staging, "check_finite", lambda graph: checks.append(check(graph)))

    def gate_checks_the_graph():
        checks.clear()
        says("gate cap")
        return bool(checks)

    assert gate_checks_the_graph()
    exporter = enroll("kim")
    export_entry = ask("audit")["entries"] + 1
    does("export cap", home=exporter)
    assert not gate_checks_the_graph()
    save_brightness_model(Path("model.onnx"), gain=1.01)
    assert gate_checks_the_graph()
    save_brightness_model(Path("model.onnx"))
    assert not gate_checks_the_graph()
    does(f"people retire kim --compromised-since {export_entry}")
    assert gate_checks_the_graph()
