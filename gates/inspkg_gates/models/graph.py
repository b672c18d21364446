"""What an ONNX file says about itself. A station never needs to import this."""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError, Message

from inspkg_gates.models.onnx_file import proto, values_of
from inspkg_packager.base.errors import BadInput

_RANDOM = {
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
    *("Multinomial", "Bernoulli"),
}
_RESHAPING = {"Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose"}
_EVAL_MODE = "Export the model again in evaluation mode."


class Graph:
    def __init__(self, path: Path, shown_as: Path) -> None:
        self._path, self.shown_as = path, shown_as
        try:
            self.model = proto.ModelProto.FromString(path.read_bytes())
        except DecodeError:
            self.model = proto.ModelProto()
        if not self.model.graph.node:
            raise BadInput(
                f"{shown_as} is not an ONNX model, or is cut short.",
                "Export it to ONNX from the training tool; a .pt or .ckpt file will not do.",
            )
        parts = list(_parts(self.model))
        self._nodes = [part for part in parts if isinstance(part, proto.NodeProto)]
        self._tensors = [part for part in parts if isinstance(part, proto.TensorProto)]
        self._makers = {name: node for node in self._nodes for name in node.output}

    @property
    def metadata(self) -> dict[str, str]:
        return {entry.key: entry.value for entry in self.model.metadata_props}

    @property
    def external_files(self) -> list[str]:
        """Every file that weights are kept in, for subgraphs and functions too."""
        entries = (entry for tensor in self._tensors for entry in tensor.external_data)
        return sorted({posixpath.normpath(e.value) for e in entries if e.key == "location"})

    def check_repeatable(self) -> None:
        """Fresh sessions repeat their 'random' numbers, so no test run would show these."""
        for node in self._nodes:
            if node.op_type in _RANDOM:
                raise BadInput(f"{self.shown_as} has a random step, {node.op_type}.", _EVAL_MODE)
            if self._is_training(node):
                raise BadInput(f"{self.shown_as} has {node.op_type} in training mode.", _EVAL_MODE)

    def check_finite(self) -> None:
        """A NaN can vanish inside the graph, at a ReduceMax, and leave a plausible score."""
        for tensor in self._tensors:
            values = self.values(tensor)
            if values.dtype.kind not in "fV":
                continue
            # A lone infinity is a limit, as for Clip; it is not a weight.
            if (np.isnan(values) if values.size == 1 else ~np.isfinite(values)).any():
                raise BadInput(
                    f"{self.shown_as} has NaN or infinite weights ({tensor.name or 'unnamed'}).",
                    "The training or the conversion went wrong; export the model again.",
                )

    def last_operator(self, output: str) -> str | None:
        node = self._makers.get(output)
        while node and node.op_type in _RESHAPING:
            node = self._makers.get(node.input[0])
        return node.op_type if node else None

    def built_in_resize(self) -> tuple[int, int] | None:
        """The width and height that the graph resizes its input to, before any layer."""
        for node in self.model.graph.node:
            if node.op_type in ("Conv", "MatMul", "Gemm"):
                break
            if node.op_type == "Resize" and len(node.input) == 4:
                joined = self._makers.get(node.input[3])
                is_joined = joined is not None and joined.op_type == "Concat"
                sizes = self._constant(joined.input[-1] if joined and is_joined else node.input[3])
                if sizes is not None and sizes.size >= 2:
                    return int(sizes[-1]), int(sizes[-2])
        return None

    def _is_training(self, node: proto.NodeProto) -> bool:
        if node.op_type == "Dropout" and len(node.input) > 2 and node.input[2]:
            training = self._constant(node.input[2])
            return training is None or bool(training.any())
        return any(a.name == "training_mode" and a.i for a in node.attribute)

    def _constant(self, name: str) -> np.ndarray[Any, Any] | None:
        node = self._makers.get(name)
        if node and node.op_type in ("Cast", "Identity"):
            return self._constant(node.input[0])
        if node and node.op_type == "Constant":
            return self.attribute_values(node.attribute[0])
        return next((self.values(t) for t in self._tensors if t.name == name), None)

    def attribute_values(self, value: proto.AttributeProto) -> np.ndarray[Any, Any] | None:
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

    def values(self, tensor: proto.TensorProto) -> np.ndarray[Any, Any]:
        """Read a tensor, from the model or from its data file."""
        try:
            return values_of(tensor, self._path.parent)
        except ValueError as error:
            raise BadInput(
                f"The weights of {self.shown_as} are missing, cut short or from another model "
                f"(at {tensor.name}).",
                "Copy the model and its data file again, as a pair.",
            ) from error


def _parts(message: Message) -> Iterator[Message]:
    """Every message below this one. By reflection, so that no hiding place is overlooked."""
    yield message
    if not isinstance(message, proto.TensorProto):
        for field, value in message.ListFields():
            if field.message_type and field.name not in ("metadata_props", "value_info"):
                for inner in [value] if isinstance(value, Message) else value:
                    yield from _parts(inner)
