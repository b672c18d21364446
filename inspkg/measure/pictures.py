"""Chooses the images that people must see, and puts the most serious ones first."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, get_args

from inspkg_gates.engine.pipeline import on_all_cores
from inspkg_gates.golden.verdict import items_of
from inspkg_gates.metrics.items import by_unit
from inspkg_packager.base.progress import Progress
from inspkg_packager.package.evidence import Outcome
from inspkg_packager.recipe.schema import PartSpec
from inspkg_packager.recipe.thresholds import Decision, Thresholds

if TYPE_CHECKING:  # It loads SQL, which a report on a table of results does not need.
    from inspkg.measure.drawing import Drawing, Painter

MOST_PICTURES = 2_000

# The most serious comes first.
Kind = Literal[
    "new escape",
    "relabeled",
    "removed defect",
    "new false reject",
    "changed",
    "escape",
    "error",
    "false reject",
]


@dataclass(frozen=True)
class Picture:
    """One image to show, and why. `drawing` is None if the image was not drawn."""

    outcome: Outcome
    kind: Kind
    before: Decision | None = None  # if the decision has changed
    part_decision: Decision | None = None
    note: str = ""
    drawing: "Drawing | None" = None

    @property
    def is_escape(self) -> bool:
        """Say whether a defect passes in this image. Another view may still stop its part."""
        return self.kind in ("new escape", "escape")

    @property
    def is_risk(self) -> bool:
        """Say whether this defect was caught before, and may now pass."""
        return self.kind in ("new escape", "relabeled", "removed defect")

    @property
    def part_escapes(self) -> bool:
        """Say whether this image's defective part passes in all its views."""
        return self.is_escape and self.part_decision == Decision.OK


def changed_or_wrong(outcomes: Sequence[Outcome], spec: PartSpec) -> list[Picture]:
    """List the images that differ from their reference decision, or that have a wrong decision."""
    found = []
    for outcome in outcomes:
        if outcome.decision == Decision.ERROR:
            found.append(Picture(outcome, "error", outcome.reference if outcome.changed else None))
        elif outcome.changed:
            found.append(Picture(outcome, _kind_of_change(outcome), outcome.reference))
        elif (outcome.label, outcome.decision) == ("defective", Decision.OK):
            found.append(Picture(outcome, "escape"))
        elif (outcome.label, outcome.decision) == ("good", Decision.NG):
            found.append(Picture(outcome, "false reject"))
    return most_serious_first(_with_parts(found, outcomes, spec))


def changed_since(
    before: Mapping[str, Decision | None], outcomes: Sequence[Outcome], spec: PartSpec
) -> list[Picture]:
    """List the images whose decision is not the one in `before`, which is keyed by SHA-256."""
    found = [
        Picture(outcome, _kind_of_change(outcome), before[outcome.sha256])
        for outcome in outcomes
        if before.get(outcome.sha256, outcome.decision) != outcome.decision
    ]
    return most_serious_first(_with_parts(found, outcomes, spec))


def most_serious_first(pictures: Iterable[Picture]) -> list[Picture]:
    """Sort pictures by their kind. Parts that escape come first, with their views together."""

    def rank(picture: Picture) -> tuple[int, bool, bool, str]:
        outcome = picture.outcome
        kind = get_args(Kind).index(picture.kind)
        return kind, not picture.part_escapes, outcome.label == "good", outcome.part or ""

    return sorted(pictures, key=rank)


def drawn(
    pictures: Sequence[Picture], painter: "Painter", thresholds: Thresholds, progress: Progress
) -> list[Picture]:
    """Return the same pictures, with a drawing for the first MOST_PICTURES of them."""

    def draw(picture: Picture) -> Picture:
        overlay = None if picture.outcome.score.error else thresholds
        drawing = painter.draw(picture.outcome.sha256, overlay, with_truth=picture.is_escape)
        return replace(picture, drawing=drawing)

    if pictures:
        _ = painter.pipeline  # Otherwise each thread would load the model.
    first = pictures[:MOST_PICTURES]
    return [*progress(on_all_cores(draw, first), "Drawing", len(first)), *pictures[MOST_PICTURES:]]


def _kind_of_change(outcome: Outcome) -> Kind:
    match outcome.label, outcome.decision:
        case "defective", Decision.OK:
            return "new escape"
        case "good", Decision.NG:
            return "new false reject"
    return "changed"


def _with_parts(
    pictures: Sequence[Picture], outcomes: Sequence[Outcome], spec: PartSpec
) -> list[Picture]:
    parts = by_unit(items_of(outcomes), spec).get("part", ()) if pictures else ()
    decisions = {part.name: part.decision for part in parts}
    return [replace(e, part_decision=decisions.get(e.outcome.part or "")) for e in pictures]
