"""Reading a model's external weights."""

from pathlib import Path

import pytest

from inspkg_gates.errors import InvalidModel
from inspkg_gates.models.graph import Graph
from plant import needs_symlinks, save_brightness_model

MODEL = Path("model.onnx")
DATA = Path("model.onnx.data")


def gain():
    graph = Graph(MODEL, shown_as=MODEL)
    return graph.values(graph.model.graph.initializer[0])


@pytest.mark.parametrize(
    "link", [Path.hardlink_to, pytest.param(Path.symlink_to, marks=needs_symlinks)]
)
def test_linked_weights_are_read(link):
    save_brightness_model(MODEL, gain=3)
    link(DATA, DATA.rename("cached"))
    assert gain().tolist() == [[3] * 8] * 8


@needs_symlinks
def test_weights_outside_the_models_folder_are_not_read():
    save_brightness_model(MODEL)
    DATA.symlink_to(DATA.rename("../elsewhere"))
    with pytest.raises(InvalidModel):
        gain()
