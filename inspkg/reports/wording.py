"""Puts figures into words, which are the same in the terminal and in a report."""

from collections.abc import Iterator
from decimal import ROUND_FLOOR, Context, Decimal
from typing import TYPE_CHECKING

from inspkg_packager.base.text import counted
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.package.figures import Figures, Rate, Speed
from inspkg_packager.recipe.schema import GateLimits

if TYPE_CHECKING:  # These load NumPy, which a rollback must not need.
    from inspkg.measure.evaluation import SampleSize
    from inspkg_gates.metrics.localization import Localization
    from inspkg_gates.metrics.projection import Projection
    from inspkg_gates.metrics.spread import Spread


UNKNOWN = "cannot be calculated"

PERIOD_COLUMNS = (
    "Period",
    "Package",
    "Scores",
    "NG",
    "Review",
    "Error",
    "Over takt",
    "PSI",
    "PSI limit",
    "",
)

_STAGES = ("decode", "preprocess", "inference", "decision")


def percent(share: float | None) -> str:
    """Format a share as a percentage, with enough digits that it is not rounded to 0 or 100."""
    if share is None:
        return UNKNOWN
    digits = next((n for n in range(2, 9) if 0 < round(100 * share, n) < 100), 2)
    return f"{100 * share:.{digits}f} %"


def number(value: float | None) -> str:
    """Format a figure with three decimals."""
    return UNKNOWN if value is None else f"{value:.3f}"


def score(value: float) -> str:
    """Format a score. It is rounded down, so that it never seems to reach a higher threshold."""
    return str(Decimal(repr(value)).quantize(Decimal("0.001"), ROUND_FLOOR, Context(prec=400)))


def fraction(rate: Rate) -> str:
    """Format a rate as its two counts, such as `1 / 40`."""
    return f"{rate.count:,} / {rate.of:,}"


def rate_text(rate: Rate) -> str:
    """Format a rate as its counts and its percentage, such as `1 / 40 = 2.50 %`."""
    return f"{fraction(rate)} = {percent(rate.rate)}" if rate.of else UNKNOWN


def rate_rows(figures: Figures) -> list[tuple[str, Rate, bool]]:
    """List each rate with its name, and with True if its upper limit should be shown."""
    undecided = figures.reviews.count + figures.errors.count
    left_out = f" ({undecided} left out)" if undecided else ""
    return [
        ("Escapes / defective items", figures.escapes, True),
        ("False rejects / good items", figures.false_rejects, True),
        ("Sent to review / all items", figures.reviews, True),
        ("No valid result (ERROR) / all items", figures.errors, True),
        ("Escapes / items with the decision OK", figures.accepted_defective, True),
        ("Correct decisions / all items", figures.automatic_yield, False),
        (f"Correct decisions / OK and NG items{left_out}", figures.automatic_accuracy, False),
    ]


def summary_rows(figures: Figures) -> list[tuple[str, str]]:
    """List the usual figures of a classifier, each with its name."""
    return [
        ("Precision", percent(figures.precision)),
        ("Recall", percent(figures.recall)),
        ("F1", number(figures.f1)),
        ("Kappa", number(figures.kappa)),
        ("AUROC", number(figures.auroc)),
    ]


def sample_size(size: "SampleSize", figures: Figures) -> str:
    """Say whether the set shows the target escape rate, or how large a set must be for that."""
    target = f"{100 * size.target:g} %"
    if size.shown:
        return f"This set proves an escape rate under {target}, with 95 % confidence."
    if size.with_no_escape is None:
        return f"No set can prove an escape rate under {target}."
    defective = f"defective {figures.unit}"
    needed = f"{counted(size.with_no_escape, defective)} and no escape"
    if figures.escapes.count and size.with_these_escapes:
        escapes = counted(figures.escapes.count, "escape")
        needed += f". With {escapes}, it needs {size.with_these_escapes:,}"
    available = f"only {counted(size.decided, defective)}" if size.decided else f"no {defective}"
    if size.decided < figures.escapes.of:
        available += " with a valid result"
    return (
        f"To prove an escape rate under {target}, a set needs {needed}. This set has {available}."
    )


def uses(earlier: int) -> str:
    """Say how often the images were used before, and why that matters."""
    if not earlier:
        return "The registry has no record that these images were used before this run."
    return (
        f"These images were used {counted(earlier, 'time')} before this run. If you used those "
        "results to improve the model or the thresholds, test again with new images."
    )


