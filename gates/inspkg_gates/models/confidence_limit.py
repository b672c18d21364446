"""Reads the confidence below which a detector's own graph drops boxes.

A threshold under that limit does nothing, because the weaker boxes never reach inspkg.

The search goes backward from the output, along the steps that only move or select values. A
comparison with a constant is a limit if it controls one of these steps, keeps the higher values,
and tests the same values that the step passes on. A filter on box sizes tests other values, and
the binarizing of a mask controls no such step.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from inspkg_gates.errors import ThresholdBelowModelLimit
from inspkg_gates.images.pixels import Array
from inspkg_gates.models.dataflow import ANY_OF, Dataflow, GraphStep
from inspkg_gates.models.graph import Graph
from inspkg_packager.base.errors import BadInput
from inspkg_packager.recipe.finding_limits import is_finding_limit
from inspkg_packager.recipe.outputs import Detection
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import Thresholds

_CONFIDENCE_COLUMN = 4  # Every format has the four numbers of the box first.
_PICK = {"Gather", "GatherND", "GatherElements", "Compress", "Slice", "TopK"}
_MOVE = {
    *("Identity", "Cast", "CastLike", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose"),
    *("Expand", "Tile", "Pad", "Split", "Clip", "Relu", "ThresholdedRelu", "ReduceMax", "Sigmoid"),
    *("SequenceAt", "ConcatFromSequence", "SplitToSequence"),
}
_MERGE = {ANY_OF, "Concat", "Max", "SequenceConstruct", "SequenceInsert"}
_SCATTER = {"ScatterND", "ScatterElements"}
_COMPARE = {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
_NO_SELECTION = {"Shape", "Size", "Conv", "MatMul", "Gemm", "Sigmoid", "Softmax"}

# Tensors by name. The value is True for a logit, which passes a Sigmoid on its way.
_Tensors = dict[str, bool]


@dataclass(frozen=True)
class _Test:
    """A step keeps its values only where the tensor `tested` is above `bound`."""

    tested: str
    bound: Array


def limit_in_graph(graph: Graph, output: str, *, is_box_list: bool) -> float:
    """Return the highest limit on the confidences in an output, or 0 if there is none.

    `is_box_list` says that the output has rows of four corners, a confidence and a class.
    """
    return max(_Search(Dataflow(graph), is_box_list).limits(output), default=0.0)


def limit_of(recipe: Recipe, model: Graph | Path) -> float:
    """Return the limit of a recipe's model, or 0. Only a detector's file is read."""
    if not isinstance(recipe.output, Detection):
        return 0.0
    graph = model if isinstance(model, Graph) else Graph(model, shown_as=model)
    is_box_list = recipe.output.format in ("boxes", "rtdetr") or bool(recipe.output.suppressed)
    return limit_in_graph(graph, recipe.output.name, is_box_list=is_box_list)


def check_limit(thresholds: Thresholds, recipe: Recipe, model: Graph | Path) -> None:
    """Refuse thresholds that are below the limit in the model's graph."""
    _refuse_below(thresholds, limit_of(recipe, model))


def check_limit_if_readable(thresholds: Thresholds, recipe: Recipe, model: Path) -> None:
    """Do as `check_limit`, but leave a missing or damaged model for the gate to report."""
    limit = 0.0
    with suppress(BadInput, OSError):
        limit = limit_of(recipe, model)
    _refuse_below(thresholds, limit)


def _refuse_below(thresholds: Thresholds, limit: float) -> None:
    scores = {name: value for name, value in thresholds.items() if not is_finding_limit(name)}
    if low := {name: value for name, value in scores.items() if 0 < value < limit}:
        name = min(low, key=low.__getitem__)
        raise ThresholdBelowModelLimit(name, low[name], limit)


