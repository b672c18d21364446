"""Judges each site's own thresholds on the golden set, against that site's own references."""

from collections.abc import Mapping
from dataclasses import replace as with_fields

from msgspec.structs import replace

from inspkg.measure.datasets import Dataset
from inspkg.measure.model_under_test import ModelUnderTest, scores_of
from inspkg.workspace.workspace import Workspace
from inspkg_gates.golden import verdict
from inspkg_gates.golden.golden_set import GoldenSet
from inspkg_gates.metrics.figures import figures_by_unit
from inspkg_gates.metrics.items import by_unit
from inspkg_packager.package.evidence import Evidence, Score
from inspkg_registry.views.inspections import COMMON, ThresholdSet


def with_sites(
    workspace: Workspace,
    model: ModelUnderTest,
    sets: Mapping[str, ThresholdSet],
    golden: GoldenSet,
    data: Dataset,
    scores: Mapping[str, Score],
    common: Evidence,
) -> Evidence:
    """Add the evidence for each pattern of sites, and its refusals, to the common evidence."""
    if common.differs_from_tool or any(outcome.failed for outcome in common.outcomes):
        return common  # No threshold can help, so each site would only repeat the refusal.
    known = {model.scoring: scores}
    sites = {}
    for pattern, own in sorted(sets.items()):
        if pattern == COMMON:
            continue
        at_site = with_fields(model, thresholds=model.thresholds | own.values)
        earlier = known.get(at_site.scoring, {})
        own_scores, _ = scores_of(workspace, at_site, golden.samples, data.read, known=earlier)
        known[at_site.scoring] = own_scores
        judged = _judge(at_site, golden.for_sites(pattern, own.since), own_scores, common)
        sites[pattern] = replace(judged, until=own.until)
    refusals = (f"For {pattern}: {why}" for pattern, own in sites.items() for why in own.refusals)
    return replace(common, sites=sites, refusals=(*common.refusals, *refusals))


def _judge(
    model: ModelUnderTest, golden: GoldenSet, scores: Mapping[str, Score], common: Evidence
) -> Evidence:
    recipe = model.recipe
    outcomes = verdict.outcomes_of(
        golden.samples,
        scores,
        model.rule,
        recipe.part,
        frames=model.frames,
        check_scores=bool(common.scores_checked),
    )
    figures = figures_by_unit(by_unit(verdict.items_of(outcomes), recipe.part))
    return replace(
        common,
        scoring=model.scoring,
        thresholds=model.thresholds,
        figures=figures,
        outcomes=outcomes,
        refusals=tuple(verdict.refusals(outcomes, figures[0], recipe.gate, common.speed)),
    )
