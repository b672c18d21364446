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
    name: str
    label: Label
    decision: Decision
    score: float | None = None
    part: str | None = None
    view: str | None = None
    groups: frozenset[tuple[str, str]] = frozenset()  # column and value

    @property
    def escape(self) -> bool:
        return self.label == "defective" and self.decision == Decision.OK

    @property
    def false_reject(self) -> bool:
        return self.label == "good" and self.decision == Decision.NG

    @property
    def review(self) -> bool:
        return self.decision == Decision.REVIEW

    @property
    def error(self) -> bool:
        return self.decision == Decision.ERROR

    @property
    def fault(self) -> str | None:
        if self.error:
            return "error"
        return "escape" if self.escape else "false reject" if self.false_reject else None


def groups_of(columns: dict[str, str], defect: str | None) -> frozenset[tuple[str, str]]:
    """An image with several kinds of defect, joined by semicolons, counts under each."""
    kinds = (kind.strip() for kind in (defect or "").split(";"))
    return frozenset([*columns.items(), *(("defect", kind) for kind in kinds if kind)])


def by_unit(
    images: Sequence[Item], spec: PartSpec, first: Unit | None = None
) -> dict[Unit, Sequence[Item]]:
    """Parts come first where they are named, because parts are what ships."""
    if not (spec.views or any(image.part for image in images)):
        if first == "part":
            raise BadInput("No parts are named, so there are no figures per part.")
        return {"image": images}
    parts = _parts(images, spec)
    return (
        {"image": images, "part": parts} if first == "image" else {"part": parts, "image": images}
    )


def _parts(images: Sequence[Item], spec: PartSpec) -> list[Item]:
    parts: dict[str, list[Item]] = {}
    for image in images:
        parts.setdefault(image.part or image.name, []).append(image)
    return [_merged(name, views, spec) for name, views in parts.items()]


def _merged(name: str, views: list[Item], spec: PartSpec) -> Item:
    decision = part_decision(spec, [(view.view, view.decision) for view in views])
    scores = [view.score for view in views if view.score is not None]
    return Item(
        name,
        "defective" if any(view.label == "defective" for view in views) else "good",
        decision,
        max(scores) if len(scores) == len(views) and decision != Decision.ERROR else None,
        # What differs between its views, such as the lighting, says nothing of the part.
        groups=frozenset(
            g
            for v in views
            for g in v.groups
            if g[0] == "defect" or all(g in o.groups for o in views)
        ),
    )
