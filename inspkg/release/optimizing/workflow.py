"""Runs the gate on each variant of a model, and keeps the fastest one that passes."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path

from msgspec.structs import replace

from inspkg.measure import independence
from inspkg.measure.model_under_test import stage_model
from inspkg.release.errors import NothingToOptimizeAgainst
from inspkg.release.gate import Judgment, judge
from inspkg.release.optimizing.calibration import calibration_for
from inspkg.release.optimizing.variants import variants_of
from inspkg.workspace.recipes import recipe_named
from inspkg.workspace.workspace import Workspace
from inspkg_gates.engine.pipeline import Pipeline
from inspkg_gates.engine.stopwatch import times_in_turn
from inspkg_gates.models.staging import Candidate
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput, InspkgError, Refused
from inspkg_packager.package.evidence import Evidence, Outcome
from inspkg_packager.recipe.file import recipe_text

LEAST_GAIN = 1.1  # A smaller gain may be noise, and is not worth a new model.
_TIMED_IMAGES = 10


@dataclass(frozen=True)
class Trial:
    """What the gate and the clock said about one variant. It has no figures if it did not run."""

    variant: str
    provider: str
    refusals: Sequence[str]
    times_as_fast: float | None = None  # as the original
    changed: int | None = None  # decisions, with the common thresholds or those of any site
    new_escapes: int | None = None
    score_error: float | None = None  # the largest distance from the original's score


@dataclass(frozen=True)
class Optimized:
    """All trials, with the original first, and the recipe of the recommended one."""

    inspection: str
    ms: float  # the original's median time for an image
    trials: list[Trial]
    calibration: str | None
    recommended: Trial | None
    recipe: Path | None


def optimize(
    workspace: Workspace, name: str | Path, *, output: str | Path | None = None
) -> Optimized:
    """Try faster ways to run a model. Write the best one that passes the gate into a new folder."""
    workspace.require_right("change")
    source = recipe_named(workspace, name)
    inspection = source.recipe.name
    folder = Path(output or f"{inspection}-optimized")
    if folder.exists():
        raise BadInput(f"{folder} already exists.", "Move it, or choose another folder.")
    if not folder.parent.is_dir():
        raise BadInput(f"The folder {folder.parent} does not exist.")

    with disk.scratch() as scratch:
        original = stage_model(workspace, source, scratch / "original")
        before = judge(workspace, original, provider=None)
        if before.evidence.differs_from_tool or _changed(before.evidence):
            raise NothingToOptimizeAgainst(inspection, before.evidence.refusals)
        pipeline = before.model.pipeline()
        calibration = calibration_for(workspace, pipeline, before.data)
        (ms,) = _times(before, [pipeline])
        trials = [_trial("as it is", before, before, times_as_fast=1.0)]
        best: tuple[Trial, Candidate] | None = None
        # If the original is too slow for its takt time, any gain that meets it is enough.
        needed = LEAST_GAIN if before.evidence.passed else 1.0
        variants = variants_of(original, before.model.runtime.provider, calibration)
        for number, variant in enumerate(variants):
            try:
                candidate = variant.staged(original, scratch / str(number))
                after = judge(workspace, candidate, variant.provider)
                old, new = _times(after, [pipeline, after.model.pipeline()])
                trial = _trial(variant.name, after, before, times_as_fast=old / new)
            except InspkgError as error:
                trial = Trial(variant.name, variant.provider, [error.cause])
            trials.append(trial)
            if not trial.refusals and old / new >= needed:
                best = (trial, candidate)
                needed = LEAST_GAIN * old / new
        # A recorded gate run could be accepted later, although its model no longer exists.
        independence.record_use(workspace, inspection, before.data, "compare")
        return Optimized(
            inspection=inspection,
            ms=ms,
            trials=trials,
            calibration=str(calibration) if calibration else None,
            recommended=best[0] if best else None,
            recipe=_write(best[1], folder) if best else None,
        )


def _times(judged: Judgment, pipelines: Sequence[Pipeline]) -> list[float]:
    """Time some golden images, and leave out those that gave ERROR."""
    images = [each.sha256 for each in judged.evidence.outcomes if not each.score.error]
    if not images:
        raise Refused(" ".join(judged.evidence.refusals))
    timed = images[:: ceil(len(images) / _TIMED_IMAGES)]
    return times_in_turn(pipelines, judged.model.rule, map(judged.data.read, timed))


def _trial(name: str, after: Judgment, before: Judgment, times_as_fast: float) -> Trial:
    changed = _changed(after.evidence)
    score_errors = (
        abs(old.score.value - new.score.value)
        for old, new in zip(before.evidence.outcomes, after.evidence.outcomes, strict=True)
        if old.score.value is not None and new.score.value is not None
    )
    return Trial(
        variant=name,
        provider=after.model.runtime.provider,
        refusals=after.evidence.refusals,
        times_as_fast=times_as_fast,
        changed=len({outcome.sha256 for outcome in changed}),
        new_escapes=len({outcome.sha256 for outcome in changed if outcome.new_escape}),
        score_error=max(score_errors),
    )


def _changed(evidence: Evidence) -> list[Outcome]:
    return [outcome for each in (evidence, *evidence.sites.values()) for outcome in each.changed]


def _write(candidate: Candidate, folder: Path) -> Path:
    """Write the bytes that the gate tested, and then the recipe that names them."""
    shutil.copytree(candidate.folder, folder, copy_function=shutil.copyfile)
    path = folder / f"{candidate.recipe.name}.toml"
    disk.write(path, recipe_text(replace(candidate.recipe, model_crop=None)))
    return path
