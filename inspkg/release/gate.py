"""Runs the gate: scores the golden set with a model, and records the result."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from inspkg.measure import datasets, independence
from inspkg.measure.datasets import Dataset
from inspkg.measure.drawing import Painter
from inspkg.measure.model_under_test import ModelUnderTest, measures_in, scores_of, stage_model
from inspkg.measure.pictures import Picture, changed_or_wrong, drawn
from inspkg.queries.overdue import overdue_thresholds
from inspkg.queries.sites import check_patterns
from inspkg.release.errors import ChangedDuringGate
from inspkg.release.no_worse import compare_with_running
from inspkg.release.site_gate import with_sites
from inspkg.release.weakenings import weakenings
from inspkg.workspace.recipes import recipe_named
from inspkg.workspace.stored import read_evidence, required_golden
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.parts import with_parts
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.engine.runtime import environment
from inspkg_gates.engine.stopwatch import Stopwatch
from inspkg_gates.errors import NoResult
from inspkg_gates.golden import verdict
from inspkg_gates.golden.box_check import BoxCheck
from inspkg_gates.golden.diagnosis import Remedy, find_remedy, likely_cause
from inspkg_gates.golden.golden_set import GoldenSet
from inspkg_gates.metrics.figures import figures_by_unit
from inspkg_gates.metrics.items import by_unit
from inspkg_gates.models.confidence_limit import check_limit
from inspkg_gates.models.staging import Candidate, network_of
from inspkg_packager.base import disk
from inspkg_packager.base.documents import encode
from inspkg_packager.base.errors import Refused
from inspkg_packager.package.evidence import Evidence, Score
from inspkg_packager.package.figures import Speed
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import check_thresholds
from inspkg_registry.ledger.entries import Gated, GateRun
from inspkg_registry.views.inspections import COMMON

_TIMED_ITEMS = 5  # how many of the largest images or parts are timed


@dataclass(frozen=True)
class GateResult:
    """Says what the gate found, whether it passed or not."""

    recipe: Recipe
    evidence: Evidence
    reused: int  # how many scores came from the signed evidence of an earlier run
    remedy: Remedy | None  # a recipe change that would give the training tool's scores
    likely_cause: str | None  # of a refusal that no remedy explains
    run: GateRun
    pictures: list[Picture]
    site_thresholds: dict[str, dict[str, float]]  # the own values of each pattern

    @property
    def inspection(self) -> str:
        """Return the name of the inspection."""
        return self.recipe.name

    @property
    def passed(self) -> bool:
        """Say whether the gate found no reason to refuse."""
        return self.evidence.passed


@dataclass(frozen=True)
class Judgment:
    """Has the gate's evidence for a model, and what it was made from. Nothing of it is stored."""

    model: ModelUnderTest
    data: Dataset
    evidence: Evidence
    reused: int


class GateRefused(Refused):
    """The gate stopped an export. `result` has the reasons and the images."""

    def __init__(self, result: GateResult) -> None:
        super().__init__(
            f"{result.inspection} was not exported. {' '.join(result.evidence.refusals)}"
        )
        self.result = result


def gate(
    workspace: Workspace, name: str | Path, *, provider: str | None = None, pictures: bool = False
) -> GateResult:
    """Run the gate without exporting. A refusal is returned in the result, and is not raised."""
    workspace.require_right("change")
    with disk.scratch() as folder:
        candidate = stage_model(workspace, recipe_named(workspace, name), folder)
        result = run_gate(workspace, candidate, provider, pictures)
    workspace.record(Gated(result.inspection, result.run, result.evidence.refusals))
    return result


def run_gate(
    workspace: Workspace, candidate: Candidate, provider: str | None, pictures: bool
) -> GateResult:
    """Judge a staged model on the golden set, and store the evidence for the caller to record."""
    judged = judge(workspace, candidate, provider)
    recipe = candidate.recipe
    model, data, evidence = judged.model, judged.data, judged.evidence
    remedy = find_remedy(candidate, evidence, data.content.samples, data.read)
    run = GateRun(
        evidence=workspace.store.put(encode(evidence.in_short())),
        scoring=model.scoring,
        samples=datasets.store_dataset(workspace, data),
    )
    wanted = changed_or_wrong(evidence.outcomes, recipe.part) if pictures else []
    return GateResult(
        recipe=recipe,
        evidence=evidence,
        reused=judged.reused,
        remedy=remedy,
        likely_cause=None if remedy else likely_cause(recipe, evidence),
        run=run,
        pictures=drawn(wanted, Painter(model, data), model.thresholds, workspace.progress),
        site_thresholds=model.site_thresholds,
    )


