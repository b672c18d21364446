"""Explains one day at a site: what ran, what was changed, and whether the scores moved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Literal

from inspkg.fleet.receipts import collect_receipts
from inspkg.monitor.drift.baselines import GOLDEN_TITLE, golden_baselines
from inspkg.monitor.drift.periods import Period, judge_periods
from inspkg.monitor.errors import RowsWithoutInspection
from inspkg.monitor.line_results import LineResults, Logs
from inspkg.monitor.site_changes import SiteChange, changes_at
from inspkg.queries.sites import has_failed
from inspkg.workspace.packages import release_named
from inspkg.workspace.recipes import inspection_named
from inspkg.workspace.workspace import Workspace
from inspkg_gates.drift.shares import has_decisions, item_count
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.records import Record
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.thresholds import Decision, as_text
from inspkg_registry.views.stations.history import StationHistory

_LOOK_BACK = timedelta(days=28)
_REFERENCE_DAYS = 7
_ONE_DAY = timedelta(days=1)

Finding = Literal[
    "scores moved",
    "release changed",
    "both",
    "errors rose",
    "rejects rose",
    "neither",
    "too little data",
]


@dataclass(frozen=True)
class ActivePackage:
    """Names a package that was active at the site during the day."""

    release: Release
    thresholds: str
    since: datetime


@dataclass(frozen=True)
class Explanation:
    """Explains the results of one inspection at one site on one day."""

    site: str
    day: date
    inspection: str
    finding: Finding
    ran: list[ActivePackage]
    changes: list[SiteChange]
    reference: str | None  # what the day's scores are compared with
    periods: list[Period]
    ng_rate: float | None
    ng_rate_before: float | None
    notes: list[str]


def explain(
    workspace: Workspace,
    site: str,
    on: date,
    name: str | Path | None = None,
    *,
    days: int = 2,
    logs: Logs | None = None,
) -> list[Explanation]:
    """Explain a day for the named inspection, or for each inspection that the site ran.

    The listed changes are those from `days` before that day until the day after it.
    """
    logs = replace(logs or Logs(), site=site)
    journal, journal_notes = _take_in_journal(workspace, site)
    ran = _active_packages(workspace, [record for _, record in journal], on)
    inspections = _inspections_to_explain(workspace, name, logs, ran)
    if not inspections:
        raise BadInput(f"The registry has no record that {site} ran anything on {on}.")

    explanations = []
    for inspection in inspections:
        results = LineResults(workspace, inspection)
        summaries = [summary for summary in results.summaries(logs) if summary.site == site]
        if results.has_assumed and len(inspections) > 1:
            raise RowsWithoutInspection(site, inspections)
        of_day = [summary for summary in summaries if summary.day == on]
        recent = [each for each in summaries if each.day and on - _LOOK_BACK <= each.day < on]
        changes = _changes_around(changes_at(workspace, journal, inspection), on, days)
        reference, periods, before = _compare_with_recent_days(workspace, results, of_day, recent)
        earlier_drift = _earlier_drift(workspace, results, of_day, periods)
        explanations.append(
            Explanation(
                site=site,
                day=on,
                inspection=inspection,
                finding=_finding(changes, periods, on),
                ran=[each for each in ran if each.release.inspection == inspection],
                changes=changes,
                reference=reference,
                periods=periods,
                ng_rate=_ng_rate(of_day),
                ng_rate_before=_ng_rate(before),
                notes=earlier_drift + journal_notes + results.notes,
            )
        )
    return explanations


def _take_in_journal(workspace: Workspace, site: str) -> tuple[list[tuple[int, Record]], list[str]]:
    """Take in the site's receipts. Return its records with their entry numbers, and notes."""
    if not workspace.snapshot.all_stations(site):
        workspace.snapshot.site(site)  # This raises the error for an unknown site.
    contact = collect_receipts(workspace, [site]).get(site)
    snapshot = workspace.snapshot
    histories = [StationHistory(snapshot, station) for station in snapshot.all_stations(site)]
    journal = []
    notes = []
    for history in histories:
        journal += [(history.entries[record.number], record) for record in history.records]
        if history.gaps:
            notes.append(f"The station's records {listing(history.gaps)} are missing.")
    if has_failed(contact) or histories[-1].site.link == "offline":
        notes.append("The station may have newer records that the registry has not received.")
    return journal, notes


def _active_packages(
    workspace: Workspace, records: Sequence[Record], day: date
) -> list[ActivePackage]:
    start = _midnight(day)
    end = _midnight(day + _ONE_DAY)
    last_before = [record for record in records if record.time < start][-1:]
    during = [record for record in records if start <= record.time < end]
    packages = []
    for active in dict.fromkeys(each for record in last_before + during for each in record.active):
        export = workspace.packages.find_export(active.release.sha256)
        thresholds = as_text(export.event.thresholds_at(records[0].site)) if export else ""
        packages.append(ActivePackage(active.release, thresholds, active.since))
    return packages


