"""Estimates a day on the line from the rates of a test."""

from dataclasses import dataclass

from inspkg_packager.package.figures import Figures, Label, Rate
from inspkg_packager.recipe.thresholds import Decision


@dataclass(frozen=True)
class Projection:
    """Items per day. A figure is None if the test set has no item with the label it needs."""

    volume: int
    defect_rate: float
    escapes: float | None
    escapes_upper: float | None
    reinspections: float | None  # all that are decided NG
    false_rejects: float | None
    false_rejects_upper: float | None
    reviews: float | None
    errors: float | None
    precision: float | None  # differs from that of the test set, which has more defects


def project(figures: Figures, volume: int, defect_rate: float) -> Projection:
    """Estimate the daily counts for a line with this volume and defect rate."""
    defects = volume * defect_rate
    good = volume - defects
    rejected = _daily(figures, Decision.NG, good=good, defective=defects)
    caught = _daily(figures, Decision.NG, defective=defects)
    return Projection(
        volume=volume,
        defect_rate=defect_rate,
        escapes=_daily(figures, Decision.OK, defective=defects),
        escapes_upper=_at_most(figures.escapes, defects),
        reinspections=rejected,
        false_rejects=_daily(figures, Decision.NG, good=good),
        false_rejects_upper=_at_most(figures.false_rejects, good),
        reviews=_daily(figures, Decision.REVIEW, good=good, defective=defects),
        errors=_daily(figures, Decision.ERROR, good=good, defective=defects),
        precision=caught / rejected if rejected and caught is not None else None,
    )


def _daily(
    figures: Figures, decision: Decision, *, good: float = 0, defective: float = 0
) -> float | None:
    """Return how many of these good and defective items would get the decision."""
    items_by_label: dict[Label, float] = {"good": good, "defective": defective}
    total = 0.0
    for label, items in items_by_label.items():
        if not items:
            continue
        counts = figures.confusion[label]
        if not any(counts.values()):
            return None
        total += items * counts[decision] / sum(counts.values())
    return total


def _at_most(rate: Rate, items: float) -> float | None:
    if not items:
        return items
    return None if rate.upper is None else items * rate.upper
