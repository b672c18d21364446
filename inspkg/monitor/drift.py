"""Whether a line's scores or decisions have moved from a baseline, by site and day or shift."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Literal

from inspkg.fleet.receipts import collect_receipts
from inspkg.monitor.line_results import LineResults, Logs
from inspkg.monitor.periods import Cause, Days, Period, chosen_baselines, judged
from inspkg.queries.sites import sites_like
from inspkg.workspace.workspace import Workspace
from inspkg_gates.drift.psi import LEAST_SCORES
from inspkg_gates.drift.shares import (
    count_of,
)
from inspkg_packager.base.errors import BadInput
from inspkg_packager.protocol.summary import Summary
from inspkg_registry.views.sites import matches

_CLOCK_SLACK = timedelta(days=30)

_OLD_AFTER = timedelta(days=3)  # Friday's results are still current on Monday.

Verdict = Literal["drift", "not judged", "old results", "no drift"]


@dataclass(frozen=True)
class Doubt:
    """A reason why nobody can say that a site is fine now."""

    site: str | None
    kind: Literal["not judged", "old results"]
    message: str


@dataclass(frozen=True)
class Drift:
    """The headline is the worst of each site's newest day, so that an alarm ends with its cause."""

    inspection: str
    baseline: str
    psi: float | None
    drifted: bool
    newest: list[Period]  # those that the headline is from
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

    `baseline` is a table, or days of each site's own results; else the good golden images.
    """
    if not logs.paths or isinstance(baseline, tuple):  # Then the daily summaries may be needed.
        collect_receipts(workspace, sites_like(workspace, logs.site) if not logs.paths else None)
    return drift_on_record(
        workspace, name, logs, baseline=baseline, shifts=shifts, since=since, until=until
    )


def drift_on_record(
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
    everything = results.summaries(logs, shifts)
    first, last = since or date.min, until or date.max
    shown = [s for s in everything if s.day is None or first <= s.day <= last]
    if not shown:
        where = "The logs have" if logs.paths else "The registry has"
        advice = results.notes or ["Give logs, or import some with `inspkg summarize`."] * (
            not logs.paths
        )
        raise BadInput(f"{where} no result of {results.inspection} to judge.", " ".join(advice))
    title, baselines = chosen_baselines(workspace, results, logs, everything, baseline)
    periods = judged(results, shown, baselines)
    today = datetime.now(UTC).astimezone().date()
    as_of = min(today, last)
    running: set[str] = set()
    stopped: set[str] = set()
    if as_of == today:  # What the sites run now says nothing about earlier days.
        running, stopped = _sites_by_use(workspace, results.inspection)
    if all(period.site in stopped for period in periods):  # Then these are the ones asked about.
        stopped = set()
    newest: list[Period] = []
    alarms: list[Period] = []
    doubts: list[Doubt] = []
    # Undated rows may be the newest ones, so they are judged apart from a site's dated rows.
    for site, is_dated in dict.fromkeys((p.site, bool(p.day)) for p in periods):
        own = [p for p in periods if p.site == site and bool(p.day) == is_dated]
        ahead = _ahead_of(today, own)
        own = [p for p in own if p not in ahead]
        standing = _standing_alarms(own, [s for s in shown if s.site == site])
        own_doubts = _doubts(own, as_of)
        alarms += standing
        if site in stopped and any(doubt.kind == "old results" for doubt in own_doubts):
            newest += standing
            continue
        newest += [p for p in own if p in standing or (p.day == own[-1].day and p.psi is not None)]
        doubts += own_doubts
        if ahead:
            doubts.append(_not_judged(site, f"its clock is far ahead, at {ahead[-1].day}"))
    expected = {s.site for s in everything if s.day and s.day <= last}
    if not logs.paths:
        expected |= {site for site in running if not logs.site or matches(site, logs.site)}
    for site in sorted(expected - stopped - {period.site for period in periods}, key=str):
        message = f"{site or 'The log'} was NOT judged: it has no results in these days."
        doubts.append(Doubt(site=site, kind="not judged", message=message))
    doubts += _unknown_packages(results, periods, last)
    scored = [period for period in newest if period.psi is not None]
    highest = max(scored, key=lambda p: (p.psi or 0) / (p.limit or 1), default=None)
    return Drift(
        inspection=results.inspection,
        baseline=title,
        psi=highest.psi if highest else None,
        drifted=bool(alarms),
        newest=newest,
        alarms=alarms,
        periods=periods,
        notes=results.notes + [doubt.message for doubt in doubts],
        summaries=shown,
        verdict=_verdict(alarms, doubts),
        causes=list(dict.fromkeys(cause for alarm in alarms for cause in alarm.causes)),
        doubts=doubts,
    )


def _ahead_of(today: date, periods: Sequence[Period]) -> list[Period]:
    """One site's periods from a wrong clock, which must not hide its real newest day."""
    days = sorted({period.day for period in periods if period.day})
    far = today + _OLD_AFTER
    jumps = (after for before, after in pairwise(days) if before <= today and after > far)
    first = min(next(jumps, date.max), today + _CLOCK_SLACK + timedelta(1))
    return [period for period in periods if period.day and period.day >= first]


