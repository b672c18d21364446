"""optimize: only the gate chooses among the faster variants of a model."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from inspkg.release.optimizing import workflow
from inspkg_packager.base.disk import file_sha256
from plant import SITE, append, ask, does, failure, kinds, make_model, save_gray, says

# It gives the brightness, as the usual model does, but through layers that int8 can replace.
LAYERS = """(float[1, 1, 8, 8] image) => (float score) {
    spread = Conv(image, one_to_four)
    active = Relu(spread)
    mixed = Conv(active, four_to_four)
    joined = Conv(mixed, four_to_one)
    score = ReduceMean<keepdims = 0>(joined)
}"""


@pytest.fixture(autouse=True)
def speeds(prepared, monkeypatch):
    """Says how many times as fast each variant is, so that no test depends on a clock."""
    model = make_model(
        LAYERS,
        opset=12,
        one_to_four=np.ones((4, 1, 1, 1), np.float32),
        four_to_four=np.full((4, 4, 1, 1), 0.25, np.float32),
        four_to_one=np.full((1, 4, 1, 1), 0.25, np.float32),
    )
    onnx.save(model, "model.onnx", save_as_external_data=True, location="w", size_threshold=0)
    speeds = {"float16": 1.5, "int8": 3}

    def times(pipelines, *args, real=workflow.times_in_turn):
        assert min(real(pipelines, *args)) > 0
        return [6 / speeds.get(each.recipe.metadata.get("optimized"), 1) for each in pipelines]

    monkeypatch.setattr(workflow, "times_in_turn", times)
    return speeds


def train_on(*levels, also="images/d240.png"):
    own = (save_gray(f"train/{level}.png", level) for level in levels)
    rows = (f"{image},good" for image in (*own, also))
    Path("train.csv").write_text("\n".join(["image,label", *rows]))
    does("dataset add cap learned train.csv --role training")


def by_variant(found):
    return {trial["variant"]: trial for trial in found["trials"]}


def test_the_fastest_variant_that_passes_is_written_and_its_package_names_its_origin(running):
    train_on(35, 85, 200)
    found = ask("optimize cap")
    best = found["recommended"]
    assert (best["variant"], best["changed"], best["times_as_fast"]) == ("int8", 0, 3)
    assert found["calibration"] == "3 images from the set learned"  # without the golden image
    assert best["score_error"] == pytest.approx(40 / 255, abs=0.01)  # It never saw 240.
    steps = {node.op_type for node in onnx.load("cap-optimized/model/model.onnx").graph.node}
    assert "QuantizeLinear" in steps

    assert failure("export", found["recipe"], why="faster") == "NewModelNotConfirmed"
    does("export --new-model", found["recipe"])
    shown = says("show cap@2")
    assert file_sha256(Path("model.onnx")) in shown
    assert "3 images from the set learned" in shown
    does(f"apply cap@2 --site {SITE}")
    says("audit")
    assert "already exists" in says("optimize cap", code=2)
    assert "already uses int8" in says("optimize -o again", found["recipe"])


def test_a_faster_variant_that_lets_a_defect_pass_is_never_recommended():
    train_on(35, 85)  # int8 then cannot count higher than 85.
    found = ask("optimize cap -o faster")
    int8 = by_variant(found)["int8"]
    assert (int8["changed"], int8["new_escapes"]) == (3, 3)
    assert found["recommended"]["variant"] == "float16"
    assert Path(found["recipe"]) == Path("faster/cap.toml")
    assert "gate" not in kinds()
    assert failure("golden accept cap --all --escapes 3", why="for a test") == "GateNotRun"


def test_a_decision_that_changes_at_one_site_counts(running):
    train_on(35, 85, 150)
    does(f"threshold set cap reject=0.6 --site {SITE}")
    says("gate cap", code=1)
    does(f"golden accept cap --all --escapes 1 --site {SITE}")
    int8 = by_variant(ask("optimize cap"))["int8"]
    assert (int8["new_escapes"], int8["refusals"][0][:4]) == (2, "For ")


def test_without_training_images_or_a_clear_gain_the_model_stays(speeds):
    speeds["float16"] = 1.05
    said = says("optimize cap")
    assert "int8 was not tried" in said
    assert "Keep the model as it is" in said
    assert not Path("cap-optimized").exists()


def test_a_model_that_does_not_reproduce_its_references_is_refused():
    does("threshold set cap reject=0.6")
    assert failure("optimize cap") == "NothingToOptimizeAgainst"


def test_it_does_not_advise_keeping_a_model_that_is_too_slow():
    append("cap.toml", "\n[gate]\ntakt_ms = 0.001\n")
    assert "no faster variant passes" in says("optimize cap")


def test_another_view_of_a_golden_part_is_not_used_for_calibration():
    train_on(35, 85, also=save_gray("train/d160b.png", 200))
    append("cap.toml", "\n[part]\npattern = '^(?P<part>[gd]\\d+)(?P<view>b?\\.png)'\n")
    assert ask("optimize cap")["calibration"] == "2 images from the set learned"