def takt(speed: Speed) -> str:
    """Say how long the slowest item takes, and whether that is within the takt time."""
    unit = "part" if speed.per_part else "image"
    sentences = [f"The slowest {unit} takes {speed.cycle_ms:.1f} ms."]
    if speed.allowance_ms:
        sentences.append(
            f"This includes {speed.allowance_ms:g} ms allowed for capture and the reject signal."
        )
    if speed.takt_ms:
        verdict = "within" if speed.within_takt else "OVER"
        sentences.append(f"This is {verdict} the takt time of {speed.takt_ms:g} ms.")
    if speed.roll and speed.takt_ms:
        required, width = speed.roll
        sentences.append(
            f"The roll is {width:g} mm wide and runs at {required:g} m/min. "
            f"This PC is fast enough for {required * speed.takt_ms / speed.cycle_ms:,.1f} m/min."
        )
    sentences.append(
        f"At this slowest speed, the PC inspects {speed.per_minute:,.0f} {unit}s per minute."
    )
    return " ".join(sentences)


def timings(speed: Speed) -> Iterator[tuple[str, ...]]:
    """Yield a row for each stage and total: its name, median, p99 and slowest time in ms."""
    stages = {name: speed.stages[name] for name in _STAGES}
    totals = {"per image": speed.per_image, "per part": speed.per_part}
    for name, timing in (stages | totals).items():
        if timing:
            yield name, f"{timing.median:.1f}", f"{timing.p99:.1f}", f"{timing.slowest:.1f}"


def timed_on(speed: Speed) -> str:
    """Say how the speed was measured, and what the times do not include."""
    width, height = speed.largest
    return (
        f"The speed was measured on {speed.machine}, with {counted(speed.images, 'image')} of up "
        f"to {width} x {height} pixels, one at a time. Capture, transfer, the reject signal "
        "and other work on the line PC were not measured."
    )


def localization(found: "Localization") -> str:
    """Say how many labeled defects the model found in the correct position."""
    text = (
        f"In {counted(found.images, 'image')}, the model found {found.found} of "
        f"{found.found + found.missed} true defects and missed {found.missed}. "
        f"It made {counted(found.extra, 'extra detection')}. Found means {found.rule}."
    )
    if found.center_error:
        text += (
            f" The mean overlap (IoU) of the found defects is {found.mean_overlap:.2f}."
            f" The center error is: {_spread(found.center_error, 'pixels')}."
        )
    return text


def angles(errors: "Spread") -> str:
    """Say how far the measured angles are from the true angles."""
    return f"The angle error in {counted(errors.count, 'image')} is: {_spread(errors, 'degrees')}."


def projected_day(day: "Projection", figures: Figures) -> str:
    """Introduce the table that `projection_rows` fills."""
    return (
        f"Expected results for a day with {counted(day.volume, figures.unit)}, of which "
        f"{100 * day.defect_rate:g} % are defective, at the measured rates per {figures.unit}:"
    )


def projection_rows(day: "Projection") -> list[tuple[str, str]]:
    """List the expected counts for one day of production, each with its name."""
    return [
        ("Escapes", _amount(day.escapes, day.escapes_upper)),
        ("NG decisions to inspect again", _amount(day.reinspections)),
        (
            "False rejects among the NG decisions",
            _amount(day.false_rejects, day.false_rejects_upper),
        ),
        ("Sent to review", _amount(day.reviews)),
        ("No valid result", _amount(day.errors)),
        ("Precision on the line", percent(day.precision)),
    ]


def scores_checked(evidence: Evidence, limits: GateLimits) -> str:
    """Say whether scores were compared with the training tool's, in a run with no mismatch."""
    if not evidence.scores_checked:
        return (
            "Only decisions were checked. There are no scores from the training tool for this "
            "model, so nothing proves that the recipe processes images as training did."
        )
    gap = max(outcome.score_gap for outcome in evidence.outcomes)
    boxes = " Its boxes matched too." if evidence.boxes_checked else ""
    return (
        f"The {counted(evidence.scores_checked, 'score')} from the training tool matched. "
        f"The largest difference was {gap:.1g}, and the tolerance is {limits.score_tolerance:g}."
        f"{boxes}"
    )


def _spread(values: "Spread", unit: str) -> str:
    return f"median {values.median:.1f}, p95 {values.p95:.1f} and worst {values.worst:.1f} {unit}"


def _amount(value: float | None, upper: float | None = None) -> str:
    """Format an expected count, which may be a fraction, with its upper limit if it has one."""
    if upper:
        return f"{_amount(value)} (at most {_amount(upper)})"
    if value is None:
        return UNKNOWN
    if value >= 1000:
        return f"{value:,.0f}"
    if value < 1:
        return f"{value:.3g}"
    return f"{round(value, 2):g}"
