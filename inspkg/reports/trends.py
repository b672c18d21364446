"""Lays out a site's trend for the drift report and the console. `trends.html` draws it."""

from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

from inspkg.monitor.drift.periods import Period
from inspkg.monitor.drift.trends import SiteTrend
from inspkg.reports import drift_wording
from inspkg.reports.charts.chart import Chart
from inspkg.reports.charts.trends import trend_charts
from inspkg_registry.views.history import HistoryItem

_MOST_BARS = 12


@dataclass(frozen=True)
class ParetoBar:
    """One kind of defect in the table of the most frequent defects."""

    defect: str
    count: int
    share_of_largest: float
    cumulative_share: float


@dataclass(frozen=True)
class TrendSection:
    """The part of a page that shows one site's trend."""

    site: str | None
    charts: list[Chart[datetime]]
    pareto: list[ParetoBar]
    changes: list[HistoryItem]
    alarms: list[tuple[Period, str]]  # each with its causes in words
    rows: list[tuple[Period, list[str]]]  # each with its cells in the table


def trend_section(trend: SiteTrend) -> TrendSection:
    """Lay out the charts, tables and alarms of one site."""
    return TrendSection(
        site=trend.site,
        charts=trend_charts(trend),
        pareto=_pareto_bars(trend.defects),
        changes=trend.changes,
        alarms=[(period, drift_wording.alarm_causes(period)) for period in trend.alarms],
        rows=[(period, drift_wording.period_row(period)) for period in trend.periods],
    )


def _pareto_bars(defects: list[tuple[str, int]]) -> list[ParetoBar]:
    if others := sum(count for _, count in defects[_MOST_BARS:]):
        defects = [*defects[:_MOST_BARS], ("all others", others)]
    counts = [count for _, count in defects]
    return [
        ParetoBar(
            defect=name,
            count=count,
            share_of_largest=count / max(counts),
            cumulative_share=cumulative / sum(counts),
        )
        for (name, count), cumulative in zip(defects, accumulate(counts), strict=True)
        if count
    ]
