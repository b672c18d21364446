"""Reads an ONNX file and checks its graph. A station never imports this module."""

import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from inspkg_gates.errors import InvalidModel
from inspkg_gates.images.pixels import Array
from inspkg_packager.base import lfs
from inspkg_packager.base.errors import BadInput

_RANDOM = {
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
    *("Multinomial", "Bernoulli"),
}
RESHAPING = {"Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose"}
LAYERS = {"Conv", "MatMul", "Gemm", "ConvInteger", "QLinearConv", "MatMulInteger", "QLinearMatMul"}
_EVAL_MODE = "Export the model again in evaluation mode."


class Graph:
    """An ONNX model. Its external weights stay on disk, and are read one tensor at a time."""

    def __init__(self, path: Path, shown_as: Path) -> None:
        self._path = path
        self.shown_as = shown_as
        try:
            self.model = onnx.load(path, format="protobuf", load_external_data=False)
        except DecodeError:
            self.model = onnx.ModelProto()
        if not self.model.graph.node:
            lfs.refuse_pointer(shown_as)
            raise InvalidModel(
                f"{shown_as} is not an ONNX model, or the file is incomplete.",
                "Export the model to ONNX from the training tool. inspkg cannot use a .pt or "
                ".ckpt file.",
            )
        parts = list(_parts(self.model))
        self.nodes = [part for part in parts if isinstance(part, onnx.NodeProto)]
        self._tensors = [part for part in parts if isinstance(part, onnx.TensorProto)]
        self._makers = {name: node for node in self.nodes for name in node.output}

    @property
    def metadata(self) -> dict[str, str]:
        """Return the keys and values that the exporter stored in the model."""
        return {entry.key: entry.value for entry in self.model.metadata_props}

    @property
    def external_files(self) -> list[str]:
        """Return every file that contains weights, also for subgraphs and functions."""
        entries = (entry for tensor in self._tensors for entry in tensor.external_data)
        return sorted({posixpath.normpath(e.value) for e in entries if e.key == "location"})

    @property
    def named_tensors(self) -> list[tuple[str, onnx.TensorProto]]:
        """Return every stored tensor, with the name under which other nodes read it."""
        constants = (node for node in self.nodes if node.op_type == "Constant")
        names = {id(value.t): node.output[0] for node in constants for value in node.attribute}
        return [(names.get(id(tensor), tensor.name), tensor) for tensor in self._tensors]

    def check_data_files(self) -> None:
        """Refuse a model whose files of weights are missing or too short."""
        folder = self.shown_as.parent
        for name in self.external_files:
            if not (folder / name).is_file():
                raise BadInput(
                    f"{self.shown_as} keeps its weights in the file {name}, which is missing.",
                    "Copy that file into the same folder as the model.",
                )
            lfs.refuse_pointer(folder / name)
        for tensor in self._tensors:
            place = {entry.key: entry.value for entry in tensor.external_data}
            numbers = (place.get(key, "") for key in ("offset", "length"))
            end = sum(int(number) for number in numbers if number.isdecimal())
            if "location" in place and (path := folder / place["location"]).stat().st_size < end:
                raise InvalidModel(
                    f"{path} is incomplete, or it belongs to another model.",
                    "Copy the model and its data file again, both from the same export.",
                )

    def check_repeatable(self) -> None:
        """Refuse a model with a random step, or with a step in training mode.

        A new session repeats the same random numbers, so a test run would not show these steps.
        """
        for node in self.nodes:
            if node.op_type in _RANDOM:
                raise InvalidModel(
                    f"{self.shown_as} has a random step, {node.op_type}.", _EVAL_MODE
                )
            if self._is_training(node):
                raise InvalidModel(
                    f"{self.shown_as} has {node.op_type} in training mode.", _EVAL_MODE
                )

    def names_read_by(self, nodes: Iterable[onnx.NodeProto]) -> set[str]:
        """Return the tensors that some nodes read, also inside their subgraphs."""
        parts = (part for node in nodes for part in _parts(node))
        return {name for part in parts if isinstance(part, onnx.NodeProto) for name in part.input}

    def last_operator(self, output: str) -> str | None:
        """Return the operator that computes an output, ignoring steps that only reshape it."""
        node = self._makers.get(output)
        while node and node.op_type in RESHAPING:
            node = self._makers.get(node.input[0])
        return node.op_type if node else None

    def operators_after_last_layer(self, output: str) -> Iterator[str]:
        """Yield the operators that an output's values pass after the last layer, the last first."""
        node = self._makers.get(output)
        while node and node.input and node.op_type not in LAYERS:
            yield node.op_type
            node = self._makers.get(node.input[0])

    def built_in_resize(self) -> tuple[int, int] | None:
        """Return the width and height to which the graph resizes its input before any layer."""
        for node in self.model.graph.node:
            if node.op_type in LAYERS:
                break
            if node.op_type == "Resize" and len(node.input) == 4:
                joined = self._makers.get(node.input[3])
                if joined is not None and joined.op_type == "Concat":
                    sizes = self._constant(joined.input[-1])
                else:
                    sizes = self._constant(node.input[3])
                if sizes is not None and sizes.size >= 2:
                    return int(sizes[-1]), int(sizes[-2])
        return None

    def _is_training(self, node: onnx.NodeProto) -> bool:
        if node.op_type == "Dropout" and len(node.input) > 2 and node.input[2]:
            training = self._constant(node.input[2])
            return training is None or bool(training.any())
        return any(a.name == "training_mode" and a.i for a in node.attribute)

    def _constant(self, name: str) -> Array | None:
        node = self._makers.get(name)
        if node and node.op_type in ("Cast", "Identity"):
            return self._constant(node.input[0])
        if node and node.op_type == "Constant":
            return self.attribute_values(node.attribute[0])
        return next((self.values(t) for t in self._tensors if t.name == name), None)

    def attribute_values(self, value: onnx.AttributeProto) -> Array | None:
        """Return the numbers in the attribute of a Constant, if it has any."""
        if value.ref_attr_name:  # It is whatever the function's caller says.
            return None
        if value.type == value.TENSOR:
            return self.values(value.t)
        plain = {
            value.INT: [value.i],
            value.INTS: value.ints,
            value.FLOAT: [value.f],
            value.FLOATS: value.floats,
        }
        return np.array(plain[value.type]) if value.type in plain else None

    def values(self, tensor: onnx.TensorProto) -> Array:
        """Read a tensor, from the model or from its data file."""
        try:
            is_external = tensor.data_location == tensor.EXTERNAL
            return onnx.numpy_helper.to_array(self._with_data(tensor) if is_external else tensor)
        except (ValueError, TypeError, OSError) as error:
            raise InvalidModel(
                f"The weights of {self.shown_as} are missing, incomplete or from another model "
                f"(at {tensor.name}).",
                "Copy the model and its data file again, both from the same export.",
            ) from error

    def _with_data(self, tensor: onnx.TensorProto) -> onnx.TensorProto:
        """Return a copy of an external tensor with its data. onnx's own reader refuses links."""
        info = onnx.external_data_helper.ExternalDataInfo(tensor)
        path = (self._path.parent / info.location).resolve()
        if not path.is_relative_to(self._path.parent.resolve()):
            raise ValueError(f"{path} is outside the model's folder")
        size = path.stat().st_size
        with path.open("rb") as file:
            file.seek(info.offset or 0)
            data = file.read(min(info.length or size, size))
        return onnx.TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=data)


def _parts(message: Message) -> Iterator[Message]:
    """Yield this message and all messages inside it. Reflection makes sure that none is missed."""
    yield message
    if not isinstance(message, onnx.TensorProto):
        for field, value in message.ListFields():
            if field.message_type and field.name not in ("metadata_props", "value_info"):
                for inner in [value] if isinstance(value, Message) else value:
                    yield from _parts(inner)
