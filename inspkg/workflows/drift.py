"""Whether a line's scores have moved from a baseline, for each site and day or shift."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from pathlib import Path

import numpy as np

from inspkg.workflows import lookup
from inspkg.workflows.line_results import LineResults, Logs
from inspkg.workspace import Workspace
from inspkg_gates.line.psi import Baseline, Direction, scores_of, shortfall
from inspkg_packager.errors import BadInput
from inspkg_packager.figures import Unit
from inspkg_packager.summary import Scores, Summary
from inspkg_packager.thresholds import Decision

_CLOCK_SLACK = timedelta(days=30)

Days = tuple[date, date]  # the first and the last
Baselines = Callable[[str | None, str | None], list[Scores]]  # by site and model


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
    direction: Direction | None = None
    median: float | None = None
    baseline_median: float | None = None
    unjudged: str | None = None  # why it has no PSI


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
    """`baseline` is a table, or days of each site's own results; else the good golden scores."""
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
    periods, notes = judged(results, shown, baselines), results.notes
    current, horizon = list[Period](), datetime.now(UTC).date() + _CLOCK_SLACK
    for site in dict.fromkeys(period.site for period in periods):
        own = [p for p in periods if p.site == site and (p.day is None or p.day <= horizon)]
        current += (newest := _newest_judged(own))
        if not newest:
            why = own[-1].unjudged if own else "its clock is far ahead"
            notes.append(f"The newest results of {site or 'the log'} were NOT judged: {why}.")
    worst = max(current, key=lambda p: (p.psi or 0) / (p.limit or 1), default=None)
    alarms = [period for period in current if period.drifted]
    return Drift(
        results.inspection,
        title,
        worst.psi if worst else None,
        bool(alarms),
        current,
        alarms,
        periods,
        notes,
        shown,
    )


def _newest_judged(periods: Sequence[Period]) -> list[Period]:
    """A day with too few results ends no alarm, but good news is stale after a day."""
    models = {period.model for period in periods if period.day == periods[-1].day}
    scored = [period for period in periods if period.psi is not None and period.model in models]
    newest = [period for period in scored if period.day == scored[-1].day]
    then, now = (each[-1].day or date.min if each else date.min for each in (scored, periods))
    return newest if now - then <= timedelta(days=1) else [p for p in newest if p.drifted]


def judged(
    results: LineResults, summaries: Sequence[Summary], baselines: Baselines
) -> list[Period]:
    @cache
    def baseline_of(site: str | None, model: str | None) -> Baseline | str:
        samples = baselines(site, model)
        return shortfall(samples) or Baseline(samples)

    groups: dict[tuple[str | None, date | None, str | None, str | None], list[Summary]] = {}
    for summary in summaries:
        key = (summary.site, summary.day, summary.shift, results.model_of(summary.package))
        groups.setdefault(key, []).append(summary)
    periods = []
    for (site, day, shift, model), group in groups.items():
        samples = [summary.scores for summary in group]
        packages = [str(results.exports[s.package].release) for s in group if s.package]
        decisions = sum((Counter(summary.decisions) for summary in group), Counter[Decision]())
        period = Period(
            site,
            day,
            shift,
            model,
            packages,
            group[0].unit,
            dict(decisions),
            sum(s.count for s in samples),
        )
        if few := shortfall(samples):
            periods.append(replace(period, unjudged=f"it has {few}"))
        elif isinstance(baseline := baseline_of(site, model), str):
            periods.append(replace(period, unjudged=f"this model's baseline has {baseline}"))
        else:
            periods.append(replace(period, **vars(baseline.compare(samples))))
    return periods


def golden_baselines(workspace: Workspace, results: LineResults) -> Baselines:
    """The good images alone: a golden set is rich in defects, and a line is not."""

    @cache
    def of_model(model: str | None) -> list[Scores]:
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
        return [scores_of(np.array([o.score.value for o in good]), parts)]

    return lambda _site, model: of_model(model)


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

    def of(site: str | None, model: str | None) -> list[Scores]:
        alike = [s for s in chosen if results.model_of(s.package) == model]
        own = [s for s in alike if s.site == site]
        return [s.scores for s in (own if own or isinstance(choice, tuple) else alike)]

    return title, of