class _Search:
    def __init__(self, flow: Dataflow, is_box_list: bool) -> None:
        self._flow = flow
        self._is_box_list = is_box_list

    def limits(self, output: str) -> Iterator[float]:
        """Yield each limit that the confidences pass on their way to the output."""
        for name, is_logit in self._sources(output).items():
            for data, test in self._tests_at(self._flow.step(name)):
                kept = self._sources(data, is_logit)
                tested = self._sources(test.tested, scores_only=True)
                if shared := next((each for each in tested if each in kept), None):
                    limit = _as_confidence(test.bound, kept[shared] and not tested[shared])
                    if 0 < limit < 1:
                        yield limit

    def _sources(self, name: str, is_logit: bool = False, scores_only: bool = False) -> _Tensors:
        """Find the tensors whose values arrive in this one, nearest first.

        With `scores_only`, it does not look behind a step that takes other columns than scores.
        """
        found = {name: is_logit}
        waiting = [name]
        for current in waiting:
            step = self._flow.step(current)
            if scores_only and self._takes_other_columns(step):
                continue
            for source in self._data_inputs(step):
                if source and source not in found:
                    found[source] = found[current] or step.op == "Sigmoid"
                    waiting.append(source)
        return found

    def _data_inputs(self, step: GraphStep) -> Sequence[str]:
        """Return the inputs whose values a step may pass on as confidences."""
        if step.op == "TopK" and step.position:
            return []
        if step.op in _PICK or step.op in _MOVE:
            return step.inputs[:1]
        if step.op == "Concat" and self._joins_columns(step):
            return step.inputs[1:2] if len(step.inputs) == 4 else step.inputs[-2:-1]
        if step.op in _MERGE:
            return step.inputs
        if step.op == "Where":
            return step.inputs[1:]
        if step.op in _SCATTER:
            return step.inputs[::2]
        if step.op == "Mul" and all(self._flow.constant(name) is None for name in step.inputs):
            return step.inputs  # a score times a mask, or times the objectness
        return []

    def _joins_columns(self, step: GraphStep) -> bool:
        """Return whether a Concat makes rows from the corners, the confidence and the class.

        A fourth input has the weights of a mask, or an angle.
        """
        return self._is_box_list and step.integer("axis", 0) != 0 and len(step.inputs) in (3, 4, 6)

    def _takes_other_columns(self, step: GraphStep) -> bool:
        """Return whether a step takes fixed columns other than the scores, such as a width."""
        if step.op == "Split":
            return step.integer("axis", 0) != 0 and not self._splits_off_scores(step)
        if step.op == "Gather" and len(step.inputs) > 1:
            axis: int | None = step.integer("axis", 0)
        elif step.op == "Slice" and len(step.inputs) > 1:
            axis = self._flow.last_integer(step.inputs[3]) if len(step.inputs) > 3 else 1
        else:
            return False
        start = self._flow.last_integer(step.inputs[1])
        if start is None or (axis == 0 and start == 0):  # It takes rows, or the only image.
            return False
        if self._is_box_list:
            return start not in (_CONFIDENCE_COLUMN, -2)
        return start < _CONFIDENCE_COLUMN

    def _splits_off_scores(self, step: GraphStep) -> bool:
        sizes = self._flow.constant(step.inputs[1]) if len(step.inputs) > 1 else None
        start = step.position if sizes is None else sizes.ravel()[: step.position].sum()
        return bool(start == _CONFIDENCE_COLUMN)

    def _tests_at(self, step: GraphStep) -> Iterator[tuple[str, _Test]]:
        """Yield each test that decides what a step keeps, with the input that it is kept from."""
        controls: list[tuple[str, str, bool]] = []  # data, control, and whether true keeps it
        if step.op in _PICK:
            controls = [(step.inputs[0], control, True) for control in step.inputs[1:]]
        elif step.op == "Mul" and len(self._data_inputs(step)) == 2:
            left, right = step.inputs
            controls = [(left, right, True), (right, left, True)]
        elif step.op == "Where" and len(step.inputs) == 3:
            condition, if_true, if_false = step.inputs
            if self._sources(if_true).keys().isdisjoint(self._sources(if_false)):
                controls = [(if_true, condition, True), (if_false, condition, False)]
        elif step.op in _SCATTER and len(step.inputs) == 3:
            controls = [(step.inputs[0], step.inputs[1], False)]
        elif step.op == "ThresholdedRelu" and "alpha" in step.attributes:
            bound = np.array(step.attributes["alpha"].f)
            yield step.inputs[0], _Test(tested=step.inputs[0], bound=bound)
        for data, control, true_keeps in controls:
            for test in self._tests_behind(control, true_keeps):
                yield data, test

    def _tests_behind(self, control: str, true_keeps: bool) -> Iterator[_Test]:
        """Yield the lower bounds that a mask or a list of indices is made from."""
        waiting = [(control, true_keeps)]
        seen = set(waiting)
        for name, keeps in waiting:
            step = self._flow.step(name)
            if test := self._lower_bound(step, keeps):
                yield test
            if step.op in _COMPARE or step.op in _NO_SELECTION:
                continue
            sources = {(source, keeps != (step.op == "Not")) for source in step.inputs}
            waiting += sorted(sources - seen)
            seen |= sources

    def _lower_bound(self, step: GraphStep, true_keeps: bool) -> _Test | None:
        """Return a step's test, if it keeps the values that are above a constant."""
        if step.op == "NonMaxSuppression" and len(step.inputs) == 5:
            tested = step.inputs[1]
            limit = step.inputs[4]
        elif step.op in _COMPARE and len(step.inputs) == 2:
            keeps_higher_first = step.op.startswith("Greater") == true_keeps
            tested, limit = step.inputs if keeps_higher_first else step.inputs[::-1]
        else:
            return None
        bound = self._flow.constant(limit)
        if bound is None or not bound.size or bound.dtype.kind != "f":
            return None
        return _Test(tested=tested, bound=bound)


def _as_confidence(bound: Array, is_logit: bool) -> float:
    """Return the number that the exporter was given: 0.05, not float32's 0.05000000075.

    A threshold equal to the limit is then allowed, for `>` as for `>=`. They differ only for a
    score that is equal to the limit in every bit. Of limits for each class, the highest counts.
    """
    highest = bound.max()
    if is_logit:
        return round(float(1 + np.tanh(float(highest) / 2)) / 2, 6)
    return float(str(highest if bound.dtype == np.float16 else np.float32(highest)))
