"""Staging a model: the checks of its graph, and its external weights."""

import subprocess
import sys
import tracemalloc
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import onnx
import pytest

from inspkg import BadInput
from inspkg_gates.errors import InvalidModel
from inspkg_gates.models.graph import Graph
from inspkg_gates.models.staging import stage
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


def test_external_weights_are_read_one_at_a_time_and_not_kept():
    weights = {f"w{number}": np.ones(2**18, np.float32) for number in range(16)}  # 1 MB each
    model = make_model(f"{SIGNATURE} {{ score = Identity(image) }}", **weights)
    onnx.save(model, "large.onnx", save_as_external_data=True, location="large.data")
    graph = Graph(Path("large.onnx"), shown_as=Path("large.onnx"))
    tracemalloc.start()
    graph.check_finite()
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