def _inspections_to_explain(
    workspace: Workspace, name: str | Path | None, logs: Logs, ran: Sequence[ActivePackage]
) -> list[str]:
    if logs.package and not name:
        name = release_named(workspace, logs.package).inspection
    if name:
        return [inspection_named(workspace, name)]
    return list(dict.fromkeys(each.release.inspection for each in ran))


def _changes_around(changes: Iterator[SiteChange], day: date, days_before: int) -> list[SiteChange]:
    start = _midnight(day - timedelta(days=days_before))
    end = _midnight(day + _ONE_DAY) + _ONE_DAY
    return [change for change in changes if start <= change.happening.time < end]


def _compare_with_recent_days(
    workspace: Workspace, results: LineResults, of_day: Sequence[Summary], recent: list[Summary]
) -> tuple[str | None, list[Period], list[Summary]]:
    """Judge each model of the day. Return the baseline's title, the periods and the earlier days.

    If the recent days have too few scores, the good golden images are the baseline.
    """
    periods = []
    titles = []
    used: list[Summary] = []
    for model in dict.fromkeys(results.model_of(summary.package) for summary in of_day):
        own = [summary for summary in of_day if results.model_of(summary.package) == model]
        earlier = _oldest_days([each for each in recent if results.model_of(each.package) == model])
        period = _judge_against(results, own, earlier)
        if period.psi is None:
            (period,) = judge_periods(results, own, golden_baselines(workspace, results))
            titles.append(GOLDEN_TITLE)
        else:
            titles.append(_title_of_days(earlier))
        periods.append(period)
        used += earlier
    return listing(dict.fromkeys(titles)) or None, periods, used or recent


def _oldest_days(summaries: Sequence[Summary]) -> list[Summary]:
    """Keep the older half of the days, because a lamp fades too slowly to notice in one day."""
    days = sorted({summary.day for summary in summaries if summary.day})
    oldest = days[: min(_REFERENCE_DAYS, (len(days) + 1) // 2)]
    return [summary for summary in summaries if summary.day in oldest]


def _judge_against(
    results: LineResults, summaries: Sequence[Summary], baseline: list[Summary]
) -> Period:
    (period,) = judge_periods(results, summaries, lambda _site, _package, _unit: baseline)
    return period


def _title_of_days(summaries: Sequence[Summary]) -> str:
    days = sorted({summary.day for summary in summaries if summary.day})
    if len(days) == 1:
        return f"this site on {days[0]}"
    return f"this site from {days[0]} to {days[-1]}"


def _earlier_drift(
    workspace: Workspace, results: LineResults, of_day: Sequence[Summary], periods: Sequence[Period]
) -> list[str]:
    """Describe differences from the golden set that the comparison with recent days hides."""
    against_golden = judge_periods(results, of_day, golden_baselines(workspace, results))
    notes = []
    if not any(period.direction for period in periods):
        notes += [
            f"Compared with the golden set, the scores went {period.direction} "
            f"(PSI {period.psi:.2f}). This happened before this day."
            for period in against_golden
            if period.direction
        ]
    if not any(period.high_shares for period in periods):
        notes += [
            f"The share of {share.kind} is much higher than in the good golden images."
            for period in against_golden
            for share in period.high_shares
        ]
    return notes


def _finding(changes: Sequence[SiteChange], periods: Sequence[Period], day: date) -> Finding:
    end = _midnight(day + _ONE_DAY)
    release_changed = any(
        difference.kind != "golden set"
        for change in changes
        if change.happening.time < end
        for difference in change.differences
    )
    causes = {cause for period in periods for cause in period.causes}
    if release_changed:
        return "both" if "scores" in causes else "release changed"
    if "ERROR" in causes:
        return "errors rose"
    if causes:
        return "scores moved" if "scores" in causes else "rejects rose"
    if periods and all(period.psi is not None for period in periods):
        return "neither"
    return "too little data"


def _ng_rate(summaries: Sequence[Summary]) -> float | None:
    decided = [each for each in summaries if has_decisions(each.decisions, item_count(each))]
    total = sum(sum(summary.decisions.values()) for summary in decided)
    if not total:
        return None
    return sum(summary.decisions.get(Decision.NG, 0) for summary in decided) / total


def _midnight(day: date) -> datetime:
    """Return the start of a day, in local time."""
    return datetime.combine(day, time()).astimezone()
