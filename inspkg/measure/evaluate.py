"""Measures an inspection on labeled images, one at a time as on the line."""

from pathlib import Path

from msgspec.structs import replace

from inspkg.measure import datasets
from inspkg.measure.datasets import Dataset
from inspkg.measure.evaluation import Evaluation, model_facts
from inspkg.measure.model_under_test import ModelUnderTest, open_model
from inspkg.measure.pictures import pictures_of
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.parts import with_parts
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.datasets.truth import decode_mask
from inspkg_gates.engine.stopwatch import Stopwatch
from inspkg_gates.families.reading import Box, Reading
from inspkg_gates.frames.check import with_frame_check
from inspkg_gates.golden.verdict import items_of, outcomes_of
from inspkg_gates.images.pixels import NoResult
from inspkg_gates.metrics import localization
from inspkg_gates.metrics.items import by_unit
from inspkg_gates.models.confidence_limit import check_limit
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions
from inspkg_packager.package.evidence import Score
from inspkg_packager.package.figures import Unit
from inspkg_packager.recipe.outputs import Detection
from inspkg_packager.recipe.thresholds import Thresholds, as_text, check_thresholds, levels


def evaluate(
    workspace: Workspace,
    name: str | Path,
    *,
    dataset: str | Path | None = None,
    unit: Unit | None = None,
    thresholds: Thresholds | None = None,
    allowance_ms: float | None = None,
    provider: str | None = None,
    pictures: bool = False,
    options: TableOptions = PLAIN,
) -> Evaluation:
    """`name` is an inspection or a package. `thresholds` are tried in place of its own."""
    workspace.me("apply")
    with open_model(workspace, name, provider) as found:
        subject = found.trying(thresholds) if thresholds else found
        recipe = subject.recipe
        check_limit(subject.thresholds, recipe, subject.folder / recipe.model)
        check_thresholds(subject.thresholds, recipe)
        data = datasets.open_dataset(workspace, recipe, dataset, options)
        scores, stopwatch, matches = _one_at_a_time(workspace, subject, data)
        outcomes = outcomes_of(
            data.content.samples, scores, subject.rule, recipe.part, frames=subject.frames
        )
        limits = (
            recipe.gate if allowance_ms is None else replace(recipe.gate, allowance_ms=allowance_ms)
        )
        by_boxes = isinstance(recipe.output, Detection)
        rule = localization.BOX_RULE if by_boxes else localization.MASK_RULE
        shown = [replace(outcome, reference=outcome.decision) for outcome in outcomes]
        in_force = as_text(found.thresholds) or "none"
        trial = [f"These thresholds are a trial; {found.title} has {in_force}."] * bool(thresholds)
        if allowance_ms not in (None, recipe.gate.allowance_ms):
            trial.append(
                f"This allowance is a trial; the recipe's is {recipe.gate.allowance_ms or 0:g} ms."
            )
        evaluation = Evaluation(
            subject=subject.title,
            dataset=data.name,
            items=by_unit(items_of(outcomes), recipe.part, unit),
            thresholds=subject.thresholds,
            recipe=recipe,
            fingerprints=[*model_facts(subject.model_files), ("Images", data.content.identity)],
            outcomes=outcomes,
            speed=stopwatch.speed(limits),
            localization=localization.localization_of(matches, rule),
            caveats=[*trial, *datasets.caveats(workspace, recipe.name, data)],
            frames=subject.frames,
            earlier_uses=datasets.uses_of(workspace, recipe.name, data),
            pictures=pictures_of(subject, shown, data.read, workspace.progress) if pictures else [],
        )
    datasets.record_use(workspace, recipe.name, data, "evaluate")
    return evaluation


def _one_at_a_time(
    workspace: Workspace, subject: ModelUnderTest, data: Dataset
) -> tuple[dict[str, Score], Stopwatch, list[localization.Matches]]:
    pipeline, samples = subject.pipeline(), with_parts(data.content.samples, subject.recipe.part)
    pipeline.score(data.read(samples[0].sha256))  # A line is warm too, from its self-test.
    stopwatch, scores, matches = Stopwatch(pipeline, subject.rule), {}, []
    has_truth = any(sample.mask or sample.boxes for sample in samples)
    for sample in workspace.progress(samples, "Inspecting one at a time", len(samples)):
        try:
            reading, score = stopwatch.read(data.read(sample.sha256), sample.part)
        except NoResult as error:
            reading = None
            score = Score(error=str(error))
        scores[sample.sha256] = score
        if reading is None or with_frame_check(score, subject.frames, sample.view).error:
            if sample.mask or sample.boxes:
                matches.append(localization.Matches(missed=len(sample.boxes or ()) or 1))
        elif has_truth and (found := _match(subject, sample, reading, data)):
            matches.append(found)
    return scores, stopwatch, matches


def _match(
    subject: ModelUnderTest, sample: Sample, reading: Reading, data: Dataset
) -> localization.Matches | None:
    """A good image has nothing to find. A defective one counts only if its truth is known."""
    thresholds, good = subject.thresholds, sample.label == "good"
    width, height = reading.geometry.x.full, reading.geometry.y.full
    if isinstance(subject.recipe.output, Detection) and (sample.boxes or good):
        true = [
            Box(name, 1, x1 * width, y1 * height, x2 * width, y2 * height)
            for name, x1, y1, x2, y2 in sample.boxes or ()
        ]
        return localization.match_boxes(true, reading.flagged_boxes(subject.rule))
    if reading.heat is not None and (sample.mask or good):
        lowest = min(levels(thresholds, name)[0] for name in reading.classes or [""])
        flagged = reading.heat_on_image() >= lowest
        mask = (
            decode_mask(data.read(sample.mask), width, height) if sample.mask else flagged & False
        )
        return localization.match_masks(mask, flagged)
    return None
