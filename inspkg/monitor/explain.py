"""What ran at a site on one day, what changed around then, and whether the scores moved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Literal

from inspkg.fleet.receipts import collect_receipts
from inspkg.monitor.line_results import LineResults, Logs
from inspkg.monitor.periods import Period, golden_baselines, judged
from inspkg.monitor.site_changes import SiteChange, changes_at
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
class Ran:
    release: Release
    thresholds: str
    since: datetime


@dataclass(frozen=True)
class Explanation:
    site: str
    day: date
    inspection: str
    finding: Finding
    ran: list[Ran]
    changes: list[SiteChange]
    reference: str | None  # what the day's scores are set against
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
    """One for each inspection. Changes are those from `days` before that day to the day after."""
    if not workspace.snapshot.all_stations(site):
        workspace.snapshot.site(site)
    heard, snapshot = collect_receipts(workspace, [site]).get(site), workspace.snapshot
    histories = [StationHistory(snapshot, station) for station in snapshot.all_stations(site)]
    journal = [(h.entries[record.number], record) for h in histories for record in h.records]
    ran = _ran(workspace, [record for _, record in journal], on)
    if logs and logs.package and not name:
        name = release_named(workspace, logs.package).inspection
    names = [inspection_named(workspace, name)] if name else [r.release.inspection for r in ran]
    if not names:
        raise BadInput(f"As far as the registry has heard, {site} ran nothing on {on}.")
    doubts = [f"Its records {listing(h.gaps)} are missing." for h in histories if h.gaps]
    if isinstance(heard, str) or (histories[-1].site.link == "offline"):
        doubts.append("The station may have done more than the registry has heard.")
    found = []
    for inspection in dict.fromkeys(names):
        results = LineResults(workspace, inspection)
        known = results.summaries(replace(logs or Logs(), site=site))
        known = [summary for summary in known if summary.site == site]
        if results.has_assumed and len({*names}) > 1:
            raise BadInput(
                f"The log names no package, and {site} ran {listing(names)}.", "Give --name."
            )
        first, end = _midnight(on - timedelta(days)), _midnight(on + timedelta(1))
        every = changes_at(workspace, journal, inspection)
        changes = [c for c in every if first <= c.happening.time < end + timedelta(1)]
        changed = any(
            d.kind != "golden set" for c in changes if c.happening.time < end for d in c.differences
        )
        reference, periods, before = _scores(workspace, results, known, on)
        older = judged(
            results, [s for s in known if s.day == on], golden_baselines(workspace, results)
        )
        shifted = [
            f"Against the golden set, scores went {p.direction} (PSI {p.psi:.2f}) earlier."
            for p in older
            if p.direction and not any(period.direction for period in periods)
        ]
        shifted += [
            f"The share of {share.kind} is far above that of the good golden images."
            for p in older
            for share in p.high_shares
            if not any(period.high_shares for period in periods)
        ]
        found.append(
            Explanation(
                site,
                on,
                inspection,
                _finding(changed, periods),
                [each for each in ran if each.release.inspection == inspection],
                changes,
                reference,
                periods,
                _ng_rate([summary for summary in known if summary.day == on]),
                _ng_rate(before),
                shifted + doubts + results.notes,
            )
        )
    return found


def _finding(changed: bool, periods: Sequence[Period]) -> Finding:
    causes = {cause for period in periods for cause in period.causes}
    if changed:
        return "both" if "scores" in causes else "release changed"
    if "ERROR" in causes:
        return "errors rose"
    if causes:
        return "scores moved" if "scores" in causes else "rejects rose"
    if periods and all(period.psi is not None for period in periods):
        return "neither"
    return "too little data"


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time()).astimezone()


def _ran(workspace: Workspace, records: Sequence[Record], day: date) -> list[Ran]:
    start, end = _midnight(day), _midnight(day + timedelta(1))
    standing = [r for r in records if r.time < start][-1:] + [
        r for r in records if start <= r.time < end
    ]
    ran = []
    for active in dict.fromkeys(active for record in standing for active in record.active):
        export = workspace.packages.find_export(active.release.sha256)
        ran.append(
            Ran(active.release, as_text(export.event.thresholds) if export else "", active.since)
        )
    return ran


def _scores(
    workspace: Workspace, results: LineResults, known: Sequence[Summary], day: date
) -> tuple[str | None, list[Period], list[Summary]]:
    """Against the oldest recent days: a lamp fades too slowly to show from one to the next."""
    recent = [s for s in known if s.day and day - _LOOK_BACK <= s.day < day]
    today, periods, titles = [summary for summary in known if summary.day == day], [], []
    reference: list[Summary] = []
    for model in dict.fromkeys(results.model_of(summary.package) for summary in today):
        own = [summary for summary in today if results.model_of(summary.package) == model]
        alike = [summary for summary in recent if results.model_of(summary.package) == model]
        days = sorted({summary.day for summary in alike if summary.day})
        days = days[: min(_REFERENCE_DAYS, (len(days) + 1) // 2)]
        earlier = [summary for summary in alike if summary.day in days]
        (period,) = judged(results, own, lambda _site, _model, _unit: earlier)  # noqa: B023
        if period.psi is None:
            (period,) = judged(results, own, golden_baselines(workspace, results))
            titles.append("the good golden images")
        else:
            titles.append(
                f"this site on {days[0]}"
                if len(days) == 1
                else f"this site from {days[0]} to {days[-1]}"
            )
        periods.append(period)
        reference += earlier
    return listing(dict.fromkeys(titles)) or None, periods, reference or recent


def _ng_rate(summaries: Sequence[Summary]) -> float | None:
    summaries = [s for s in summaries if has_decisions(s.decisions, item_count(s))]
    total = sum(sum(summary.decisions.values()) for summary in summaries)
    return (
        sum(summary.decisions.get(Decision.NG, 0) for summary in summaries) / total
        if total
        else None
    )
