"""From a test's rates to a day on the line."""

from dataclasses import dataclass

from inspkg_packager.figures import Figures
from inspkg_packager.thresholds import Decision


@dataclass(frozen=True)
class Projection:
    """Items a day. None where the test set lacks the label that the figure depends on."""

    volume: int
    defect_rate: float
    escapes: float | None
    escapes_upper: float | None
    reinspections: float | None  # all that are decided NG
    false_rejects: float | None
    reviews: float | None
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
    caught, upper = daily(Decision.NG, defective=defects), figures.escapes.upper
    return Projection(
        volume,
        defect_rate,
        escapes=daily(Decision.OK, defective=defects),
        escapes_upper=defects and (None if upper is None else defects * upper),
        reinspections=rejected,
        false_rejects=daily(Decision.NG, good=volume - defects),
        reviews=daily(Decision.REVIEW, good=volume - defects, defective=defects),
        precision=caught / rejected if rejected and caught is not None else None,
    )
