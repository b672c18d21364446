"""Figures in words, the same at the terminal and in a report."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from inspkg_packager.base.text import counted
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.package.figures import Figures, Rate, Speed
from inspkg_packager.recipe.schema import GateLimits

if TYPE_CHECKING:
    from inspkg.measure.evaluation import SampleSize
    from inspkg_gates.metrics.localization import Localization
    from inspkg_gates.metrics.projection import Projection
    from inspkg_gates.metrics.spread import Spread


UNKNOWN = "cannot be calculated"

PERIOD_COLUMNS = ("Period", "Package", "Scores", "NG", "Review", "Error", "PSI", "Limit", "")


def percent(share: float | None) -> str:
    if share is None:
        return UNKNOWN
    # Never round a rare event to none, or a near miss to all.
    digits = next((d for d in range(2, 9) if 0 < round(100 * share, d) < 100), 2)
    return f"{100 * share:.{digits}f} %"


def number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.3f}"


def fraction(rate: Rate) -> str:
    return f"{rate.count:,} / {rate.of:,}"


def rate_text(rate: Rate) -> str:
    return f"{fraction(rate)} = {percent(rate.rate)}" if rate.of else UNKNOWN


def rate_rows(figures: Figures) -> list[tuple[str, Rate, bool]]:
    """Each rate's name, and whether it is one where the upper limit is the worry."""
    undecided = figures.reviews.count + figures.errors.count
    return [
        ("Escapes, of the defective", figures.escapes, True),
        ("False rejects, of the good", figures.false_rejects, True),
        ("Sent to review, of all", figures.reviews, True),
        ("No valid result (ERROR), of all", figures.errors, True),
        ("Defective, of the accepted", figures.accepted_defective, True),
        ("Right and automatic, of all", figures.automatic_yield, False),
        (f"Right, of the automatic ({undecided} left out)", figures.automatic_accuracy, False),
    ]


def summary_rows(figures: Figures) -> list[tuple[str, str]]:
    return [
        ("Precision", percent(figures.precision)),
        ("Recall", percent(figures.recall)),
        ("F1", number(figures.f1)),
        ("Kappa", number(figures.kappa)),
        ("AUROC", number(figures.auroc)),
    ]


def sample_size(size: "SampleSize", figures: Figures) -> str:
    target, unit, escapes = f"{100 * size.target:g} %", figures.unit, figures.escapes
    if size.shown:
        return f"This set shows an escape rate under {target}, with 95 % confidence."
    if size.with_no_escape is None:
        return f"No set can show an escape rate under {target}."
    more = (
        f", or {size.with_these_escapes:,} with only {escapes.count} missed"
        if escapes.count and size.with_these_escapes
        else ""
    )
    return (
        f"Showing an escape rate under {target} takes {size.with_no_escape:,} defective {unit}s "
        f"with none missed{more}. This set decided {size.decided:,}."
    )


def uses(earlier: int) -> str:
    if not earlier:
        return "This is the first use of these images on record."
    return (
        f"These images had been used {counted(earlier, 'time')} before this run. "
        "Choices made after each look slowly fit a system to its test."
    )


def takt(speed: Speed) -> str:
    unit = "part" if speed.per_part else "image"
    verdict = "within" if speed.within_takt else "OVER"
    against = f", {verdict} the takt of {speed.takt_ms:g} ms" if speed.takt_ms else ""
    return (
        f"The slowest {unit}, plus {speed.allowance_ms:g} ms allowed for capture and the reject "
        f"signal, takes {speed.cycle_ms:.1f} ms{against}: {speed.per_minute:,.0f} {unit}s a minute."
    )


def timings(speed: Speed) -> Iterator[tuple[str, ...]]:
    totals = {"per image": speed.per_image, "per part": speed.per_part}
    stages = {
        name: speed.stages[name] for name in ("decode", "preprocess", "inference", "decision")
    }
    for name, timing in (stages | totals).items():
        if timing:
            yield name, *(f"{ms:.1f}" for ms in (timing.median, timing.p99, timing.slowest))


def spread(values: "Spread", unit: str) -> str:
    return f"median {values.median:.1f}, p95 {values.p95:.1f} and worst {values.worst:.1f} {unit}"


def localization(found: "Localization") -> str:
    text = (
        f"In {counted(found.images, 'image')}, {found.found} of {found.found + found.missed} true "
        f"defects were found and {found.missed} missed, with {found.extra} extra. "
        f"Found means {found.rule}."
    )
    if found.center_error:
        error = spread(found.center_error, "pixels")
        text += f" Their mean overlap (IoU) is {found.mean_overlap:.2f}; center error is {error}."
    return text


def projection_rows(day: "Projection") -> list[tuple[str, str]]:
    def amount(value: float | None) -> str:
        if value is None:
            return UNKNOWN
        return (
            f"{value:,.0f}"
            if value >= 1000
            else f"{value:.3g}"
            if value < 1
            else f"{round(value, 2):g}"
        )

    def bounded(value: float | None, upper: float | None) -> str:
        return amount(value) + (f" (at most {amount(upper)})" if upper else "")

    return [
        ("Escapes", bounded(day.escapes, day.escapes_upper)),
        ("Judged NG, to re-inspect", amount(day.reinspections)),
        ("Good among those", bounded(day.false_rejects, day.false_rejects_upper)),
        ("Sent to review", amount(day.reviews)),
        ("No valid result", amount(day.errors)),
        ("Precision on the line", percent(day.precision)),
    ]


def projected_day(day: "Projection", figures: Figures) -> str:
    return (
        f"A day of {counted(day.volume, figures.unit)}, {100 * day.defect_rate:g} % of them "
        f"defective, at these rates per {figures.unit}:"
    )


def angles(errors: "Spread") -> str:
    return f"Over {counted(errors.count, 'image')}, the angle error is {spread(errors, 'degrees')}."


def timed_on(speed: Speed) -> str:
    return (
        f"{counted(speed.images, 'image')} of up to {speed.largest[0]} x {speed.largest[1]} "
        f"pixels ran one at a time on {speed.machine}. Beyond the allowance, that leaves out "
        "capture, transfer, the reject signal and whatever else the line PC has to do."
    )


def scores_checked(evidence: Evidence, limits: GateLimits) -> str:
    if not evidence.scores_checked:
        return (
            "Only decisions were checked. With no training tool's scores for this model, nothing "
            "proves that the recipe does what training did."
        )
    gap = max(outcome.score_gap for outcome in evidence.outcomes)
    return (
        f"The training tool's {counted(evidence.scores_checked, 'score')} matched to {gap:.1g} "
        f"(tolerance {limits.score_tolerance:g})."
    )
