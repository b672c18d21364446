"""ONNX's message types and tensors, without the second that importing all of `onnx` takes."""

import sys
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from math import prod
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from inspkg_gates.images.pixels import Array

_MESSAGES = "onnx.onnx_ml_pb2"


def _messages() -> ModuleType:
    """The generated module needs only protobuf. It keeps its name, for a later `import onnx`."""
    if _MESSAGES not in sys.modules:
        package = find_spec("onnx")
        assert package and package.origin
        spec = spec_from_file_location(_MESSAGES, Path(package.origin).with_name("onnx_ml_pb2.py"))
        assert spec and spec.loader
        spec.loader.exec_module(module := module_from_spec(spec))
        sys.modules[_MESSAGES] = module
    return sys.modules[_MESSAGES]


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as proto
else:
    proto = _messages()

__all__ = ["proto", "values_of"]

# By TensorProto.DataType: the element, and the field that may list the values.
_EVERYDAY = {
    1: ("<f4", "float_data"),
    2: ("u1", "int32_data"),
    3: ("i1", "int32_data"),
    6: ("<i4", "int32_data"),
    7: ("<i8", "int64_data"),
    9: ("?", "int32_data"),
    11: ("<f8", "double_data"),
}


def values_of(tensor: proto.TensorProto, folder: Path) -> Array:
    """Raises ValueError if its data is missing or of the wrong length."""
    if tensor.data_type not in _EVERYDAY:
        return _by_onnx(tensor, folder)
    element, listed = _EVERYDAY[tensor.data_type]
    if tensor.data_location == tensor.EXTERNAL:
        where = {entry.key: entry.value for entry in tensor.external_data}
        size, path = prod(tensor.dims), (folder / where.get("location", "")).resolve()
        length = str(size * np.dtype(element).itemsize)
        if not (path.is_file() and path.is_relative_to(folder.resolve())):
            raise ValueError
        if (offset := int(where.get("offset", 0))) < 0 or where.get("length", length) != length:
            raise ValueError
        values = np.fromfile(path, element, size if "length" in where else -1, offset=offset)
    elif tensor.HasField("raw_data"):
        values = np.frombuffer(tensor.raw_data, element)
    else:
        values = np.array(getattr(tensor, listed)).astype(element)
    return values.reshape(tensor.dims)


def _by_onnx(tensor: proto.TensorProto, folder: Path) -> Array:
    import onnx

    loose = proto.TensorProto()  # a copy, so that external weights do not pile up in the graph
    loose.CopyFrom(tensor)
    try:
        return onnx.numpy_helper.to_array(loose, str(folder))
    except (TypeError, onnx.checker.ValidationError) as error:
        raise ValueError from error
