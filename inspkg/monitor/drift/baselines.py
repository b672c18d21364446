"""Chooses the results that a line's results are compared with."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path

import numpy as np

from inspkg.monitor.errors import NoGoldenScores
from inspkg.monitor.line_results import LineResults, Logs
from inspkg.workspace.stored import read_evidence
from inspkg.workspace.workspace import Workspace
from inspkg_gates.drift.psi import scores_of
from inspkg_packager.base.errors import BadInput
from inspkg_packager.package.evidence import Outcome
from inspkg_packager.package.figures import Unit
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.recipe.site_thresholds import pattern_for
from inspkg_packager.recipe.thresholds import Decision, worst

GOLDEN_TITLE = "the good golden images"

Days = tuple[date, date]  # the first day and the last day

Baselines = Callable[[str | None, str | None, Unit], list[Summary]]  # by site, package and unit


def chosen_baselines(
    workspace: Workspace,
    results: LineResults,
    logs: Logs,
    summaries: Sequence[Summary],
    choice: str | Path | Days | None,
) -> tuple[str, Baselines]:
    """Return the title and the baselines for a table, for some days, or for the golden set.

    The days are taken from `summaries`, or from the registry if the logs do not have them.
    """
    if choice is None:
        return GOLDEN_TITLE, golden_baselines(workspace, results)
    if isinstance(choice, tuple):
        title = f"each site from {choice[0]} to {choice[1]}"
        chosen = _within(choice, summaries)
        if not chosen and logs.paths:
            chosen = _within(choice, results.summaries(replace(logs, paths=())))
    else:
        title = str(choice)
        options = replace(logs.options, is_baseline=True)
        chosen = results.summaries(replace(logs, paths=[choice], options=options))
    if not chosen:
        raise BadInput(f"The baseline, {title}, has no result of {results.inspection}.")

    def baseline_of(site: str | None, package: str | None, _unit: Unit) -> list[Summary]:
        model = results.model_of(package)
        same_model = [summary for summary in chosen if results.model_of(summary.package) == model]
        same_site = [summary for summary in same_model if summary.site == site]
        # Only a table may be the baseline for a site that is not in it.
        return same_site if same_site or isinstance(choice, tuple) else same_model

    return title, baseline_of


def golden_baselines(workspace: Workspace, results: LineResults) -> Baselines:
    """Return baselines from the gate run of each package."""

    @cache
    def of_gate(package: str, pattern: str | None, unit: Unit) -> list[Summary]:
        evidence = read_evidence(workspace, results.exports[package].run)
        outcomes = (evidence.sites[pattern] if pattern else evidence).outcomes
        return [_summary_of_good_images(outcomes, package, unit)]

    def baseline_of(site: str | None, package: str | None, unit: Unit) -> list[Summary]:
        if package is None or package not in results.exports:
            raise NoGoldenScores(results.inspection)
        pattern = pattern_for(site, results.exports[package].site_thresholds) if site else None
        return of_gate(package, pattern, unit)

    return baseline_of


def _summary_of_good_images(outcomes: Sequence[Outcome], package: str, unit: Unit) -> Summary:
    """Summarize only the good images, because a golden set has far more defects than a line."""
    defective_parts = {o.part for o in outcomes if o.part and o.label == "defective"}
    good = [o for o in outcomes if o.label == "good" and o.part not in defective_parts]
    decisions: dict[str, list[Decision]] = {}
    for outcome in good:
        item = outcome.part if unit == "part" and outcome.part else outcome.sha256
        decisions.setdefault(item, []).append(outcome.decision)
    values = np.array([outcome.score.value for outcome in good])
    parts = np.array([outcome.part or outcome.sha256 for outcome in good])
    return Summary(
        site=None,
        package=package,
        day=None,
        unit=unit,
        decisions=Counter(map(worst, decisions.values())),
        defects={},
        scores=scores_of(values, parts),
    )


def _within(days: Days, summaries: Sequence[Summary]) -> list[Summary]:
    first, last = days
    return [summary for summary in summaries if summary.day and first <= summary.day <= last]
