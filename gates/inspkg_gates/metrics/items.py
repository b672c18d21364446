"""What is counted: an image, or a part made of images."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspkg_gates.datasets.parts import part_decision
from inspkg_packager.base.errors import BadInput
from inspkg_packager.package.figures import Label, Unit
from inspkg_packager.recipe.schema import PartSpec
from inspkg_packager.recipe.thresholds import Decision


@dataclass(frozen=True)
class Item:
    """An image or a part, with its label and its decision."""

    name: str
    label: Label
    decision: Decision
    score: float | None = None
    part: str | None = None
    view: str | None = None
    groups: frozenset[tuple[str, str]] = frozenset()  # column and value

    @property
    def escape(self) -> bool:
        """Return whether the item is defective and was decided OK."""
        return self.label == "defective" and self.decision == Decision.OK

    @property
    def false_reject(self) -> bool:
        """Return whether the item is good and was decided NG."""
        return self.label == "good" and self.decision == Decision.NG

    @property
    def review(self) -> bool:
        """Return whether the item was decided REVIEW."""
        return self.decision == Decision.REVIEW

    @property
    def error(self) -> bool:
        """Return whether the item gave ERROR."""
        return self.decision == Decision.ERROR

    @property
    def fault(self) -> str | None:
        """Return "error", "escape" or "false reject", or None if the item is none of these."""
        if self.error:
            return "error"
        if self.escape:
            return "escape"
        return "false reject" if self.false_reject else None


def groups_of(columns: dict[str, str], defect: str | None) -> frozenset[tuple[str, str]]:
    """Return the groups of an image. Each defect in a list with semicolons is a group."""
    kinds = (kind.strip() for kind in (defect or "").split(";"))
    return frozenset([*columns.items(), *(("defect", kind) for kind in kinds if kind)])


def by_unit(
    images: Sequence[Item], spec: PartSpec, first: Unit | None = None
) -> dict[Unit, Sequence[Item]]:
    """Return the items as images, and as parts if parts are named.

    Parts come first unless `first` says otherwise, because the customer receives parts.
    """
    if not (spec.views or any(image.part for image in images)):
        if first == "part":
            raise BadInput("No parts are named, so there are no results per part.")
        return {"image": images}
    parts = _parts(images, spec)
    if first == "image":
        return {"image": images, "part": parts}
    return {"part": parts, "image": images}


def _parts(images: Sequence[Item], spec: PartSpec) -> list[Item]:
    parts: dict[str, list[Item]] = {}
    for image in images:
        parts.setdefault(image.part or image.name, []).append(image)
    return [_merged(name, views, spec) for name, views in parts.items()]


def _merged(name: str, views: list[Item], spec: PartSpec) -> Item:
    decision = part_decision(spec, [(view.view, view.decision) for view in views])
    scores = [view.score for view in views if view.score is not None]
    is_scored = len(scores) == len(views) and decision != Decision.ERROR
    # A group that differs between the views, such as the lighting, does not describe the part.
    shared = frozenset.intersection(*(view.groups for view in views))
    defects = {group for view in views for group in view.groups if group[0] == "defect"}
    return Item(
        name=name,
        label="defective" if any(view.label == "defective" for view in views) else "good",
        decision=decision,
        score=max(scores) if is_scored else None,
        groups=shared | defects,
    )