def _verdict(alarms: Sequence[Period], doubts: Sequence[Doubt]) -> Verdict:
    if alarms:
        return "drift"
    if any(doubt.kind == "not judged" for doubt in doubts):
        return "not judged"
    return "old results" if doubts else "no drift"


def _standing_alarms(periods: Sequence[Period], summaries: Sequence[Summary]) -> list[Period]:
    """Return one site's newest alarms that no later day has ended.

    A day with too few results ends no alarm. A change to another model ends all.
    """
    models = {period.model for period in periods if period.day == periods[-1].day}
    standing: list[Period] = []
    for period in reversed(periods):
        if standing and period.day != standing[0].day:
            break
        if period.drifted and period.model in models and not _has_ended(period, periods, summaries):
            standing.insert(0, period)
    return standing


def _has_ended(alarm: Period, periods: Sequence[Period], summaries: Sequence[Summary]) -> bool:
    """Whether later days have enough results to show that every cause of the alarm is gone."""
    later = [p for p in periods if p.day and alarm.day and p.day > alarm.day]
    if any(period.psi is not None and period.model == alarm.model for period in later):
        return True
    if "scores" in alarm.causes:
        return False
    days = {period.day for period in later}
    for share in alarm.high_shares:
        count, of = count_of(share.kind, (s for s in summaries if s.day in days))
        if of < min(share.of, LEAST_SCORES) or count > share.limit * of:
            return False
    return True


def _doubts(periods: Sequence[Period], as_of: date) -> list[Doubt]:
    """Check that a site's newest day is recent, and that all of it has a PSI."""
    if not periods:
        return []
    site = periods[-1].site
    day = periods[-1].day
    doubts = []
    if unjudged := [period for period in periods if period.day == day and period.unjudged]:
        shift = f"in the {unjudged[-1].shift} shift, " if unjudged[-1].shift else ""
        advice = ". Give a larger baseline" if "baseline" in str(unjudged[-1].unjudged) else ""
        doubts.append(_not_judged(site, f"{shift}{unjudged[-1].unjudged}{advice}"))
    if day and as_of - day > _OLD_AFTER:
        message = (
            f"The newest results of {site or 'the log'} are from {day}, which is "
            f"{(as_of - day).days} days before {as_of}. Check that its results still arrive."
        )
        doubts.append(Doubt(site=site, kind="old results", message=message))
    return doubts


def _unknown_packages(results: LineResults, periods: Sequence[Period], last: date) -> list[Doubt]:
    """Rows that were left out matter if they are a site's newest."""
    return [
        _not_judged(site, "they are from a package that is not on record")
        for site, day in results.unknown_until.items()
        if (day <= last or day == date.max)
        and all(p.day is None or p.day <= day for p in periods if p.site == site)
    ]


def _not_judged(site: str | None, why: str) -> Doubt:
    message = f"The scores in the newest results of {site or 'the log'} were NOT judged: {why}."
    return Doubt(site=site, kind="not judged", message=message)


def _sites_by_use(workspace: Workspace, inspection: str) -> tuple[set[str], set[str]]:
    """Return the sites that run the inspection, and those that were removed or run only others."""
    snapshot = workspace.snapshot
    running: set[str] = set()
    stopped = {site for site in sites_like(workspace, None) if site not in snapshot.current().sites}
    for name, site in snapshot.current().sites.items():
        inspections = {release.inspection for release in snapshot.view_of(site).journal.releases}
        if inspection in inspections:
            running.add(name)
        elif inspections:
            stopped.add(name)
    return running, stopped
