"""Groups results into days or shifts, and compares each one with a baseline."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from typing import Literal, get_args

from inspkg.monitor.drift.baselines import Baselines
from inspkg.monitor.line_results import LineResults
from inspkg_gates.drift.psi import Baseline, ShiftDirection, shortfall
from inspkg_gates.drift.shares import (
    HighShare,
    ShareKind,
    count_of,
    has_decisions,
    high_errors,
    high_rejects,
    item_count,
)
from inspkg_packager.package.figures import Unit
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.thresholds import Decision

Cause = ShareKind | Literal["scores"]

_SMALL_BASELINE = "this model's baseline has"


@dataclass(frozen=True)
class Period:
    """Has the results of one model at one site, in one day or shift."""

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
    over_takt: int | None = None  # of the items; None if that is not known

    @property
    def has_decisions(self) -> bool:
        """Say whether the shares of NG and REVIEW are known."""
        return has_decisions(self.decisions, self.items)

    @property
    def has_small_baseline(self) -> bool:
        """Say whether the period has no PSI because its baseline has too few scores."""
        return self.unjudged is not None and self.unjudged.startswith(_SMALL_BASELINE)


def judge_periods(
    results: LineResults, summaries: Sequence[Summary], baselines: Baselines
) -> list[Period]:
    """Group summaries into periods, and judge the scores and the decisions of each."""
    baseline_of = cache(baselines)

    @cache
    def baseline_scores(site: str | None, package: str | None, unit: Unit) -> Baseline | str:
        """Return the baseline, or the reason why it has too few scores."""
        samples = [summary.scores for summary in baseline_of(site, package, unit)]
        return shortfall(samples) or Baseline(samples)

    groups: dict[tuple[str | None, date | None, str | None, str | None], list[Summary]] = {}
    for summary in summaries:
        key = (summary.site, summary.day, summary.shift, results.model_of(summary.package))
        groups.setdefault(key, []).append(summary)
    periods = []
    for (site, day, shift, model), group in groups.items():
        samples = [summary.scores for summary in group]
        unit = group[0].unit
        over_takt = [summary.over_takt for summary in group if summary.over_takt is not None]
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
            high_shares=_high_shares(group, baseline_of),
            over_takt=sum(over_takt) if over_takt else None,
        )
        if too_few := shortfall(samples):
            period = replace(period, unjudged=f"this period has {too_few}")
        else:
            baseline = baseline_scores(site, _newest_package(results, group), unit)
            if isinstance(baseline, str):
                period = replace(period, unjudged=f"{_SMALL_BASELINE} {baseline}")
            else:
                period = replace(period, **vars(baseline.compare(samples)))
        periods.append(_with_causes(period))
    return periods


def _newest_package(results: LineResults, group: Sequence[Summary]) -> str | None:
    packages = {summary.package for summary in group}
    return next((package for package in reversed(results.exports) if package in packages), None)


def _high_shares(group: list[Summary], baselines: Baselines) -> list[HighShare]:
    """Judge the ERROR share of a whole period, and the rejects against each package's baseline.

    A package with a stricter threshold rejects more good images, and that is no drift.
    """
    alike: dict[object, tuple[list[Summary], list[Summary]]] = {}
    for summary in group:
        baseline = baselines(summary.site, summary.package, summary.unit)
        counts = tuple(count_of(kind, baseline) for kind in get_args(ShareKind))
        own, _ = alike.setdefault(counts, ([], baseline))
        own.append(summary)
    errors = high_errors(group, baseline)  # No threshold affects errors, so any baseline will do.
    rejects = (high_rejects(own, baseline) for own, baseline in alike.values())
    return [share for share in (errors, next(filter(None, rejects), None)) if share]


def _with_causes(period: Period) -> Period:
    """Make the period an alarm if its scores moved, or if a share of its decisions is too high."""
    causes: list[Cause] = [share.kind for share in period.high_shares]
    if period.drifted:
        causes.append("scores")
    return replace(period, drifted=bool(causes), causes=causes)
