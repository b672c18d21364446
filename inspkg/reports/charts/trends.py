"""Charts of a site's results by day or shift: the rates of decisions, and score drift."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from inspkg.monitor.drift.periods import Period
from inspkg.monitor.drift.trends import SiteTrend, middle_of
from inspkg.reports.charts.axes import NumberAxis, TimeAxis
from inspkg.reports.charts.chart import Chart
from inspkg.reports.states import kind_in_words
from inspkg_gates.drift.trends import p_chart
from inspkg_packager.base.times import when
from inspkg_packager.recipe.thresholds import Decision

_HEIGHT = 220
_HEADROOM = 1.05
_LOWEST_RATE_AXIS = 0.001
_MOST_TIMES_MEAN = 3  # A higher control limit is cut off, or it would flatten the rates.


def trend_charts(trend: SiteTrend) -> list[Chart[datetime]]:
    """Return the charts that a site's results can fill, each with the site's changes marked."""
    if trend.span is None:
        return []
    first, last = trend.span
    time_axis = TimeAxis(first, last)
    dated = [period for period in trend.periods if period.day]
    possible = [
        _rate_chart(dated, Decision.NG, time_axis),
        _rate_chart(dated, Decision.REVIEW, time_axis),
        _rate_chart(dated, Decision.ERROR, time_axis),
        _psi_chart(dated, time_axis),
    ]
    charts = [chart for chart in possible if chart]
    for chart in charts:
        for change in trend.changes:
            tooltip = f"{when(change.time)} {change.who} {change.what}: {change.reason}"
            chart.add_event(change.kind, change.time, kind_in_words(change.kind), tooltip)
    return charts


def _rate_chart(
    periods: Sequence[Period], decision: Decision, time_axis: TimeAxis
) -> Chart[datetime] | None:
    """Return the p-chart of one decision. Only the NG chart is drawn when its counts are all 0."""
    counts = Counter[datetime]()
    totals = Counter[datetime]()
    alarm_times = set()
    for period in periods:
        time = middle_of(period)
        if period.has_decisions or (decision == Decision.ERROR and period.items):
            counts[time] += period.decisions.get(decision, 0)
            totals[time] += period.items
        if any(decision in share.kind.split() for share in period.high_shares):
            alarm_times.add(time)
    if not counts or not (decision == Decision.NG or counts.total()):
        return None

    points = p_chart([(count, totals[time]) for time, count in counts.items()])
    highest = max(
        max(each.rate, min(each.upper, _MOST_TIMES_MEAN * each.center)) for each in points
    )
    top = 100 * _HEADROOM * max(_LOWEST_RATE_AXIS, highest)
    chart = Chart[datetime](
        title=f"{decision}, in % of {periods[-1].unit}s",
        x=time_axis,
        y=NumberAxis(0, top),
        height=_HEIGHT,
    )
    for style, label, rates in (
        ("limit", "control limits", [point.upper for point in points]),
        ("limit", "", [point.lower for point in points]),
        ("mean", "mean", [point.center for point in points]),
        ("series-0", f"{decision} rate", [point.rate for point in points]),
    ):
        percents = (min(top, 100 * rate) for rate in rates)
        chart.add_line(style, zip(counts, percents, strict=True), label)
    for (time, count), point in zip(counts.items(), points, strict=True):
        has_fewer_errors = decision == Decision.ERROR and point.rate < point.center
        is_alarm = time in alarm_times or (point.is_out and not has_fewer_errors)
        tooltip = f"{time:%Y-%m-%d}: {count:,} of {totals[time]:,}, {100 * point.rate:.2f} %"
        chart.add_dot("alarm" if is_alarm else "series-0", time, 100 * point.rate, tooltip)
    return chart


def _psi_chart(periods: Sequence[Period], time_axis: TimeAxis) -> Chart[datetime] | None:
    judged = [
        (period, period.psi, period.limit)
        for period in periods
        if period.psi is not None and period.limit is not None
    ]
    if not judged:
        return None
    top = _HEADROOM * max(max(psi, limit) for _, psi, limit in judged)
    chart = Chart[datetime](
        title="Score drift (PSI)", x=time_axis, y=NumberAxis(0, top), height=_HEIGHT
    )
    limits = [(middle_of(period), limit) for period, _, limit in judged]
    chart.add_line("limit", limits, "alarm limit")
    chart.add_line("series-0", [(middle_of(period), psi) for period, psi, _ in judged], "PSI")
    for period, psi, _ in judged:
        tooltip = f"{period.day}: {psi:.3f} {period.direction or ''}"
        chart.add_dot("alarm" if period.direction else "series-0", middle_of(period), psi, tooltip)
    return chart
