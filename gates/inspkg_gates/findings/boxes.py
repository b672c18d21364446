"""Turns a detector's candidate boxes into scores and findings. Every detector family ends here."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from inspkg_gates.errors import NoResult
from inspkg_gates.findings.outlines import Piece, upright_box
from inspkg_gates.findings.reading import Context, Reading
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.findings import Finding
from inspkg_packager.package.rule import GRADES, Rule
from inspkg_packager.recipe.outputs import Detection
from inspkg_packager.recipe.thresholds import levels

_FORMAT_ADVICE = "Check `format`, `box_order` and `box_units` in the recipe."
_SHORTEST_FULL_LIST = 100  # Exporters keep the best 100, 300 or more boxes.
_LARGEST_FRACTION = 1.5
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
    # Gives a candidate its mask or its rotation. None means that it is not a finding after all.
    shape: Callable[[int, Finding], Piece | None] | None = None
    list_ends_at: float = 0.0  # the weakest confidence, if the model's list has a fixed length


def read_boxes(spec: Detection, candidates: Candidates, context: Context) -> Reading:
    """Return the highest confidence of each class, and the findings in the frame's pixels."""
    best = candidates.chances.max(axis=1).astype(np.float64)
    kept = np.flatnonzero(best >= spec.min_confidence)
    if context.checks_boxes:
        _refuse_fractions(candidates.corners[kept], context)
    corners = candidates.corners[kept].reshape(-1, 2, 2)
    bounds = context.geometry.in_frame(corners, clip=candidates.clip).reshape(-1, 4)
    if context.ignore:
        counts = ~context.ignore.hides_boxes(bounds)
        kept = kept[counts]
        bounds = bounds[counts]
    chances = candidates.chances[kept].astype(np.float64)

    rule = None if candidates.shape else context.rule_to_show
    classes = _worst_classes(chances, rule) if rule and rule.uses_shares else chances.argmax(axis=1)
    confidences = chances[np.arange(len(kept)), classes]
    order = np.argsort(-confidences, kind="stable")
    if candidates.suppress:
        order = order[candidates.suppress(kept[order], classes[order], context.most_findings)]
    order = order[: context.most_findings]
    ends_at = candidates.list_ends_at
    if len(order) == context.most_findings:
        ends_at = max(ends_at, float(confidences[order[-1]]))

    pieces = {}
    dropped = []
    for place in order.tolist():
        name = spec.classes[classes[place]]
        box = upright_box(name, float(confidences[place]), bounds[place].tolist())
        if piece := candidates.shape(int(kept[place]), box) if candidates.shape else Piece(box):
            pieces[place] = piece
        else:
            dropped.append(box)
    if context.rule and context.checks_boxes:
        _refuse_inside_out([*dropped, *(piece.finding for piece in pieces.values())], context.rule)
    if dropped:  # They give no score either.
        chances = chances[list(pieces)]
    scores, runners_up = _class_scores(spec, chances)
    return Reading(
        score=max(scores.values()),
        classes=scores,
        runners_up=runners_up,
        list_ends_at=ends_at if ends_at >= spec.min_confidence else 0.0,
        pieces=list(pieces.values()),
    )


def end_of_list(chances: Array) -> float:
    """Return the weakest confidence in a model's finished list, if the list may have been cut."""
    return float(chances.max(axis=1).min()) if len(chances) >= _SHORTEST_FULL_LIST else 0.0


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


def _refuse_inside_out(findings: Iterable[Finding], rule: Rule) -> None:
    """Refuse an impossible box if it reaches a threshold. YOLO26 gives weak ones now and then."""
    for finding in findings:
        if (
            finding.is_inside_out
            and finding.confidence >= levels(rule.thresholds, finding.defect)[0]
        ):
            raise NoResult(
                "The model gave a box that is inside out: it ends before it starts.",
                f"{_FORMAT_ADVICE} If they are correct, the model needs more training.",
            )


def _refuse_fractions(corners: Array, context: Context) -> None:
    """Refuse fractions that are read as pixels. The scores are right even so, and hide that."""
    is_large_input = min(context.geometry.size) >= _SMALLEST_INPUT
    if is_large_input and 0 < np.abs(corners).max(initial=0) < _LARGEST_FRACTION:
        raise NoResult(
            "All boxes of the model are in the first pixel of the image. "
            "They seem to be fractions of the image size.",
            _FORMAT_ADVICE,
        )


def _class_scores(spec: Detection, chances: Array) -> tuple[dict[str, float], dict[str, float]]:
    best = chances.argmax(axis=1)
    scores = {
        name: float(chances[best == index, index].max(initial=0))
        for index, name in enumerate(spec.classes)
    }
    runners_up = {
        name: highest
        for name, highest in zip(spec.classes, chances.max(axis=0, initial=0).tolist(), strict=True)
        if highest > scores[name] and highest >= spec.min_confidence
    }
    return scores, runners_up


def _worst_classes(chances: Array, rule: Rule) -> Array:
    """Return each candidate's class with the worst decision. In a tie, the likeliest wins."""
    reached = sum(chances >= list(rule.levels(grade).values()) for grade in GRADES)
    return np.asarray((reached + chances / 2).argmax(axis=1))
