"""Weights with fewer than 32 bits. Older versions of onnx read some of them as integers."""

from pathlib import Path

import onnx
import pytest

from inspkg_gates.errors import InvalidModel
from inspkg_gates.models.graph import Graph
from inspkg_gates.models.weights import check_finite
from plant import make_model

NAN_BYTES = {"FLOAT16": b"\x00\x7e", "BFLOAT16": b"\xc0\x7f", "FLOAT8E4M3FN": b"\x7f"}


@pytest.mark.parametrize("kind", NAN_BYTES)
def test_a_nan_is_refused(kind):
    body = "wide = Cast<to = 1>(w) score = Mul(image, wide)"
    model = make_model(f"(float[1] image) => (float[1] score) {{ {body} }}", opset=19)
    data_type = onnx.TensorProto.DataType.Value(kind)
    model.graph.initializer.add(name="w", data_type=data_type, dims=[1], raw_data=NAN_BYTES[kind])
    onnx.save(model, "model.onnx")
    graph = Graph(Path("model.onnx"), shown_as=Path("model.onnx"))
    with pytest.raises(InvalidModel, match="NaN"):
        check_finite(graph)
