"""Checks whether a line's scores or decisions have moved away from a baseline."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import Literal

from inspkg.fleet.receipts import collect_receipts
from inspkg.monitor.drift.alarms import Doubt, SiteFindings, judge_site, not_judged
from inspkg.monitor.drift.baselines import Days, chosen_baselines
from inspkg.monitor.drift.periods import Cause, Period, judge_periods
from inspkg.monitor.errors import NoSummaries
from inspkg.monitor.line_results import LineResults, Logs
from inspkg.queries.sites import sites_like
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.site_thresholds import matches

Verdict = Literal["drift", "not judged", "old results", "no drift"]


@dataclass(frozen=True)
class Drift:
    """Says whether the results of an inspection have drifted.

    The verdict is the worst among the newest days of the sites, so an alarm ends with its cause.
    """

    inspection: str
    baseline: str
    psi: float | None
    drifted: bool
    newest: list[Period]  # the periods that the verdict is based on
    alarms: list[Period]
    periods: list[Period]
    notes: list[str]
    summaries: list[Summary] = field(repr=False)
    verdict: Verdict
    causes: list[Cause]  # of the alarms
    doubts: list[Doubt]


def drift(
    workspace: Workspace,
    name: str | Path,
    logs: Logs,
    *,
    baseline: str | Path | Days | None = None,
    shifts: Sequence[time] = (),
    since: date | None = None,
    until: date | None = None,
) -> Drift:
    """Judge each site's results against a baseline.

    `baseline` is a table, or the first and last day of each site's own results. The default is
    the good golden images.
    """
    # The receipts have the daily summaries.
    if not logs.paths:
        collect_receipts(workspace, sites_like(workspace, logs.site))
    elif isinstance(baseline, tuple):
        collect_receipts(workspace)
    return judge_drift(
        workspace, name, logs, baseline=baseline, shifts=shifts, since=since, until=until
    )


def judge_drift(
    workspace: Workspace,
    name: str | Path,
    logs: Logs,
    *,
    baseline: str | Path | Days | None = None,
    shifts: Sequence[time] = (),
    since: date | None = None,
    until: date | None = None,
) -> Drift:
    """Do the same as `drift`, for a caller that has already taken in the receipts."""
    results = LineResults(workspace, name)
    summaries = results.summaries(logs, shifts)
    last_day = until or date.max
    selected = _select_days(results, logs, summaries, since or date.min, last_day)
    title, baselines = chosen_baselines(workspace, results, logs, summaries, baseline)
    periods = judge_periods(results, selected, baselines)

    today = datetime.now(UTC).astimezone().date()
    as_of = min(today, last_day)
    sites = _SiteUse()
    if as_of == today:  # What the sites run now says nothing about earlier days.
        sites = _site_use(workspace, results.inspection, periods)
    found = _judge_sites(periods, selected, today, as_of, sites.stopped)
    doubts = [
        *found.doubts,
        *_sites_without_results(logs, summaries, periods, sites, last_day),
        *_unknown_packages(results, periods, last_day),
    ]
    return Drift(
        inspection=results.inspection,
        baseline=title,
        psi=_worst_psi(found.newest),
        drifted=bool(found.alarms),
        newest=found.newest,
        alarms=found.alarms,
        periods=periods,
        notes=results.notes + [doubt.message for doubt in doubts],
        summaries=selected,
        verdict=_verdict(found.alarms, doubts),
        causes=list(dict.fromkeys(cause for alarm in found.alarms for cause in alarm.causes)),
        doubts=doubts,
    )


def _select_days(
    results: LineResults, logs: Logs, summaries: Sequence[Summary], first: date, last: date
) -> list[Summary]:
    """Return the summaries of these days, and those with no date. Refuse if there are none."""
    if selected := [each for each in summaries if each.day is None or first <= each.day <= last]:
        return selected
    if not logs.paths:
        raise NoSummaries(results.inspection)
    raise BadInput(
        f"The logs have no result of {results.inspection} to judge.", " ".join(results.notes)
    )


@dataclass(frozen=True)
class _SiteUse:
    running: Collection[str] = ()  # sites that run the inspection now
    stopped: Collection[str] = ()  # sites that were removed, or that run only other inspections


def _site_use(workspace: Workspace, inspection: str, periods: Sequence[Period]) -> _SiteUse:
    snapshot = workspace.snapshot
    running = set()
    stopped = {site for site in sites_like(workspace, None) if site not in snapshot.sites}
    for name, site in snapshot.sites.items():
        inspections = {release.inspection for release in snapshot.view_of(site).journal.releases}
        if inspection in inspections:
            running.add(name)
        elif inspections:
            stopped.add(name)
    if all(period.site in stopped for period in periods):
        return _SiteUse(running)  # The caller asks only about stopped sites, so judge them fully.
    return _SiteUse(running, stopped)


def _judge_sites(
    periods: Sequence[Period],
    summaries: Sequence[Summary],
    today: date,
    as_of: date,
    stopped: Collection[str],
) -> SiteFindings:
    """Judge each site, and put the findings together."""
    # Rows with no date may be the newest rows, so they are judged apart from the dated rows.
    groups: dict[tuple[str | None, bool], list[Period]] = {}
    for period in periods:
        groups.setdefault((period.site, period.day is None), []).append(period)
    total = SiteFindings(newest=[], alarms=[], doubts=[])
    for (site, _), group in groups.items():
        of_site = [summary for summary in summaries if summary.site == site]
        found = judge_site(group, of_site, today=today, as_of=as_of, has_stopped=site in stopped)
        total.newest.extend(found.newest)
        total.alarms.extend(found.alarms)
        total.doubts.extend(found.doubts)
    return total


def _sites_without_results(
    logs: Logs, summaries: Sequence[Summary], periods: Sequence[Period], sites: _SiteUse, last: date
) -> Iterator[Doubt]:
    """Give a doubt for each site that should have results in the selected days, but has none."""
    expected = {summary.site for summary in summaries if summary.day and summary.day <= last}
    if not logs.paths:
        expected |= {site for site in sites.running if not logs.site or matches(site, logs.site)}
    missing = expected - set(sites.stopped) - {period.site for period in periods}
    for site in sorted(missing, key=str):
        message = f"{site or 'The log'} was NOT judged: it has no results in these days."
        yield Doubt(site=site, kind="not judged", message=message)


def _unknown_packages(
    results: LineResults, periods: Sequence[Period], last: date
) -> Iterator[Doubt]:
    """Give a doubt for each site whose newest rows were left out for their unknown package."""
    for site, day in results.unknown_until.items():
        is_selected = day <= last or day == date.max  # date.max is for rows with no date.
        is_newest = all(p.day is None or p.day <= day for p in periods if p.site == site)
        if is_selected and is_newest:
            yield not_judged(site, "they are from a package that is not recorded in the registry")


def _worst_psi(periods: Sequence[Period]) -> float | None:
    """Return the PSI that is highest in relation to its own limit."""
    scored = [period for period in periods if period.psi is not None]
    worst = max(scored, key=lambda period: (period.psi or 0) / (period.limit or 1), default=None)
    return worst.psi if worst else None


def _verdict(alarms: Sequence[Period], doubts: Sequence[Doubt]) -> Verdict:
    if alarms:
        return "drift"
    if any(doubt.kind == "not judged" for doubt in doubts):
        return "not judged"
    return "old results" if doubts else "no drift"
