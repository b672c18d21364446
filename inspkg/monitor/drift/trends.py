"""Splits the result of `drift` by site, and finds what was changed at each site in that time."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta

from inspkg.monitor.drift.periods import Period
from inspkg.monitor.drift.verdict import Drift
from inspkg.queries import history
from inspkg.workspace.workspace import Workspace
from inspkg_gates.drift.trends import pareto
from inspkg_packager.recipe.site_thresholds import matches
from inspkg_registry.views.history import HistoryItem, history_item

_CHANGE_KINDS = ("apply", "rollback", "threshold-set")
_DAY = timedelta(hours=24)
_USUAL_SHIFT = timedelta(hours=8)


@dataclass(frozen=True)
class SiteTrend:
    """One site's results over time, with the changes that may explain them."""

    site: str | None  # None for a log that names no site
    periods: list[Period]
    alarms: list[Period]
    span: tuple[datetime, datetime] | None  # None if the results have no dates
    changes: list[HistoryItem]  # oldest first
    defects: list[tuple[str, int]]  # with their counts, the most frequent first


def site_trends(workspace: Workspace, found: Drift) -> list[SiteTrend]:
    """Return the trend of each site that has results."""
    trends = []
    for site in dict.fromkeys(period.site for period in found.periods):
        periods = [period for period in found.periods if period.site == site]
        span = _span_of(periods)
        trends.append(
            SiteTrend(
                site=site,
                periods=periods,
                alarms=[period for period in found.alarms if period.site == site],
                span=span,
                changes=_changes(workspace, found.inspection, site, span) if span else [],
                defects=pareto(summary for summary in found.summaries if summary.site == site),
            )
        )
    return trends


def middle_of(period: Period) -> datetime:
    """Return the middle of the day or shift of a period that has a date."""
    return _start_of(period) + _length_of(period) / 2


def _start_of(period: Period) -> datetime:
    assert period.day is not None
    return datetime.combine(period.day, time.fromisoformat(period.shift or "00:00")).astimezone()


def _length_of(period: Period) -> timedelta:
    return _USUAL_SHIFT if period.shift else _DAY


def _span_of(periods: list[Period]) -> tuple[datetime, datetime] | None:
    dated = [period for period in periods if period.day]
    if not dated:
        return None
    starts = [_start_of(period) for period in dated]
    return min(starts), max(starts) + _length_of(dated[-1])


def _changes(
    workspace: Workspace, inspection: str, site: str | None, span: tuple[datetime, datetime]
) -> list[HistoryItem]:
    """List the applies, rollbacks and threshold changes in a span of time.

    A threshold change has the time at which it was set. It reaches the line with the next apply.
    """
    first, last = span
    roster = workspace.roster
    entries = workspace.inspections.threshold_entries(inspection)
    for_site = (e for e in entries if not e.event.site or (site and matches(site, e.event.site)))
    items = [history_item(entry, roster) for entry in for_site]
    if site and workspace.snapshot.all_stations(site):
        wanted = history.Filter(inspection=inspection, site=site, since=first, until=last)
        at_site = filter(wanted.keeps, history.newest_first(workspace, wanted))
        items += (item for item in at_site if item.kind != "threshold-set")
    changes = (item for item in items if item.kind in _CHANGE_KINDS and first <= item.time <= last)
    return sorted(changes, key=lambda item: item.time)
