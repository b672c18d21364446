"""Lays out the report's charts. templates/chart.html draws them, as plain SVG that prints well."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from inspkg.reports.scales import NumberAxis
from inspkg_gates.images.pixels import Array
from inspkg_gates.metrics.curves import Sweep
from inspkg_gates.metrics.items import Item
from inspkg_packager.package.figures import Figures
from inspkg_packager.recipe.thresholds import Thresholds

_BINS = 40
_MARGIN_LEFT, _MARGIN_RIGHT, _MARGIN_TOP, _MARGIN_BOTTOM = 46, 14, 20, 40


@dataclass
class Chart:
    title: str
    width: int
    height: int
    x: NumberAxis
    y: NumberAxis
    bars: list[tuple[str, float, float, float, float]] = field(default_factory=list)
    line: str = ""
    marks: list[tuple[str, float]] = field(default_factory=list)  # thresholds
    point: tuple[float, float] | None = None  # the working point

    def trace(self, xs: Array, ys: Array) -> None:
        points = (f"{self.x(x)},{self.y(y)}" for x, y in zip(xs, ys, strict=True))
        self.line = " ".join(dict.fromkeys(points))


Axis = tuple[str, float, float]


def _chart(title: str, x: Axis, y: Axis, width: int = 270, height: int = 240) -> Chart:
    across = NumberAxis(*x, _MARGIN_LEFT, width - _MARGIN_RIGHT)
    return Chart(title, width, height, across, NumberAxis(*y, height - _MARGIN_BOTTOM, _MARGIN_TOP))


def histograms(items: Sequence[Item], unit: str, thresholds: Thresholds) -> list[Chart]:
    """One for each label, on the same score axis, so that few defects are not dwarfed."""
    charts, axis = [], _score_axis(items, thresholds)
    for label in ("good", "defective"):
        scores = [item.score for item in items if item.label == label and item.score is not None]
        if scores:
            counts, edges = np.histogram(scores, _BINS, axis[1:])
            count_axis = (f"{unit}s", 0, max(5, int(counts.max())))
            chart = _chart(f"{label.capitalize()} {unit}s", axis, count_axis, 830, 150)
            for count, left, right in zip(counts, edges[:-1], edges[1:], strict=True):
                if count:
                    box = (chart.x(left), chart.y(count), chart.x(right), chart.y(0))
                    chart.bars.append((label, *box))
            general = (name for name in ("review", "reject") if name in thresholds)
            chart.marks = [(f"{n} {thresholds[n]:g}", chart.x(thresholds[n])) for n in general]
            charts.append(chart)
    return charts


def curves(items: Sequence[Item], figures: Figures, thresholds: Thresholds) -> list[Chart]:
    sweep = Sweep.of(items)
    if figures.auroc is None:
        return []
    recall, rejected = sweep.caught / sweep.defective, sweep.caught + sweep.false_rejects
    roc = _chart(f"ROC, area {figures.auroc:.3f}", ("false reject rate", 0, 1), ("recall", 0, 1))
    roc.trace(sweep.false_rejects / sweep.good, recall)
    precision = _chart("Precision and recall", ("recall", 0, 1), ("precision", 0, 1))
    precision.trace(recall[1:], sweep.caught[1:] / rejected[1:])
    f1 = _chart("F1", ("reject threshold", *_score_axis(items, thresholds)[1:]), ("F1", 0, 1))
    # A step for each score: F1 holds from that score down to the next.
    f1.trace(np.repeat(sweep.scores, 2)[1:], np.repeat(sweep.f1[1:], 2)[:-1])
    for chart, x, y in (
        (roc, figures.false_rejects.rate, figures.recall),
        (precision, figures.recall, figures.precision),
        (f1, thresholds.get("reject"), figures.f1),
    ):
        chart.point = None if x is None or y is None else (chart.x(x), chart.y(y))
    return [roc, precision, f1]


def _score_axis(items: Sequence[Item], thresholds: Thresholds) -> Axis:
    values = [*(item.score for item in items if item.score is not None), *thresholds.values()]
    low, high = min(values, default=0), max(values, default=1)
    if low >= 0 and high <= 1 and high - low > 0.3:
        return "score", 0, 1
    room = max((high - low) / 50, abs(high) / 1000, 1e-9)
    return "score", low - room, high + room
