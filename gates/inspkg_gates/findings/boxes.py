"""Turns a detector's candidate boxes into scores and findings. Every detector family ends here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inspkg_gates.errors import NoResult
from inspkg_gates.findings.outlines import Piece, upright_box
from inspkg_gates.findings.reading import Context, Reading
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.findings import Finding
from inspkg_packager.package.rule import GRADES, Rule
from inspkg_packager.recipe.outputs import Detection
from inspkg_packager.recipe.thresholds import Decision

_FORMAT_ADVICE = "Check `format`, `box_order` and `box_units` in the recipe."
_SHORTEST_FULL_LIST = 100  # Exporters keep the best 100, 300 or more boxes.
_SHORTEST_FIXED_LIST = 20  # A shorter fixed list has one row for each thing that is looked for.
_SAME_BOX = 0.8  # IoU
_FIRST_PIXEL = 1.5
_SMALLEST_INPUT = 32  # In a smaller input, a real box may look like fractions.

Suppression = Callable[[Array, Array, int], Array]
"""Takes candidates (strongest first), their classes and a most, and returns the places to keep."""


@dataclass(frozen=True)
class Candidates:
    """All boxes that a model has proposed, and how its family treats them."""

    corners: Array  # x1, y1, x2 and y2 in the pixels of the model's input
    chances: Array  # for each candidate, the confidence of each class
    suppress: Suppression | None = None  # None if the model gives a finished list
    clip: bool = True  # whether the training tool keeps boxes inside the image
    # Gives a candidate its mask or its rotation. None means that its training tool drops it.
    shape: Callable[[int, Finding], Piece | None] | None = None
    is_always_full: bool = False  # as the queries of DETR are


class _Proposal(NamedTuple):
    """Some candidates, each with one class and its confidence for that class."""

    candidates: Array
    classes: Array
    confidences: Array

    def take(self, places: Array) -> "_Proposal":
        return _Proposal(*(column[places] for column in self))


def read_boxes(spec: Detection, candidates: Candidates, context: Context) -> Reading:
    """Return the highest confidence of each class, and the findings in the frame's pixels."""
    chances = candidates.chances
    counted = np.flatnonzero(chances.max(axis=1).astype(np.float64) >= spec.min_confidence)
    if context.checks_boxes:
        _refuse_fractions(candidates.corners[counted], context)
    counted, hidden = _without_ignored(spec, candidates, counted, context)

    rule = None if candidates.shape else context.rule_to_show
    found = _strongest(candidates, _with_best_class(chances, counted, rule), context)
    pieces = _pieces(spec, candidates, found, context)
    # The training tool drops a box with no shape, so it gives no score. It remains a runner-up.
    has_shape = [not piece.finding.may_repeat for piece in pieces]
    scoring = counted if all(has_shape) else found.candidates[has_shape]
    scores = _class_scores(spec, chances[scoring])
    score = max(scores.values())

    ends = [_end_of_models_list(spec, candidates, context), _end_of(found, context)]
    if context.rule_to_show:
        pieces = [p for p in pieces if not p.finding.may_repeat or p.finding.confidence > score]
    else:
        seconds = _second_classes(spec, candidates, found, counted, context)
        ends.append(_end_of(seconds, context))
        more = _pieces(spec, candidates, seconds, context)
        pieces = [*_with_repeats_marked(pieces), *(p.changed(may_repeat=True) for p in more)]
        pieces.sort(key=lambda piece: -piece.finding.confidence)
    highest = chances[counted].max(axis=0, initial=0).tolist()
    return Reading(
        score=score,
        classes=scores,
        runners_up={
            name: value
            for name, value in zip(spec.classes, highest, strict=True)
            if value > scores[name] and value >= spec.min_confidence
        },
        list_ends_at=max(ends),
        pieces=[*pieces, *hidden],
    )


def suppression_of(corners: Array, iou: float) -> Suppression:
    """Return greedy non-maximum suppression within each class."""

    def suppress(candidates: Array, classes: Array, most: int) -> Array:
        low = corners[candidates, :2]
        high = corners[candidates, 2:]
        areas = (high - low).prod(axis=1)
        waiting = np.arange(len(candidates))
        kept: list[int] = []
        while waiting.size and len(kept) < most:
            best = waiting[0]
            waiting = waiting[1:]
            kept.append(best)
            sides = np.minimum(high[waiting], high[best]) - np.maximum(low[waiting], low[best])
            shared = sides.clip(0).prod(axis=1)
            overlaps = shared > iou * (areas[waiting] + areas[best] - shared).clip(0)
            waiting = waiting[~(overlaps & (classes[waiting] == classes[best]))]
        return np.array(kept, int)

    return suppress


def _without_ignored(
    spec: Detection, candidates: Candidates, chosen: Array, context: Context
) -> tuple[Array, list[Piece]]:
    """Return the candidates that still count, and the findings under the ignore mask.

    In another tile, such a finding may go on beyond the mask.
    """
    if not context.ignore:
        return chosen, []
    everything = _with_best_class(candidates.chances, chosen, None)
    is_hidden = context.ignore.hides_boxes(_in_frame(candidates, chosen, context))
    found = _surviving(candidates, everything, context.most_findings)
    hidden = everything.take(found[is_hidden[found]])
    if candidates.suppress:  # The suppressed duplicates of an ignored box must not come back.
        overlaps = _iou(candidates.corners[chosen], candidates.corners[hidden.candidates])
        is_same_class = everything.classes[:, None] == hidden.classes
        is_duplicate = ((overlaps > spec.nms_iou) & is_same_class).any(axis=1)
        is_duplicate[found] = False
        is_hidden |= is_duplicate
    unrated = hidden._replace(confidences=np.zeros(len(hidden.classes)))
    return chosen[~is_hidden], _pieces(spec, candidates, unrated, context)


