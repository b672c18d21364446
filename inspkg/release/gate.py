"""Runs the gate: scores the golden set with a staged model, and records what it found."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inspkg.measure import datasets
from inspkg.measure.model_under_test import ModelUnderTest, measures_in, scores_of
from inspkg.measure.pictures import Picture, pictures_of
from inspkg.release.golden import weakenings
from inspkg.release.no_worse import hold_to_running
from inspkg.workspace.recipes import recipe_named
from inspkg.workspace.stored import read_evidence, required_golden
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.parts import with_parts
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.engine.runtime import environment
from inspkg_gates.engine.stopwatch import Stopwatch
from inspkg_gates.golden import verdict as verdict
from inspkg_gates.golden.diagnosis import Remedy, find_remedy
from inspkg_gates.golden.golden_set import GoldenSet
from inspkg_gates.images.pixels import NoResult
from inspkg_gates.metrics.figures import figures_by_unit
from inspkg_gates.metrics.items import by_unit
from inspkg_gates.models.confidence_limit import check_limit
from inspkg_gates.models.staging import Candidate, stage
from inspkg_packager.base import disk
from inspkg_packager.base.documents import encode, fingerprint
from inspkg_packager.base.errors import Refused
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.package.figures import Speed
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import check_thresholds
from inspkg_registry.ledger.entries import Gated, GateRun

_TIMED_ITEMS = 5


@dataclass(frozen=True)
class GateResult:
    recipe: Recipe
    evidence: Evidence
    reused: int  # scores that came from an earlier run's signed evidence
    remedy: Remedy | None  # a recipe change that would reproduce mismatched scores
    run: GateRun
    pictures: list[Picture]

    @property
    def inspection(self) -> str:
        return self.recipe.name

    @property
    def passed(self) -> bool:
        return self.evidence.passed


class GateRefused(Refused):
    """The gate stopped an export. `result` says which images, and how."""

    def __init__(self, result: GateResult) -> None:
        super().__init__(
            f"{result.inspection} was not exported. {' '.join(result.evidence.refusals)}"
        )
        self.result = result


def gate(
    workspace: Workspace, name: str | Path, *, provider: str | None = None, pictures: bool = False
) -> GateResult:
    """Run the gate alone. A refusal is a result here, not an exception."""
    workspace.me("change")
    with disk.scratch() as folder:
        candidate = stage(recipe_named(workspace, name), folder)
        result = run_gate(workspace, candidate, provider, pictures)
    workspace.record(Gated(result.inspection, result.run, result.evidence.refusals))
    return result


def run_gate(
    workspace: Workspace, candidate: Candidate, provider: str | None, pictures: bool
) -> GateResult:
    subject, recipe = ModelUnderTest.of_candidate(workspace, candidate, provider), candidate.recipe
    golden_id, golden = required_golden(workspace, recipe.name)
    check_limit(subject.thresholds, recipe, candidate.graph)
    check_thresholds(subject.thresholds, recipe)
    data = datasets.stored_golden(workspace, golden)
    scores, reused = scores_of(workspace, subject, golden.samples, data.read)
    subject = subject.accepting(golden.samples, measures_in(scores))
    check_scores = _scores_belong(workspace, golden, candidate)
    outcomes = verdict.outcomes_of(
        golden.samples,
        scores,
        subject.rule,
        recipe.part,
        frames=subject.frames,
        check_scores=check_scores,
    )
    figures = figures_by_unit(by_unit(verdict.items_of(outcomes), recipe.part))
    speed = _time_a_sample(workspace, subject, golden) if recipe.gate.takt_ms else None
    mismatches = verdict.score_mismatches(outcomes, recipe.gate)
    held = hold_to_running(workspace, subject)
    evidence = Evidence(
        model_files=subject.model_files,
        scoring=subject.scoring,
        environment=environment(recipe, subject.runtime),
        golden_set=golden_id,
        thresholds=subject.thresholds,
        figures=figures,
        speed=speed,
        caveats=(
            *weakenings(workspace, recipe.name),
            *datasets.caveats(workspace, recipe.name, data),
        ),
        earlier_uses=datasets.uses_of(workspace, recipe.name, data),
        score_mismatches=tuple(outcome.image for outcome in mismatches),
        refusals=(*verdict.refusals(outcomes, figures[0], recipe.gate, speed), *held.refusals),
        outcomes=outcomes,
        compared=tuple(held.findings),
        frames=subject.frames,
    )
    return GateResult(
        recipe,
        evidence,
        reused,
        remedy=find_remedy(candidate, outcomes, data.read) if mismatches else None,
        run=GateRun(
            workspace.store.put(encode(evidence)), subject.scoring, datasets.keep(workspace, data)
        ),
        pictures=pictures_of(subject, outcomes, data.read, workspace.progress) if pictures else [],
    )


def _scores_belong(workspace: Workspace, golden: GoldenSet, candidate: Candidate) -> bool:
    """Whether the training tool's scores are scores of this model."""
    recipe, model = candidate.recipe, fingerprint(candidate.model_files)
    if golden.model != model or golden.score_keys == recipe.quantity_keys:
        return golden.model == model
    # A new min_pixels makes the score another quantity. That excuses only a pipeline which was
    # exported after matching these very scores.
    scores = {(s.sha256, s.score) for s in golden.samples if s.score is not None}
    for found in workspace.packages.exports(recipe.name):
        if (found.event.model, found.event.pipeline) == (model, fingerprint(recipe.pipeline)):
            outcomes = read_evidence(workspace, found.event.run).outcomes
            if scores <= {(o.sha256, o.reference_score) for o in outcomes}:
                return False
    return True


def _time_a_sample(
    workspace: Workspace, subject: ModelUnderTest, golden: GoldenSet
) -> Speed | None:
    """The few largest images or parts."""
    store, pipeline = workspace.store, subject.pipeline()
    items: dict[str, list[Sample]] = {}
    for sample in with_parts(golden.samples, subject.recipe.part):
        items.setdefault(sample.part or sample.sha256, []).append(sample)
    by_size = sorted(items.values(), key=lambda views: sum(store.size(s.sha256) for s in views))
    stopwatch = Stopwatch(pipeline, subject.rule)
    with suppress(NoResult, Refused):  # The gate reports that image as ERROR.
        pipeline.score(store.read(by_size[-1][0].sha256))  # A line is warm too, from its self-test.
        for sample in (sample for views in by_size[-_TIMED_ITEMS:] for sample in views):
            stopwatch.read(store.read(sample.sha256), sample.part)
    return stopwatch.speed(subject.recipe.gate)
