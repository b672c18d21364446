"""Says which step of an ONNX model makes each tensor, across subgraphs and functions."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import onnx

from inspkg_gates.images.pixels import Array
from inspkg_gates.models.graph import Graph

ANY_OF = "AnyOf"  # a step that passes on one of its inputs, as the branches of an If do

_KEEP_CONSTANT = {
    *("Identity", "Cast", "CastLike", "Reshape", "Squeeze", "Unsqueeze", "Expand"),
    *("Gather", "Tile"),
}

_Scope = ChainMap[str, str]  # from a name in one graph to a name that is unique in the model
_Attributes = Mapping[str, onnx.AttributeProto]


@dataclass(frozen=True)
class GraphStep:
    """One operator, as seen from one of its outputs."""

    op: str
    inputs: Sequence[str] = ()
    attributes: _Attributes = field(default_factory=dict)
    position: int = 0  # among the operator's outputs

    def integer(self, name: str, default: int) -> int:
        """Return an integer attribute."""
        return self.attributes[name].i if name in self.attributes else default


class Dataflow:
    """A model as one flat table of steps. Tensors of the main graph keep their names."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._steps: dict[str, GraphStep] = {}
        self._weights: dict[str, onnx.TensorProto] = {}
        self._functions = {(f.domain, f.name): f for f in graph.model.functions}
        self._numbers = count()
        self._add_graph(graph.model.graph, ChainMap(), prefix="", given={})

    def step(self, name: str) -> GraphStep:
        """Return the step that makes a tensor. For an input or a weight, its `op` is empty."""
        return self._steps.get(name, GraphStep(op=""))

    def constant(self, name: str) -> Array | None:
        """Return the values that a constant tensor is taken from, or None if it is computed."""
        seen = set()
        while name not in seen:
            seen.add(name)
            step = self.step(name)
            is_alias = step.op == ANY_OF and len(step.inputs) == 1
            if is_alias or (step.inputs and step.op in _KEEP_CONSTANT):
                name = step.inputs[0]
        if name in self._weights:
            return self._graph.values(self._weights[name])
        if step.op != "Constant":
            return None
        for value in step.attributes.values():
            return self._graph.attribute_values(value)
        return None

    def last_integer(self, name: str) -> int | None:
        """Return the last value of a constant integer tensor, such as an index or a start."""
        values = self.constant(name)
        if values is None or not values.size or not np.issubdtype(values.dtype, np.integer):
            return None
        return int(values.flat[-1])

    def _add_graph(
        self, graph: onnx.GraphProto, outer: _Scope, prefix: str, given: _Attributes
    ) -> list[str]:
        """Add a graph's steps, and return the names of its outputs."""
        scope = outer.new_child({value.name: prefix + value.name for value in graph.input})
        for tensor in graph.initializer:
            scope[tensor.name] = prefix + tensor.name
            self._weights[prefix + tensor.name] = tensor
        self._add_nodes(graph.node, scope, prefix, given)
        return [scope.get(value.name, "") for value in graph.output]

    def _add_nodes(
        self, nodes: Sequence[onnx.NodeProto], scope: _Scope, prefix: str, given: _Attributes
    ) -> None:
        scope.update({name: prefix + name for node in nodes for name in node.output if name})
        for node in nodes:
            inputs = [scope.get(name, "") for name in node.input]
            attributes = {a.name: given.get(a.ref_attr_name, a) for a in node.attribute}
            inner = self._add_inner(node, inputs, attributes, scope, given)
            for position, name in enumerate(node.output):
                if inner:
                    sources = [outputs[position] for outputs in inner if position < len(outputs)]
                    step = GraphStep(op=ANY_OF, inputs=sources)
                else:
                    step = GraphStep(
                        op=node.op_type, inputs=inputs, attributes=attributes, position=position
                    )
                if name:
                    self._steps[scope[name]] = step

    def _add_inner(
        self,
        node: onnx.NodeProto,
        inputs: Sequence[str],
        attributes: _Attributes,
        scope: _Scope,
        given: _Attributes,
    ) -> list[list[str]]:
        """Add a node's function or subgraphs, and return the outputs of each."""
        key = (node.domain, node.op_type)
        if function := self._functions.pop(key, None):  # Taken out, so that it cannot call itself.
            own = ChainMap(dict(zip(function.input, inputs, strict=False)))
            defaults = {attribute.name: attribute for attribute in function.attribute_proto}
            self._add_nodes(function.node, own, self._new_prefix(), {**defaults, **attributes})
            self._functions[key] = function
            return [[own.get(name, "") for name in function.output]]
        found = []
        for body in (a.g for a in attributes.values() if a.HasField("g")):
            prefix = self._new_prefix()
            outputs = self._add_graph(body, scope, prefix, given)
            for value, source in zip(body.input, inputs, strict=False):
                self._steps[prefix + value.name] = GraphStep(op=ANY_OF, inputs=[source])
            # The first output of a Loop's body only says whether to continue.
            found.append(outputs[1:] if node.op_type == "Loop" else outputs)
        return found

    def _new_prefix(self) -> str:
        return f"\0{next(self._numbers)}\0"
