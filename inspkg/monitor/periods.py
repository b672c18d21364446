"""Groups results into days or shifts, and compares each one with a baseline."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from inspkg.monitor.line_results import LineResults, Logs
from inspkg.workspace.stored import read_evidence
from inspkg.workspace.workspace import Workspace
from inspkg_gates.drift.psi import Baseline, ShiftDirection, scores_of, shortfall
from inspkg_gates.drift.shares import (
    HighShare,
    ShareKind,
    has_decisions,
    high_shares,
    item_count,
)
from inspkg_packager.base.errors import BadInput
from inspkg_packager.package.figures import Unit
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.thresholds import Decision, worst

Days = tuple[date, date]  # the first and the last

Baselines = Callable[[str | None, str | None, Unit], list[Summary]]  # by site, model and unit

Cause = ShareKind | Literal["scores"]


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
        outcomes = read_evidence(workspace, exports[-1].run).outcomes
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


def chosen_baselines(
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
