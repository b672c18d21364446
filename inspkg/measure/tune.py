"""Proposes thresholds for an inspection from a labeled set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from inspkg.measure import datasets, independence
from inspkg.measure.errors import ThresholdsPerClass
from inspkg.measure.model_under_test import ModelUnderTest, open_model, scores_of
from inspkg.measure.proposals import Proposals, proposals_for
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.golden.verdict import items_of, outcomes_of
from inspkg_gates.metrics.items import by_unit
from inspkg_gates.metrics.tuning import Policy, Targets
from inspkg_gates.models.confidence_limit import limit_of
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions
from inspkg_packager.package.evidence import Outcome, Score
from inspkg_packager.package.figures import Unit
from inspkg_packager.package.rule import Rule


def tune(
    workspace: Workspace,
    name: str | Path,
    policies: Sequence[Policy],
    targets: Targets,
    *,
    dataset: str | Path | None = None,
    unit: Unit | None = None,
    provider: str | None = None,
    options: TableOptions = PLAIN,
) -> Proposals:
    """Score a set, and propose a threshold for each policy.

    The set is recorded as used for tuning even if no proposal is recorded, because someone may
    enter a proposed value by hand.
    """
    workspace.require_right("change")
    with open_model(workspace, name, provider) as model:
        recipe = model.recipe
        limit = limit_of(recipe, model.folder / recipe.model)
        data = datasets.open_dataset(workspace, recipe, dataset, options, "tuning")
        scores, _ = scores_of(workspace, model, data.content.samples, data.read)
    if of_classes := sorted(name for name in model.thresholds if "." in name):
        raise ThresholdsPerClass(recipe.name, model.title, of_classes)
    outcomes = _outcomes_for_tuning(model, data.content.samples, scores)
    lowest = max(limit, recipe.quantity_keys.get("min_confidence", 0)) or None
    found = proposals_for(
        data.name, by_unit(items_of(outcomes), recipe.part, unit), policies, targets, lowest
    )
    return replace(found, samples=independence.record_use(workspace, recipe.name, data, "tune"))


def _outcomes_for_tuning(
    model: ModelUnderTest, samples: Sequence[Sample], scores: Mapping[str, Score]
) -> list[Outcome]:
    """Leave out the defects that the frame check stops, since no threshold must catch them."""
    rule = Rule({"reject": 0.0})
    spec = model.recipe.part
    checked = outcomes_of(samples, scores, rule, spec, frames=model.frames)
    stopped = {o.part or o.sha256 for o in checked if o.rightly_refused}
    outcomes = outcomes_of(samples, scores, rule, spec)
    return [o for o in outcomes if (o.part or o.sha256) not in stopped]
