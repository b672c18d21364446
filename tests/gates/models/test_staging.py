"""Staging a model: the checks of its graph, and its external weights."""

import subprocess
import sys
import tracemalloc
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import onnx
import pytest

from drawn import part, write_drawn
from inspkg import BadInput
from inspkg_gates.engine.pipeline import Pipeline
from inspkg_gates.errors import CropDependsOnSize, InvalidModel
from inspkg_gates.models.graph import Graph
from inspkg_gates.models.staging import stage
from inspkg_gates.models.weights import check_finite
from inspkg_packager.base.disk import file_sha256
from inspkg_packager.recipe.file import read_recipe
from plant import edit, make_model, write_inspection

SIGNATURE = "(float[1, 1, 8, 8] image) => (float[1, 1, 8, 8] score)"


def staged(body, is_checked=None, **weights):
    onnx.save(make_model(f"{SIGNATURE} {{ {body} }}", **weights), "model.onnx")
    return stage(read_recipe(Path("cap.toml")), Path(mkdtemp(dir=".")), is_checked=is_checked)


@pytest.fixture(autouse=True)
def recipe(own_folder):
    write_inspection()


@pytest.mark.parametrize("body", ["score = RandomUniformLike(image)", "score = Mul(image, w)"])
def test_the_graph_checks_are_skipped_only_for_checked_files(body):
    weight = np.float32(np.nan if "Mul" in body else 1)
    for is_checked in (None, lambda _: False):
        with pytest.raises(InvalidModel):
            staged(body, is_checked, w=weight)

    def is_this_model(files):
        return files == {"model/model.onnx": file_sha256(Path("model.onnx"))}

    assert staged(body, is_this_model, w=weight).model_files


def test_the_recipe_is_still_compared_with_a_checked_model():
    edit("cap.toml", 'task = "anomaly"', 'task = "segmentation"\nvalues = "logits"')
    with pytest.raises(BadInput, match="applied twice"):
        staged("score = Sigmoid(image)", lambda _: True)


MASK = np.where(np.eye(8), -np.inf, 0).astype(np.float32)


@pytest.mark.parametrize(
    "body",
    [
        "masked = Add(image, w) score = Softmax(masked)",
        "turned = Transpose(w) masked = Sub(image, turned) score = Sigmoid(masked)",
        "score = Max(image, w)",
    ],
)
def test_an_infinity_that_a_later_step_makes_finite_is_allowed(body):
    assert staged(body, w=MASK).model_files


def test_an_infinite_mask_may_be_a_constant_node():
    model = make_model(f"{SIGNATURE} {{ masked = Add(image, w) score = Softmax(masked) }}")
    mask = onnx.helper.make_node("Constant", [], ["w"], value=onnx.numpy_helper.from_array(MASK))
    model.graph.node.insert(0, mask)
    onnx.save(model, "model.onnx")
    assert stage(read_recipe(Path("cap.toml")), Path("staged")).model_files


@pytest.mark.parametrize(
    ("body", "weights"),
    [
        ("product = MatMul(image, w) score = Softmax(product)", MASK),
        ("biased = Add(image, w) score = Relu(biased)", MASK),
        ("score = Add(image, w)", MASK),
        ("masked = Add(image, w) score = Softmax(masked)", np.where(MASK, np.nan, MASK)),
    ],
)
def test_other_infinite_weights_and_every_nan_are_refused(body, weights):
    with pytest.raises(InvalidModel):
        staged(body, w=weights)


CROPPING = """(float[1, 1, h, w] image) => (float[1, 1, a, b] score) {
    start = Div(sizes, parts)
    end = Sub(sizes, start)
    cut = Slice(image, start, end, axes)
    score = Conv(cut, one)
}"""


def staged_crop(sizes, layer="Conv(cut, one)"):
    """The crop is computed from the image's size, so no constant in the graph shows it."""
    graph = CROPPING.replace("start =", f"{sizes} start =", 1).replace("Conv(cut, one)", layer)
    weights = {"parts": [4, 8], "axes": [2, 3], "one": np.ones((1, 1, 1, 1), np.float32)}
    onnx.save(make_model(graph, **weights), "model.onnx")
    return stage(read_recipe(Path("cap.toml")), Path("staged")).recipe.model_crop


@pytest.mark.parametrize("layer", ["Conv(cut, one)", "AveragePool<kernel_shape = [2, 2]>(cut)"])
def test_a_crop_inside_the_model_is_measured(layer):
    crop = staged_crop("sizes = Shape<start = 2>(image)", layer)
    assert (crop.x1, crop.y1, crop.x2, crop.y2) == (0.125, 0.25, 0.875, 0.75)


def test_a_map_that_is_padded_back_keeps_its_positions_and_names_the_unseen_border():
    write_drawn("mask")
    graph = """(float[1, 3, 120, 200] image) => (float[1, 3, 120, 200] out) {
        cut = Slice(image, start, end, axes)
        mask = Conv(cut, same)
        out = Pad(mask, border)
    }"""
    same = np.eye(3, dtype=np.float32).reshape(3, 3, 1, 1)
    weights = {"start": [30, 50], "end": [90, 150], "axes": [2, 3], "border": [0, 0, 30, 50] * 2}
    onnx.save(make_model(graph, same=same, **weights), "model.onnx")
    candidate = stage(read_recipe(Path("drawn.toml")), Path("staged"))
    pipeline = Pipeline.load(candidate.folder, candidate.recipe)
    reading = pipeline.read(part(("scratch", 60, 50, 80, 1)))
    assert (reading.findings[0].bounds, pipeline.unseen(reading)) == ((60, 50, 140, 51), 0.75)


def test_a_crop_that_depends_on_the_image_size_is_refused_for_a_map():
    edit("cap.toml", '{ op = "resize"', "#")
    edit("cap.toml", 'task = "anomaly"', 'task = "anomaly"\nmap = "score"')
    with pytest.raises(CropDependsOnSize):
        staged_crop("sizes = Constant<value_ints = [400, 400]>()")


def test_external_weights_are_read_one_at_a_time_and_not_kept():
    weights = {f"w{number}": np.ones(2**18, np.float32) for number in range(16)}  # 1 MB each
    model = make_model(f"{SIGNATURE} {{ score = Identity(image) }}", **weights)
    onnx.save(model, "large.onnx", save_as_external_data=True, location="large.data")
    graph = Graph(Path("large.onnx"), shown_as=Path("large.onnx"))
    tracemalloc.start()
    check_finite(graph)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * 2**20
    assert graph.model.ByteSize() < 2**14


def test_onnx_is_still_usable_after_a_model_was_staged():
    code = """
from pathlib import Path
from inspkg_gates.models.staging import stage
from inspkg_packager.recipe.file import read_recipe
stage(read_recipe(Path("cap.toml")), Path("staged"))
import onnx
assert onnx.onnx_ml_pb2.ModelProto.FromString(Path("model.onnx").read_bytes()).graph.node
"""
    subprocess.run([sys.executable, "-c", code], check=True)