def _with_repeats_marked(pieces: Sequence[Piece]) -> list[Piece]:
    """Mark each box that a stronger box of another class has too. Lists have a row for each."""
    bounds = np.array([piece.finding.bounds for piece in pieces]).reshape(-1, 4)
    classes = np.array([piece.finding.defect for piece in pieces])
    is_same_box = (_iou(bounds, bounds) > _SAME_BOX) & (classes[:, None] != classes)
    repeats = np.tril(is_same_box).any(axis=1).tolist()
    return [p.changed(may_repeat=True) if r else p for p, r in zip(pieces, repeats, strict=True)]


def _iou(first: Array, second: Array) -> Array:
    """Return the intersection over union of each first box with each second box."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum(first[:, None, 2:], second[:, 2:])
    shared = (high - low).clip(0).prod(axis=2)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second)]
    return np.asarray(shared / (areas[0][:, None] + areas[1] - shared).clip(1e-9))


def _with_best_class(chances: Array, chosen: Array, rule: Rule | None) -> _Proposal:
    """Give each candidate its likeliest class, or with class thresholds its worst one."""
    own = chances[chosen].astype(np.float64)
    ranks = own
    if rule and rule.uses_shares:
        ranks = sum(own >= list(rule.levels(grade).values()) for grade in GRADES) + own / 2
    classes = ranks.argmax(axis=1)
    return _Proposal(chosen, classes, own[np.arange(len(chosen)), classes])


def _second_classes(
    spec: Detection, candidates: Candidates, found: _Proposal, chosen: Array, context: Context
) -> _Proposal:
    """Return the candidates that are confident of a second class, and are no finding of it yet.

    Without them, a long scratch could pass as one of the allowed pits.
    """
    own = candidates.chances[chosen].astype(np.float64)
    own[np.arange(len(chosen)), own.argmax(axis=1)] = 0
    rows, classes = np.nonzero(own >= spec.min_confidence)
    seconds = _Proposal(chosen[rows], classes, own[rows, classes])
    if not len(rows):
        return seconds
    both = _Proposal(*map(np.concatenate, zip(found, seconds, strict=True)))
    places = _surviving(candidates, both, 2 * context.most_findings)
    return both.take(places[places >= len(found.classes)][: context.most_findings])


def _strongest(candidates: Candidates, proposal: _Proposal, context: Context) -> _Proposal:
    return proposal.take(_surviving(candidates, proposal, context.most_findings))


def _surviving(candidates: Candidates, proposal: _Proposal, most: int) -> Array:
    order = np.argsort(-proposal.confidences, kind="stable")
    if candidates.suppress:
        order = order[
            candidates.suppress(proposal.candidates[order], proposal.classes[order], most)
        ]
    return order[:most]


def _pieces(
    spec: Detection, candidates: Candidates, proposal: _Proposal, context: Context
) -> list[Piece]:
    bounds = _in_frame(candidates, proposal.candidates, context)
    pieces = []
    for index, label, confidence, place in zip(
        *(a.tolist() for a in (*proposal, bounds)), strict=True
    ):
        box = upright_box(spec.classes[label], confidence, place)
        piece = candidates.shape(index, box) if candidates.shape else Piece(box)
        piece = piece or Piece(box).changed(may_repeat=True)
        if confidence and piece.finding.is_inside_out:
            _refuse_if_it_decides(candidates.chances[index], context)
        pieces.append(piece)
    return pieces


def _in_frame(candidates: Candidates, chosen: Array, context: Context) -> Array:
    corners = candidates.corners[chosen].reshape(-1, 2, 2)
    return context.geometry.in_frame(corners, clip=candidates.clip).reshape(-1, 4)


def _end_of(proposal: _Proposal, context: Context) -> float:
    is_full = len(proposal.confidences) == context.most_findings
    return float(proposal.confidences[-1]) if is_full else 0.0


def _end_of_models_list(spec: Detection, candidates: Candidates, context: Context) -> float:
    """Return the weakest confidence in a model's own list, if the model may have cut the list."""
    least = _SHORTEST_FIXED_LIST if context.has_fixed_length else _SHORTEST_FULL_LIST
    is_full = not candidates.suppress and len(candidates.chances) >= least
    if not (is_full or candidates.is_always_full):
        return 0.0
    weakest = float(candidates.chances.max(axis=1).min(initial=1))
    return weakest if weakest >= spec.min_confidence else 0.0


def _refuse_if_it_decides(chances: Array, context: Context) -> None:
    """Refuse a box that is inside out, if it reaches a threshold. YOLO26 gives weak ones."""
    if not (context.rule and context.checks_boxes):
        return
    if (chances.astype(np.float64) >= list(context.rule.levels(Decision.REVIEW).values())).any():
        raise NoResult(
            "The model gave a box that is inside out: it ends before it starts.",
            f"{_FORMAT_ADVICE} If they are correct, the model needs more training.",
        )


def _refuse_fractions(corners: Array, context: Context) -> None:
    """Refuse fractions that are read as pixels. The scores are right even so, and hide that."""
    is_large_input = min(context.geometry.size) >= _SMALLEST_INPUT
    if is_large_input and 0 < np.abs(corners).max(initial=0) < _FIRST_PIXEL:
        raise NoResult(
            "All boxes of the model are in the first pixel of the image. "
            "They seem to be fractions of the image size.",
            _FORMAT_ADVICE,
        )


def _class_scores(spec: Detection, chances: Array) -> dict[str, float]:
    best = chances.argmax(axis=1)
    return {
        name: float(chances[best == index, index].max(initial=0))
        for index, name in enumerate(spec.classes)
    }