def judge(workspace: Workspace, candidate: Candidate, provider: str | None) -> Judgment:
    """Judge a staged model on the golden set, with the common thresholds and those of each site."""
    recipe = candidate.recipe
    model = ModelUnderTest.of_candidate(workspace, candidate, provider)
    golden_id, golden = required_golden(workspace, recipe.name)
    data = datasets.stored_golden(workspace, golden)
    sets = workspace.inspections.threshold_sets(recipe.name)
    own_values = {pattern: own.values for pattern, own in sets.items() if pattern != COMMON}
    if (sets[COMMON].values, own_values) != (model.thresholds, model.site_thresholds):
        raise ChangedDuringGate(recipe.name)
    for own in sets.values():
        thresholds = model.thresholds | own.values
        check_limit(thresholds, recipe, candidate.graph)
        check_thresholds(thresholds, recipe)
        data.content.check_labels(thresholds)
    check_patterns(workspace, model.site_thresholds)

    scores, reused = scores_of(workspace, model, golden.samples, data.read)
    model = model.with_frame_check(golden.samples, measures_in(scores))
    common = _common_evidence(workspace, model, golden_id, golden, data, scores)
    common = replace(common, until=sets[COMMON].until)
    evidence = with_sites(workspace, model, sets, golden, data, scores, common)
    return Judgment(model=model, data=data, evidence=evidence, reused=reused)


def _common_evidence(
    workspace: Workspace,
    model: ModelUnderTest,
    golden_id: str,
    golden: GoldenSet,
    data: Dataset,
    scores: Mapping[str, Score],
) -> Evidence:
    """Decide each golden image from its score, and collect every reason to refuse the model."""
    recipe = model.recipe
    is_same_model = _must_match_tool_scores(workspace, model, golden)
    outcomes = verdict.outcomes_of(
        golden.samples,
        scores,
        model.rule,
        recipe.part,
        frames=model.frames,
        check_scores=is_same_model,
    )
    figures = figures_by_unit(by_unit(verdict.items_of(outcomes), recipe.part))
    has_takt = recipe.gate.takt_ms or recipe.gate.roll_m_per_min
    speed = _time_largest_items(workspace, model, golden) if has_takt else None
    mismatches = verdict.score_mismatches(outcomes, recipe.gate)
    with_boxes = [s for s in golden.samples if is_same_model and s.tool_boxes is not None]
    box_check = BoxCheck.of(with_boxes, recipe, model.thresholds)
    wrong_boxes = verdict.box_mismatches(with_boxes, scores, box_check)
    refusals = verdict.refusals(outcomes, figures[0], recipe.gate, speed, wrong_boxes)
    compared = compare_with_running(workspace, model)
    return Evidence(
        model_files=model.model_files,
        scoring=model.scoring,
        environment=environment(recipe, model.runtime),
        golden_set=golden_id,
        thresholds=model.thresholds,
        figures=figures,
        speed=speed,
        caveats=(
            *(each.message for each in overdue_thresholds(workspace, recipe.name)),
            *weakenings(workspace, recipe.name),
            *independence.caveats(workspace, recipe.name, data),
        ),
        earlier_uses=independence.uses_of(workspace, recipe.name, data),
        score_mismatches=tuple(outcome.image for outcome in mismatches),
        refusals=(*refusals, *compared.refusals),
        outcomes=outcomes,
        compared=tuple(compared.findings),
        frames=model.frames,
        boxes_checked=len(with_boxes),
        box_mismatches=wrong_boxes,
    )


def _must_match_tool_scores(workspace: Workspace, model: ModelUnderTest, golden: GoldenSet) -> bool:
    """Say whether the training tool's scores in the golden set are scores of this model."""
    recipe = model.recipe
    if golden.model != network_of(model.model_files):
        return False
    if golden.score_keys == recipe.quantity_keys:
        return True
    # With a new min_pixels, the score measures something else. The check is skipped only if the
    # same model and pipeline were exported before, and matched exactly these scores then.
    tool_scores = {(s.sha256, s.score) for s in golden.samples if s.score is not None}
    for entry in workspace.packages.exports(recipe.name):
        if entry.event.has_model(model.model_files, recipe):
            outcomes = read_evidence(workspace, entry.event.run).outcomes
            if tool_scores <= {(outcome.sha256, outcome.reference_score) for outcome in outcomes}:
                return False
    return True


def _time_largest_items(
    workspace: Workspace, model: ModelUnderTest, golden: GoldenSet
) -> Speed | None:
    """Measure the speed on the largest golden images or parts."""
    store = workspace.store
    pipeline = model.pipeline()
    items: dict[str, list[Sample]] = {}
    for sample in with_parts(golden.samples, model.recipe.part):
        items.setdefault(sample.part or sample.sha256, []).append(sample)
    by_size = sorted(items.values(), key=lambda views: sum(store.size(s.sha256) for s in views))
    stopwatch = Stopwatch(pipeline, model.rule)
    with suppress(NoResult, Refused):  # The gate reports such an image as ERROR.
        # The first run is slow, so it is not timed. On a line, the self-test is the first run.
        pipeline.score(store.read(by_size[-1][0].sha256))
        for views in by_size[-_TIMED_ITEMS:]:
            for sample in views:
                stopwatch.read(store.read(sample.sha256), sample.part)
    return stopwatch.speed(model.recipe.gate)
