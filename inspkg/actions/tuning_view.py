"""Gathers what the threshold page shows for one position of its controls."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from inspkg.measure.evaluation import Evaluation
from inspkg.measure.pictures import changed_since
from inspkg.measure.proposals import Proposals
from inspkg.measure.trial import Trial
from inspkg.queries.sites import check_patterns, sites_like
from inspkg.reports.charts import scores
from inspkg.server.console.views import PageValues
from inspkg.workspace.workspace import Workspace
from inspkg_gates.metrics.projection import project
from inspkg_gates.metrics.tuning import Policy, Targets
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.errors import BadInput, InspkgError, Refused
from inspkg_packager.recipe.site_thresholds import matches
from inspkg_packager.recipe.thresholds import Thresholds, changed_names, changes_as_text
from inspkg_registry.views.inspections import COMMON

_POLICIES: tuple[Policy, ...] = get_args(Policy)
_FLIPS_SHOWN = 24


@dataclass(frozen=True)
class Settings:
    """The controls of the page, as they were typed. The rates are percentages."""

    reject: str = ""
    review: str = ""  # empty for no REVIEW zone
    sites: str = ""  # a pattern, or empty for the common thresholds
    policy: str = ""  # the last one that was selected
    escape_rate: str = f"{100 * Targets.escape_rate:g}"
    cap: str = f"{100 * Targets.cap:g}"
    cost: str = f"{Targets.cost:g}"
    volume: str = "10000"
    defect_rate: str = "1"

    @property
    def thresholds(self) -> dict[str, float]:
        """Return the values of the two sliders."""
        reject = _number(self.reject, "reject")
        review = _number(self.review, "review") if self.review.strip() else reject
        return {"reject": reject} if review == reject else {"reject": reject, "review": review}

    @property
    def targets(self) -> Targets:
        """Return the targets of the policies."""
        return Targets(
            escape_rate=_number(self.escape_rate, "The allowed escapes", 0, 100) / 100,
            cap=_number(self.cap, "The allowed false rejects", 0, 100) / 100,
            cost=_number(self.cost, "The cost of an escape", 1e-9, 1e9),
        )


@dataclass(frozen=True)
class Effect:
    """What recording the settings would do."""

    pattern: str | None
    sites: list[str]  # that would get the new values with the next export
    old: dict[str, float]
    values: dict[str, float | None]  # to set, or to remove
    ended_dates: list[str]  # the values whose end date is removed, unless a new one is given
    evaluation: Evaluation
    policy: str
    goal: str

    @property
    def text(self) -> str:
        """Describe the change of the values."""
        new = {name: value for name, value in (self.old | self.values).items() if value is not None}
        return changes_as_text(self.old, new)

    @property
    def shown(self) -> str:
        """Return a hash of what the page says about this effect."""
        return fingerprint(self.pattern, self.sites, self.old, self.values)


def histogram_values(trial: Trial, current: Thresholds) -> PageValues:
    """Gather the histograms, their axis, and where the sliders start."""
    common = {name: value for name, value in current.items() if name in ("reject", "review")}
    items = trial.items(common or {"reject": 0.0})
    unit, main_items = next(iter(items.items()))
    axis = scores.score_axis(main_items, common)
    return {
        "axis": axis,
        "histograms": scores.histograms(main_items, unit, common),
        "start": common or {"reject": float(f"{(axis.low + axis.high) / 2:.3g}")},
    }


def results_of(workspace: Workspace, trial: Trial, settings: Settings) -> PageValues:
    """Gather the figures, the policies and the images that change. A mistake gives its cause."""
    values: PageValues = {"settings": settings, "trial": trial, "policies": None, "effect": None}
    try:
        values["policies"] = _proposals(trial, settings.targets)
        effect = effect_of(workspace, trial, settings)
        volume = _number(settings.volume, "The number of items in a day", 1, 1e12)
        defect_rate = _number(settings.defect_rate, "The share of defects", 0, 100) / 100
        before = trial.outcomes(effect.old) if effect.old else ()
    except InspkgError as error:
        return values | {"mistake": error}
    evaluation = effect.evaluation
    figures = evaluation.main_figures
    decisions = {outcome.sha256: outcome.decision for outcome in before}
    flips = changed_since(decisions, evaluation.outcomes, trial.model.recipe.part)
    return values | {
        "effect": effect,
        "figures": figures,
        "curves": scores.curves(evaluation.items[figures.unit], figures, evaluation.thresholds)[:2],
        "day": project(figures, round(volume), defect_rate),
        "flips": flips[:_FLIPS_SHOWN],
        "flip_count": len(flips),
    }


def effect_of(workspace: Workspace, trial: Trial, settings: Settings) -> Effect:
    """Work out which values to record, so that the chosen sites decide as the page shows."""
    name = trial.model.recipe.name
    common = workspace.inspections.thresholds(name)
    own = workspace.inspections.site_thresholds(name)
    pattern = settings.sites.strip().rstrip("/") or None
    if pattern and pattern not in own:
        sites_like(workspace, pattern)
        check_patterns(workspace, [*own, pattern])
    old = common | own.get(pattern or "", {})
    new = settings.thresholds
    evaluation = trial.evaluation(new)
    if pattern and "review" in common:  # A site cannot remove a common value. Equal is no zone.
        new = {"review": new["reject"]} | new
    values = {key: new.get(key) for key in changed_names(old, new)}

    def is_reached(site: str) -> bool:
        if pattern:
            return matches(site, pattern)
        return not any(matches(site, each) and values.keys() <= own[each].keys() for each in own)

    snapshot = workspace.snapshot
    running = (
        site.name
        for site in snapshot.sites.values()
        if name in snapshot.view_of(site).journal.last_run
    )
    dates = workspace.inspections.threshold_sets(name)[COMMON].until
    policy, goal = _policy_behind(trial, settings)
    return Effect(
        pattern=pattern,
        sites=sorted(filter(is_reached, running)),
        old=old,
        values=values,
        ended_dates=[] if pattern else sorted(dates.keys() & values.keys()),
        evaluation=evaluation,
        policy=policy,
        goal=goal,
    )


def _proposals(trial: Trial, targets: Targets) -> Proposals | Refused | BadInput:
    try:
        return trial.proposals(_POLICIES, targets)
    except (Refused, BadInput) as error:
        return error


def _policy_behind(trial: Trial, settings: Settings) -> tuple[str, str]:
    """Name the selected policy only if the sliders still have exactly its values."""
    chosen = settings.thresholds
    with suppress(Refused, BadInput):
        for policy in (each for each in _POLICIES if each == settings.policy):
            (proposal,) = trial.proposals([policy], settings.targets).proposals
            if (proposal.threshold, proposal.review) == (chosen["reject"], chosen.get("review")):
                return policy, proposal.goal
    return "manual", "values that a person chose"


def _number(text: str, what: str, low: float = -math.inf, high: float = math.inf) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(text)) and low <= value <= high:
            return value
    limits = f" from {low:g} to {high:g}" if math.isfinite(low) else ""
    raise BadInput(f"{what} must be a number{limits}.")
