"""Lays out a site's trends, for a report and for the console. templates/trends.html draws them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import accumulate

from inspkg.monitor.drift import Drift
from inspkg.monitor.periods import Period
from inspkg.queries import history
from inspkg.reports import drift_wording
from inspkg.reports.timecharts import Shape, TimeChart, TimeScale, value_chart
from inspkg.workspace.workspace import Workspace
from inspkg_gates.drift.trends import p_chart, pareto
from inspkg_packager.recipe.thresholds import Decision
from inspkg_registry.views.history import HistoryItem, history_item

_MARKED = {"apply": "apply", "rollback": "rollback", "threshold-set": "threshold set"}
_CHARTED = (Decision.NG, Decision.REVIEW, Decision.ERROR)
_BARS = 12


@dataclass(frozen=True)
class Bar:
    defect: str
    count: int
    of_largest: float
    share_so_far: float


@dataclass(frozen=True)
class Trends:
    site: str | None
    inspection: str
    charts: list[TimeChart]
    pareto: list[Bar]
    periods: list[Period]
    events: list[HistoryItem]
    alarms: list[tuple[Period, str]]  # each with its causes in words
    rows: list[tuple[Period, list[str]]]  # each with its cells in the table


def trends_of(workspace: Workspace, found: Drift) -> list[Trends]:
    all_trends = []
    for site in dict.fromkeys(period.site for period in found.periods):
        periods = [period for period in found.periods if period.site == site]
        charts, events = [], []
        if dated := [period for period in periods if period.day]:
            length = timedelta(hours=8 if dated[-1].shift else 24)
            span = TimeScale(min(map(_start, dated)), max(map(_start, dated)) + length)
            events = _events(workspace, found.inspection, site, span)
            charts = [
                *(_rates(dated, decision, span) for decision in _CHARTED),
                _psi(dated, span),
            ]
        for chart in filter(None, charts):
            for event in events:
                hint = f"{event.who} {event.what}: {event.reason}"
                chart.mark(event.kind, event.time, _MARKED[event.kind], hint)
        bars = _bars(pareto(summary for summary in found.summaries if summary.site == site))
        all_trends.append(
            Trends(
                site=site,
                inspection=found.inspection,
                charts=[*filter(None, charts)],
                pareto=bars,
                periods=periods,
                events=events,
                alarms=[(p, drift_wording.alarm_causes(p)) for p in found.alarms if p.site == site],
                rows=[(p, drift_wording.period_row(p)) for p in periods],
            )
        )
    return all_trends


def _start(period: Period) -> datetime:
    assert period.day is not None
    return datetime.combine(period.day, time.fromisoformat(period.shift or "00:00")).astimezone()


def _middle(period: Period) -> datetime:
    return _start(period) + timedelta(hours=4 if period.shift else 12)


def _events(
    workspace: Workspace, inspection: str, site: str | None, span: TimeScale
) -> list[HistoryItem]:
    """A threshold is marked when it was set. It reaches the line with the apply that follows."""
    found = [
        history_item(f, workspace.roster)
        for f in workspace.inspections.threshold_entries(inspection)
    ]
    if site and workspace.snapshot.all_stations(site):
        wanted = history.Filter(inspection, site, span.first, span.last)
        found += filter(wanted.keeps, history.newest_first(workspace, wanted))
    inside = (h for h in found if h.kind in _MARKED and span.first <= h.time <= span.last)
    return sorted(inside, key=lambda h: h.time)


def _rates(periods: Sequence[Period], decision: Decision, span: TimeScale) -> TimeChart | None:
    counts = Counter[datetime]()
    totals = Counter[datetime]()
    alarmed = set()
    for period in periods:
        if period.has_decisions or (decision == Decision.ERROR and period.items):
            counts[_middle(period)] += period.decisions.get(decision, 0)
            totals[_middle(period)] += period.items
        if any(decision in share.kind.split() for share in period.high_shares):
            alarmed.add(_middle(period))
    if not counts or not (decision == Decision.NG or counts.total()):
        return None
    plotted = p_chart([(count, totals[at]) for at, count in counts.items()])
    top = 105 * max(0.001, *(max(p.rate, min(p.upper, 3 * p.center)) for p in plotted))
    chart = value_chart(f"{decision}, in % of {periods[-1].unit}s", span, 0, top, 220)
    for look, label, values in (
        ("limit", "control limits", [p.upper for p in plotted]),
        ("limit", "", [p.lower for p in plotted]),
        ("center", "mean", [p.center for p in plotted]),
        ("series-0", f"{decision} rate", [p.rate for p in plotted]),
    ):
        points = [
            chart.at(at, min(top, 100 * value)) for at, value in zip(counts, values, strict=True)
        ]
        chart.lines.append(Shape(look, points, label))
    for (at, count), p in zip(counts.items(), plotted, strict=True):
        hint = f"{at:%Y-%m-%d}: {count:,} of {totals[at]:,}, {100 * p.rate:.2f} %"
        is_good_news = decision == Decision.ERROR and p.rate < p.center
        look = "alarm" if (p.is_out and not is_good_news) or at in alarmed else "series-0"
        chart.dots.append(Shape(look, [chart.at(at, 100 * p.rate)], hint=hint))
    return chart


def _psi(periods: Sequence[Period], span: TimeScale) -> TimeChart | None:
    scored = [(p, p.psi, p.limit) for p in periods if p.psi is not None and p.limit is not None]
    if not scored:
        return None
    top = 1.05 * max(max(psi, limit) for _, psi, limit in scored)
    chart = value_chart("Score drift (PSI)", span, 0, top, 220)
    chart.lines.append(
        Shape("limit", [chart.at(_middle(p), limit) for p, _, limit in scored], "alarm limit")
    )
    chart.lines.append(
        Shape("series-0", [chart.at(_middle(p), psi) for p, psi, _ in scored], "PSI")
    )
    for period, psi, _ in scored:
        look, hint = (
            "alarm" if period.direction else "series-0",
            f"{period.day}: {psi:.3f} {period.direction or ''}",
        )
        chart.dots.append(Shape(look, [chart.at(_middle(period), psi)], hint=hint))
    return chart


def _bars(ranked: list[tuple[str, int]]) -> list[Bar]:
    if rest := sum(count for _, count in ranked[_BARS:]):
        ranked = [*ranked[:_BARS], ("all others", rest)]
    counts = [count for _, count in ranked]
    return [
        Bar(name, count, count / max(counts), so_far / sum(counts))
        for (name, count), so_far in zip(ranked, accumulate(counts), strict=True)
        if count
    ]
