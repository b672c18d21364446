"""Whether a line's scores or decisions have moved from a baseline, by site and day or shift."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np

from inspkg.workflows import lookup
from inspkg.workflows.line_results import LineResults, Logs
from inspkg.workflows.receipts import sites_like
from inspkg.workspace import Workspace
from inspkg_gates.drift.psi import LEAST_SCORES, Baseline, ShiftDirection, scores_of, shortfall
from inspkg_gates.drift.shares import (
    HighShare,
    ShareKind,
    count_of,
    has_decisions,
    high_shares,
    item_count,
)
from inspkg_packager.base.errors import BadInput
from inspkg_packager.package.figures import Unit
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.thresholds import Decision, worst
from inspkg_registry.views.sites import matches

_CLOCK_SLACK = timedelta(days=30)
_OLD_AFTER = timedelta(days=3)  # Friday's results are still current on Monday.

Days = tuple[date, date]  # the first and the last
Baselines = Callable[[str | None, str | None, Unit], list[Summary]]  # by site, model and unit
Cause = ShareKind | Literal["scores"]
Verdict = Literal["drift", "not judged", "old results", "no drift"]


@dataclass(frozen=True)
class Period:
    """One model's results at one site, in one day or shift."""

    site: str | None
    day: date | None
    shift: str | None
    model: str | None  # a fingerprint
    packages: list[str]
    unit: Unit
    decisions: dict[Decision, int]
    scores: int
    psi: float | None = None
    limit: float | None = None
    drifted: bool = False
    direction: ShiftDirection | None = None
    median: float | None = None
    baseline_median: float | None = None
    unjudged: str | None = None  # why it has no PSI
    items: int = 0  # images or parts, by `unit`
    causes: list[Cause] = field(default_factory=list)  # why it is an alarm
    high_shares: list[HighShare] = field(default_factory=list)

    @property
    def has_decisions(self) -> bool:
        """Whether its NG and REVIEW shares are known."""
        return has_decisions(self.decisions, self.items)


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
    title, baselines = _baselines(workspace, results, logs, everything, baseline)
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
    overview = workspace.overview
    running: set[str] = set()
    stopped = {site for site in sites_like(workspace, None) if site not in overview.current().sites}
    for name, site in overview.current().sites.items():
        inspections = {release.inspection for release in overview.tracked(site).journal.releases}
        if inspection in inspections:
            running.add(name)
        elif inspections:
            stopped.add(name)
    return running, stopped


def judged(
    results: LineResults, summaries: Sequence[Summary], baselines: Baselines
) -> list[Period]:
    """Group summaries into periods, and judge the scores and the decisions of each."""
    baseline_of = cache(baselines)

    @cache
    def baseline_scores(site: str | None, model: str | None, unit: Unit) -> Baseline | str:
        samples = [summary.scores for summary in baseline_of(site, model, unit)]
        return shortfall(samples) or Baseline(samples)

    groups: dict[tuple[str | None, date | None, str | None, str | None], list[Summary]] = {}
    for summary in summaries:
        key = (summary.site, summary.day, summary.shift, results.model_of(summary.package))
        groups.setdefault(key, []).append(summary)
    periods = []
    for (site, day, shift, model), group in groups.items():
        samples = [summary.scores for summary in group]
        unit = group[0].unit
        period = Period(
            site=site,
            day=day,
            shift=shift,
            model=model,
            packages=[str(results.exports[s.package].release) for s in group if s.package],
            unit=unit,
            decisions=dict(sum((Counter(s.decisions) for s in group), Counter[Decision]())),
            scores=sum(sample.count for sample in samples),
            items=sum(map(item_count, group)),
            high_shares=high_shares(group, baseline_of(site, model, unit)),
        )
        if few := shortfall(samples):
            period = replace(period, unjudged=f"it has {few}")
        elif isinstance(baseline := baseline_scores(site, model, unit), str):
            period = replace(period, unjudged=f"this model's baseline has {baseline}")
        else:
            period = replace(period, **vars(baseline.compare(samples)))
        causes: list[Cause] = [share.kind for share in period.high_shares]
        if period.drifted:
            causes.append("scores")
        periods.append(replace(period, drifted=bool(causes), causes=causes))
    return periods


def golden_baselines(workspace: Workspace, results: LineResults) -> Baselines:
    """The good images alone: a golden set is rich in defects, and a line is not."""

    @cache
    def of_model(model: str | None, unit: Unit) -> list[Summary]:
        exports = [e for key, e in results.exports.items() if results.model_of(key) == model]
        if not exports:
            raise BadInput(
                f"{results.inspection} has no package, so it has no golden scores.",
                "Export it, or give a --baseline.",
            )
        outcomes = lookup.read_evidence(workspace, exports[-1].run).outcomes
        spoiled = {o.part for o in outcomes if o.part and o.label == "defective"}
        good = [o for o in outcomes if o.label == "good" and o.part not in spoiled]
        parts = np.array([o.part or o.sha256 for o in good])
        items: dict[str, list[Decision]] = {}
        for outcome in good:
            item = outcome.part if unit == "part" and outcome.part else outcome.sha256
            items.setdefault(item, []).append(outcome.decision)
        summary = Summary(
            site=None,
            package=exports[-1].release.sha256,
            day=None,
            unit=unit,
            decisions=Counter(map(worst, items.values())),
            defects={},
            scores=scores_of(np.array([o.score.value for o in good]), parts),
        )
        return [summary]

    return lambda _site, model, unit: of_model(model, unit)


def _baselines(
    workspace: Workspace,
    results: LineResults,
    logs: Logs,
    everything: Sequence[Summary],
    choice: str | Path | Days | None,
) -> tuple[str, Baselines]:
    if choice is None:
        return "the good golden images", golden_baselines(workspace, results)
    if isinstance(choice, tuple):
        title = f"each site from {choice[0]} to {choice[1]}"
        chosen = [s for s in everything if s.day and choice[0] <= s.day <= choice[1]]
        if not chosen and logs.paths:
            stored = results.summaries(replace(logs, paths=()))
            chosen = [s for s in stored if s.day and choice[0] <= s.day <= choice[1]]
    else:
        title, chosen = str(choice), results.summaries(replace(logs, paths=[choice]))
    if not chosen:
        raise BadInput(f"The baseline, {title}, has no result of {results.inspection}.")

    def of(site: str | None, model: str | None, _unit: Unit) -> list[Summary]:
        alike = [s for s in chosen if results.model_of(s.package) == model]
        own = [s for s in alike if s.site == site]
        return own if own or isinstance(choice, tuple) else alike

    return title, of
