"""Charts of the scores in one set: histograms, and the ROC, precision and F1 curves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from inspkg.reports.charts.axes import NumberAxis
from inspkg.reports.charts.chart import Chart
from inspkg.reports.findings import measured_quantity
from inspkg_gates.images.pixels import Array
from inspkg_gates.metrics.curves import Sweep
from inspkg_gates.metrics.items import Item
from inspkg_packager.package.evidence import Outcome
from inspkg_packager.package.figures import Figures
from inspkg_packager.recipe.finding_limits import FindingLimit, LimitKind, is_finding_limit
from inspkg_packager.recipe.thresholds import Thresholds

_BINS = 40
_LOWEST_COUNT_AXIS = 5  # so that the ticks are whole numbers
_WIDE_SPREAD = 0.3  # scores in 0..1 that spread wider than this get the axis 0..1


def histograms(items: Sequence[Item], unit: str, thresholds: Thresholds) -> list[Chart[float]]:
    """Return one histogram of the scores for each label, on the same axis.

    In a single histogram, a few defective items would be too small to see.
    """
    scored = [(item.label, item.score) for item in items if item.score is not None]
    marks = {
        f"{n} {thresholds[n]:g}": thresholds[n] for n in ("review", "reject") if n in thresholds
    }
    return _by_label(scored, score_axis(items, thresholds), unit, marks)


def limit_histograms(outcomes: Sequence[Outcome], limit: FindingLimit) -> list[Chart[float]]:
    """Return, for each label, a histogram of what a limit has measured in each image."""
    measured = [(o.label, o.measured[limit.name]) for o in outcomes if limit.name in o.measured]
    highest = max([limit.value, *(value for _, value in measured)])
    end = max(highest + 1, _LOWEST_COUNT_AXIS) if limit.kind.is_count else 1.1 * highest
    axis = NumberAxis(0, end or 1, measured_quantity(limit))
    is_least = limit.kind == LimitKind.MIN_COUNT
    # A count at the limit passes, so its bar must be on the good side of the line.
    between = (-0.5 if is_least else 0.5) if limit.kind.is_count else 0
    mark = f"{'at least' if is_least else 'at most'} {limit.value:g}"
    return _by_label(measured, axis, "image", {mark: limit.value + between})


def _by_label(
    values: Sequence[tuple[str, float]], axis: NumberAxis, unit: str, marks: Mapping[str, float]
) -> list[Chart[float]]:
    charts = []
    for label in ("good", "defective"):
        own = [value for its_label, value in values if its_label == label]
        if not own:
            continue
        counts, edges = np.histogram(own, _BINS, (axis.low, axis.high))
        chart = Chart[float](
            title=f"{label.capitalize()} {unit}s",
            x=axis,
            y=NumberAxis(0, max(_LOWEST_COUNT_AXIS, int(counts.max())), f"{unit}s"),
            width=900,
            height=160,
        )
        for count, left, right in zip(counts, edges[:-1], edges[1:], strict=True):
            if count:
                chart.add_box(label, x=(left, right), y=(0, count))
        for text, value in marks.items():
            chart.add_rule(value, text)
        charts.append(chart)
    return charts


def curves(items: Sequence[Item], figures: Figures, thresholds: Thresholds) -> list[Chart[float]]:
    """Return the ROC, precision and F1 curves, or none if the scores cannot give them."""
    if figures.auroc is None:
        return []
    sweep = Sweep.of(items)
    recall = sweep.caught / sweep.defective
    rejected = sweep.caught + sweep.false_rejects
    roc = _curve(
        f"ROC, area {figures.auroc:.3f}",
        x=NumberAxis(0, 1, "false reject rate"),
        y_label="recall",
        values=(sweep.false_rejects / sweep.good, recall),
        working_point=(figures.false_rejects.rate, figures.recall),
    )
    precision = _curve(
        "Precision and recall",
        x=NumberAxis(0, 1, "recall"),
        y_label="precision",
        values=(recall[1:], sweep.caught[1:] / rejected[1:]),
        working_point=(figures.recall, figures.precision),
    )
    f1 = _curve(
        "F1",
        x=replace(score_axis(items, thresholds), label="reject threshold"),
        y_label="F1",
        # One step for each score: F1 stays the same from that score down to the next.
        values=(np.repeat(sweep.scores, 2)[1:], np.repeat(sweep.f1[1:], 2)[:-1]),
        working_point=(thresholds.get("reject"), figures.f1),
    )
    return [roc, precision, f1]


def _curve(
    title: str,
    *,
    x: NumberAxis,
    y_label: str,
    values: tuple[Array, Array],
    working_point: tuple[float | None, float | None],
) -> Chart[float]:
    chart = Chart[float](title=title, x=x, y=NumberAxis(0, 1, y_label), width=295, height=260)
    chart.add_line("curve", zip(*values, strict=True))
    point_x, point_y = working_point
    if point_x is not None and point_y is not None:
        chart.add_dot("working-point", point_x, point_y)
    return chart


def score_axis(items: Sequence[Item], thresholds: Thresholds) -> NumberAxis:
    """Return an axis that has room for all scores and thresholds."""
    values = [item.score for item in items if item.score is not None]
    values += [value for name, value in thresholds.items() if not is_finding_limit(name)]
    low = min(values, default=0)
    high = max(values, default=1)
    if low >= 0 and high <= 1 and high - low > _WIDE_SPREAD:
        return NumberAxis(0, 1, "score")
    margin = max((high - low) / 50, abs(high) / 1000, 1e-9)  # never 0, even for equal scores
    return NumberAxis(low - margin, high + margin, "score")
