"""What ran at a site on one day, what changed around then, and whether the scores moved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Literal

from inspkg.workflows import lookup
from inspkg.workflows.drift import Period, golden_baselines, judged
from inspkg.workflows.line_results import LineResults, Logs
from inspkg.workflows.receipts import hear_from_all
from inspkg.workspace import Workspace
from inspkg_packager.errors import BadInput, listing
from inspkg_packager.manifest import Release
from inspkg_packager.recipe import SCORE_KEYS
from inspkg_packager.station.records import Applied, Checked, Order, Record, Restored
from inspkg_packager.summary import Summary
from inspkg_packager.thresholds import Decision, as_text, changed_names, changes_as_text
from inspkg_registry.entries import Event, Exported, ThresholdsSet
from inspkg_registry.hearing import Hearing
from inspkg_registry.history import Happening, at_station, happening
from inspkg_registry.ledger import Found

_LOOK_BACK = timedelta(days=28)
_REFERENCE_DAYS = 7

Kind = Literal["model", "recipe", "thresholds", "golden set", "runtime"]
Finding = Literal["scores moved", "release changed", "both", "neither", "too little data"]


@dataclass(frozen=True)
class Difference:
    kind: Kind
    detail: str
    made_by: list[Happening] = field(default_factory=list)


@dataclass(frozen=True)
class Change:
    """Something that happened at the site, and how what ran after it differs."""

    happening: Happening
    differences: list[Difference]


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
    changes: list[Change]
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
    if not workspace.overview.all_stations(site):
        workspace.overview.site(site)
    heard, overview = hear_from_all(workspace, [site]).get(site), workspace.overview
    hearings = [Hearing(overview, station) for station in overview.all_stations(site)]
    journal = [(h.entries[record.number], record) for h in hearings for record in h.records]
    ran = _ran(workspace, [record for _, record in journal], on)
    names = (
        [lookup.inspection_named(workspace, name)] if name else [r.release.inspection for r in ran]
    )
    if not names:
        raise BadInput(f"As far as the registry has heard, {site} ran nothing on {on}.")
    doubts = [f"Its records {listing(h.gaps)} are missing." for h in hearings if h.gaps]
    if isinstance(heard, str) or (hearings[-1].site.link == "offline"):
        doubts.append("The station may have done more than the registry has heard.")
    found = []
    for inspection in dict.fromkeys(names):
        results = LineResults(workspace, inspection)
        known = results.summaries(replace(logs or Logs(), site=site))
        known = [summary for summary in known if summary.site == site]
        first, end = _midnight(on - timedelta(days)), _midnight(on + timedelta(1))
        every = _changes(workspace, journal, inspection)
        changes = [c for c in every if first <= c.happening.time < end + timedelta(1)]
        changed = any(c.differences and c.happening.time < end for c in changes)
        reference, periods, before = _scores(workspace, results, known, on)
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
                doubts + results.notes,
            )
        )
    return found


def _finding(changed: bool, periods: Sequence[Period]) -> Finding:
    if any(period.drifted for period in periods):
        return "both" if changed else "scores moved"
    if changed:
        return "release changed"
    return "neither" if any(period.psi is not None for period in periods) else "too little data"


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time()).astimezone()


def _ran(workspace: Workspace, records: Sequence[Record], day: date) -> list[Ran]:
    start, end = _midnight(day), _midnight(day + timedelta(1))
    standing = [r for r in records if r.time < start][-1:] + [
        r for r in records if start <= r.time < end
    ]
    ran = []
    for active in dict.fromkeys(active for record in standing for active in record.active):
        export = workspace.ledger.latest(Exported, package=active.release.sha256)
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
        (period,) = judged(results, own, lambda _site, _model: [s.scores for s in earlier])  # noqa: B023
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
    total = sum(sum(summary.decisions.values()) for summary in summaries)
    return (
        sum(summary.decisions.get(Decision.NG, 0) for summary in summaries) / total
        if total
        else None
    )


def _changes(
    workspace: Workspace, journal: Sequence[tuple[int, Record]], inspection: str
) -> Iterator[Change]:
    roster, tested_on = workspace.ledger.roster(), None
    for entry, record in journal:
        act = record.act
        old, new = (
            next((r for r in each if r.inspection == inspection), None)
            for each in (record.before, record.releases)
        )
        differences = list(_differences(workspace, old, new)) if old and new and old != new else []
        if isinstance(act, Applied):
            if tested_on not in (None, act.self_test):
                differences.append(Difference("runtime", f"{tested_on} -> {act.self_test}"))
            tested_on = act.self_test
        if new and not old:
            differences.append(Difference("model", f"{inspection} was started here"))
        ordered = record.answers and record.answers.unverified(Order).release.inspection
        is_trouble = isinstance(act, Restored) or (isinstance(act, Checked) and act.problems)
        if differences or old != new or ordered == inspection or is_trouble:
            yield Change(at_station(entry, record, roster), differences)


def _differences(workspace: Workspace, old: Release, new: Release) -> Iterator[Difference]:
    ledger, roster = workspace.ledger, workspace.ledger.roster()
    before, after = (ledger.latest(Exported, package=release.sha256) for release in (old, new))
    if not (before and after):
        yield Difference("model", "unknown: an export was lost in a restore")
        return
    a, b, (low, high) = before.event, after.event, sorted((before.number, after.number))

    def makers(found: Sequence[Found[Event]]) -> list[Happening]:
        return [happening(each, roster) for each in found if low < each.number <= high]

    exports = ledger.find(Exported, inspection=new.inspection)
    remodeled = makers([found for found in exports if found.event.new_model])
    if a.model != b.model:
        yield Difference("model", f"{a.model[:12]} -> {b.model[:12]}", remodeled)
    if a.pipeline != b.pipeline:
        yield Difference("recipe", "its steps or settings", remodeled)
    keys = [{k: v for k, v in e.recipe_keys.items() if k in SCORE_KEYS} for e in (a, b)]
    if keys[0] != keys[1]:
        rekeyed = [
            f for f in exports if changed_names(f.event.old_recipe_keys, f.event.recipe_keys)
        ]
        yield Difference("recipe", changes_as_text(*keys), makers(rekeyed))
    if a.thresholds != b.thresholds:
        settings = makers(ledger.find(ThresholdsSet, inspection=new.inspection))
        yield Difference("thresholds", changes_as_text(a.thresholds, b.thresholds), settings)
    if golden := makers(ledger.find(*lookup.GOLDEN_EVENTS, inspection=new.inspection)):
        yield Difference("golden set", "which only the gate uses", golden)
