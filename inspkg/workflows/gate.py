"""Runs the gate: scores the golden set with a staged model, and records what it found."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.workflows import lookup
from inspkg.workspace import Workspace
from inspkg_gates import gate as verdict
from inspkg_gates.diagnosis import Remedy, find_remedy
from inspkg_gates.golden import GoldenSet, Sample
from inspkg_gates.pipeline import Pipeline, on_all_cores
from inspkg_gates.runtime import environment
from inspkg_gates.staging import Candidate, stage
from inspkg_packager.documents import encode, fingerprint
from inspkg_packager.errors import Refused
from inspkg_packager.evidence import Evidence, Score
from inspkg_packager.thresholds import check_thresholds
from inspkg_registry.entries import Gated, GateRun

_TIMED_UNITS = 5


@dataclass(frozen=True)
class GateResult:
    inspection: str
    evidence: Evidence
    reused: int  # scores that came from an earlier run's signed evidence
    remedy: Remedy | None  # a recipe change that would reproduce mismatched scores
    run: GateRun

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


def gate(workspace: Workspace, name: str | Path) -> GateResult:
    """Run the gate alone. A refusal is a result here, not an exception."""
    workspace.me("engineer")
    with workspace.scratch() as folder:
        result = run_gate(workspace, stage(lookup.recipe_named(workspace, name), folder))
    workspace.record(Gated(result.inspection, result.run, result.evidence.refusals))
    return result


def run_gate(workspace: Workspace, candidate: Candidate) -> GateResult:
    recipe = candidate.recipe
    thresholds = lookup.thresholds_of(workspace, recipe.name)
    golden_id = lookup.golden_id(workspace, recipe.name)
    if golden_id is None:
        raise Refused(
            f"{recipe.name} has no golden set.",
            f"Give it one: inspkg golden set {recipe.name} TABLE_OR_FOLDER",
        )
    check_thresholds(thresholds, recipe)
    golden = lookup.read_golden(workspace, golden_id)
    scoring = fingerprint(candidate.model_files, recipe.pipeline, recipe.score_keys, environment())
    known = _earlier_scores(workspace, recipe.name, scoring)
    unscored = [sample for sample in golden.samples if sample.sha256 not in known]
    scores = known | _score(workspace, candidate, unscored)
    check_scores = _scores_belong(workspace, golden, candidate)
    outcomes = verdict.outcomes_of(golden.samples, scores, thresholds, check_scores)
    tallies = verdict.tallies(outcomes, recipe.part)
    slowest_ms = _slowest_ms(workspace, candidate, golden) if recipe.gate.takt_ms else None
    mismatches = verdict.score_mismatches(outcomes, recipe.gate)
    evidence = Evidence(
        scoring=scoring,
        environment=environment(),
        golden_set=golden_id,
        thresholds=thresholds,
        tallies=tallies,
        slowest_ms=slowest_ms,
        score_mismatches=tuple(outcome.image for outcome in mismatches),
        refusals=tuple(verdict.refusals(outcomes, tallies[0], recipe.gate, slowest_ms)),
        outcomes=outcomes,
    )
    remedy = find_remedy(candidate, mismatches, workspace.store.read) if mismatches else None
    run = GateRun(workspace.store.put(encode(evidence)), scoring)
    return GateResult(recipe.name, evidence, len(outcomes) - len(unscored), remedy, run)


def _earlier_scores(workspace: Workspace, inspection: str, scoring: str) -> dict[str, Score]:
    for _, run in lookup.gate_runs(workspace, inspection):
        if run.scoring == scoring:
            outcomes = lookup.read_evidence(workspace, run).outcomes
            return {o.sha256: o.score for o in outcomes if o.score.error is None}
    return {}


def _score(
    workspace: Workspace, candidate: Candidate, samples: Sequence[Sample]
) -> dict[str, Score]:
    if not samples:
        return {}
    pipeline = Pipeline.load(candidate.folder, candidate.recipe, for_batches=True)

    def score(sample: Sample) -> tuple[str, Score]:
        try:
            return sample.sha256, pipeline.score(workspace.store.read(sample.sha256))
        except Refused as error:
            return sample.sha256, Score(error=str(error))

    return dict(workspace.progress(on_all_cores(score, samples), "Scoring", len(samples)))


def _scores_belong(workspace: Workspace, golden: GoldenSet, candidate: Candidate) -> bool:
    """Whether the training tool's scores are scores of this model."""
    recipe, model = candidate.recipe, fingerprint(candidate.model_files)
    if golden.model != model:
        return False
    # A new min_pixels makes the score another quantity. That excuses only a proven pipeline.
    last = lookup.last_export(workspace, recipe.name)
    proven = last and (last.model, last.pipeline) == (model, fingerprint(recipe.pipeline))
    return golden.score_keys == recipe.score_keys or not proven


def _slowest_ms(workspace: Workspace, candidate: Candidate, golden: GoldenSet) -> float:
    """Of the few largest images or parts, run one at a time as on the line."""
    units: dict[str, list[str]] = {}
    for sample in golden.samples:
        units.setdefault(sample.part or sample.sha256, []).append(sample.sha256)
    store = workspace.store
    by_size = sorted(units.values(), key=lambda u: sum(store.path(d).stat().st_size for d in u))
    pipeline = Pipeline.load(candidate.folder, candidate.recipe)
    pipeline.score(store.read(by_size[-1][0]))  # A line is warm too, after its self-test.
    seconds = []
    for unit in by_size[-_TIMED_UNITS:]:
        images = [store.read(digest) for digest in unit]
        start = time.perf_counter()
        for image in images:
            pipeline.score(image)
        seconds.append(time.perf_counter() - start)
    return 1000 * max(seconds)
