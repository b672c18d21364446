"""Refuses weights that are NaN or infinite, unless the infinity is there on purpose.

A NaN can disappear inside the graph, at a ReduceMax, and leave a score that looks normal. But an
attention mask adds minus infinity before a Softmax, and RT-DETR marks unused anchors with infinity
before a Sigmoid. So an infinity is allowed if a step makes it finite before anything multiplies it.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import onnx

from inspkg_gates.errors import InvalidModel
from inspkg_gates.models.graph import RESHAPING, Graph

_KEEP_INFINITY = {
    *RESHAPING,
    *("Add", "Sub", "Neg", "Where", "CastLike", "Concat", "Expand", "Tile", "Pad", "Trilu"),
    *("Slice", "Split", "Gather", "GatherND", "GatherElements", "ScatterND", "ScatterElements"),
}
_END_INFINITY = {
    *("Softmax", "Sigmoid", "Attention", "Min", "Max", "Clip", "Shape", "IsInf"),
    *("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"),
}


def check_finite(graph: Graph) -> None:
    """Refuse a model with NaN weights, or with infinite weights that are not a mask or a limit."""
    readers = defaultdict(list)
    for node in graph.nodes:
        for name in node.input:
            readers[name].append(node)
    for name, tensor in graph.named_tensors:
        values = graph.values(tensor)
        if values.dtype.kind not in "fV" or np.isfinite(values).all():
            continue
        # A single infinity is a limit, as for Clip. It is not a weight.
        if np.isnan(values).any() or not (values.size == 1 or _is_ended(name, readers)):
            raise InvalidModel(
                f"{graph.shown_as} has NaN or infinite weights ({name or 'unnamed'}).",
                "The training or the conversion failed. Export the model again.",
            )


def _is_ended(name: str, readers: Mapping[str, Sequence[onnx.NodeProto]]) -> bool:
    """Return whether every path from a tensor reaches a step that makes an infinity finite."""
    waiting = [name]
    for current in waiting:
        if not current or not readers.get(current):
            return False
        for node in readers[current]:
            if node.op_type in _KEEP_INFINITY:
                waiting += [output for output in node.output if output not in waiting]
            elif node.op_type not in _END_INFINITY:
                return False
    return True
