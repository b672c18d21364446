"""From a test's rates to a day on the line."""

from dataclasses import dataclass

from inspkg_packager.package.figures import Figures, Rate
from inspkg_packager.recipe.thresholds import Decision


@dataclass(frozen=True)
class Projection:
    """Items a day. None where the test set lacks the label that the figure depends on."""

    volume: int
    defect_rate: float
    escapes: float | None
    escapes_upper: float | None
    reinspections: float | None  # all that are decided NG
    false_rejects: float | None
    false_rejects_upper: float | None
    reviews: float | None
    errors: float | None
    precision: float | None  # a test set is rich in defects, so its own does not carry over


def project(figures: Figures, volume: int, defect_rate: float) -> Projection:
    defects = volume * defect_rate

    def daily(decision: Decision, *, good: float = 0, defective: float = 0) -> float | None:
        total = 0.0
        for counts, items in zip(
            (figures.confusion["good"], figures.confusion["defective"]),
            (good, defective),
            strict=True,
        ):
            if items and not any(counts.values()):
                return None
            total += items and items * counts[decision] / sum(counts.values())
        return total

    rejected = daily(Decision.NG, good=volume - defects, defective=defects)
    caught = daily(Decision.NG, defective=defects)
    return Projection(
        volume,
        defect_rate,
        escapes=daily(Decision.OK, defective=defects),
        escapes_upper=_at_most(figures.escapes, defects),
        reinspections=rejected,
        false_rejects=daily(Decision.NG, good=volume - defects),
        reviews=daily(Decision.REVIEW, good=volume - defects, defective=defects),
        errors=daily(Decision.ERROR, good=volume - defects, defective=defects),
        false_rejects_upper=_at_most(figures.false_rejects, volume - defects),
        precision=caught / rejected if rejected and caught is not None else None,
    )


def _at_most(rate: Rate, items: float) -> float | None:
    return items and (None if rate.upper is None else items * rate.upper)
