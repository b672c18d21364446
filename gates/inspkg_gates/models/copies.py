"""Makes copies of a model that calculate with less precision, which can be faster.

Only the gate can say whether the copy is good.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

from inspkg_gates.engine.runtime import plain_error
from inspkg_gates.images.pixels import Array
from inspkg_gates.models.graph import LAYERS
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput, InspkgError

_QUANTIZING = {"QuantizeLinear", "DynamicQuantizeLinear"}
_OPSET_FOR_INT8 = 13  # the first with a scale for each channel


def write_float16(source: Path, target: Path) -> None:
    """Write a copy that calculates in float16. Its inputs and outputs keep their types."""
    with _conversion():
        onnx.save(convert_float_to_float16(_load(source), keep_io_types=True), target)


def write_int8(source: Path, target: Path, feeds: Iterable[dict[str, Array]], share: float) -> None:
    """Write a copy in which the first `share` of the layers calculates in int8.

    `feeds` are typical inputs, which show the range of each value. The steps before the first layer
    and after the last one keep their precision, because they hold pixel positions and scores.
    """
    with _conversion(), disk.scratch() as scratch:
        prepared = scratch / "prepared.onnx"
        onnx.save(_with_opset(_load(source)), scratch / "whole.onnx")
        quantization.quant_pre_process(scratch / "whole.onnx", prepared, skip_symbolic_shape=True)
        model = onnx.load(prepared)
        for number, node in enumerate(model.graph.node):
            node.name = f"{node.op_type}_{number}"  # A model's own names may be empty or repeated.
        onnx.save(model, prepared)
        quantization.quantize_static(
            prepared,
            target,
            _Feeds(feeds),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=_steps_among_layers(model.graph, share),
        )


class _Feeds(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterable[dict[str, Array]]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def _load(path: Path) -> onnx.ModelProto:
    model = onnx.load(path)
    if any(node.op_type in _QUANTIZING for node in model.graph.node):
        raise BadInput("The model already uses int8, so it is not copied.")
    return model


def _with_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    if any(not each.domain and each.version < _OPSET_FOR_INT8 for each in model.opset_import):
        return onnx.version_converter.convert_version(model, _OPSET_FOR_INT8)
    return model


def _steps_among_layers(graph: onnx.GraphProto, share: float) -> list[str]:
    """Name the first layers and the steps between them. A layer that gives a result is left out."""
    depths: dict[str, int] = {}  # for each tensor, the most layers on a path from the input

    def depth(node: onnx.NodeProto) -> int:
        before = max((depths.get(name, 0) for name in node.input), default=0)
        return before + (node.op_type in LAYERS)

    for node in graph.node:
        depths |= dict.fromkeys(node.output, depth(node))
    deepest = share * max(depths.values())
    feeding_a_layer: set[str] = set()
    chosen = []
    for node in reversed(graph.node):
        feeds_a_layer = not feeding_a_layer.isdisjoint(node.output)
        if feeds_a_layer or node.op_type in LAYERS:
            feeding_a_layer.update(node.input)
        if feeds_a_layer and 0 < depth(node) <= deepest:
            chosen.append(node.name)
    if not chosen:
        raise BadInput("The model has no layers that can use int8.")
    return chosen


@contextmanager
def _conversion() -> Iterator[None]:
    try:
        yield
    except (InspkgError, OSError):
        raise
    except Exception as error:  # The errors of onnx and onnxruntime share no base class.
        raise BadInput(f"The copy could not be made: {plain_error(error)}") from error
