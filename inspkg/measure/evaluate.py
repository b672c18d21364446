"""Measures an inspection on labeled images, one at a time as on the line."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from inspkg.measure import datasets, independence
from inspkg.measure.datasets import Dataset
from inspkg.measure.drawing import Painter
from inspkg.measure.evaluation import Evaluation, model_facts
from inspkg.measure.model_under_test import ModelUnderTest, open_model
from inspkg.measure.pictures import changed_or_wrong, drawn
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.parts import with_parts
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.engine.frame_reading import FrameReading
from inspkg_gates.engine.stopwatch import Stopwatch
from inspkg_gates.errors import NoResult
from inspkg_gates.findings.heat import lay_on_frame
from inspkg_gates.frames.check import with_frame_check
from inspkg_gates.golden.verdict import items_of, outcomes_of
from inspkg_gates.metrics import localization
from inspkg_gates.metrics.items import by_unit
from inspkg_gates.models.confidence_limit import check_limit
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions
from inspkg_gates.truth.annotation import in_pixels
from inspkg_gates.truth.masks import decode_mask
from inspkg_packager.base.text import listing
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
    """Measure an inspection or a package on a set.

    `thresholds` and `allowance_ms` are tried in place of the real values, and are not recorded.
    """
    workspace.require_right("apply")
    with open_model(workspace, name, provider) as original:
        model = original.with_thresholds(thresholds) if thresholds else original
        recipe = model.recipe
        check_limit(model.thresholds, recipe, model.folder / recipe.model)
        check_thresholds(model.thresholds, recipe)
        data = datasets.open_dataset(workspace, recipe, dataset, options)
        data.content.check_labels(model.thresholds)
        scores, stopwatch, matches = _inspect_one_at_a_time(workspace, model, data)
        outcomes = outcomes_of(
            data.content.samples, scores, model.rule, recipe.part, frames=model.frames
        )
        limits = recipe.gate
        if allowance_ms is not None:
            limits = replace(limits, allowance_ms=allowance_ms)
        has_boxes = isinstance(recipe.output, Detection)
        match_rule = localization.BOX_RULE if has_boxes else localization.MASK_RULE
        # The pictures show wrong decisions. A change from the reference matters only at the gate.
        shown = [replace(outcome, reference=outcome.decision) for outcome in outcomes]
        wrong = changed_or_wrong(shown, recipe.part) if pictures else []
        evaluation = Evaluation(
            subject=model.title,
            dataset=data.name,
            items=by_unit(items_of(outcomes), recipe.part, unit),
            thresholds=model.thresholds,
            recipe=recipe,
            fingerprints=[*model_facts(model.model_files), ("Images", data.content.identity)],
            outcomes=outcomes,
            speed=stopwatch.speed(limits),
            localization=localization.localization_of(matches, match_rule),
            caveats=[
                *_trial_notes(original, thresholds, allowance_ms),
                *independence.caveats(workspace, recipe.name, data),
            ],
            frames=model.frames,
            earlier_uses=independence.uses_of(workspace, recipe.name, data),
            pictures=drawn(wrong, Painter(model, data), model.thresholds, workspace.progress),
        )
    independence.record_use(workspace, recipe.name, data, "evaluate")
    return evaluation


def _inspect_one_at_a_time(
    workspace: Workspace, model: ModelUnderTest, data: Dataset
) -> tuple[dict[str, Score], Stopwatch, list[localization.Matches]]:
    """Return each image's score, the times, and how well the defects were located."""
    pipeline = model.pipeline()
    samples = with_parts(data.content.samples, model.recipe.part)
    # The first run is slow, so it is not timed. On a line, the self-test is the first run.
    pipeline.score(data.read(samples[0].sha256), model.rule)
    stopwatch = Stopwatch(pipeline, model.rule)
    scores = {}
    matches = []
    has_locations = any(sample.mask or sample.boxes for sample in samples)
    for sample in workspace.progress(samples, "Inspecting one at a time", len(samples)):
        try:
            image = data.read(sample.sha256)
            reading, score = stopwatch.read(image, sample.part, with_maps=has_locations)
        except NoResult as error:
            reading = None
            score = Score(error=str(error))
        scores[sample.sha256] = score
        if reading is None or with_frame_check(score, model.frames, sample.view).error:
            if sample.mask or sample.boxes:
                matches.append(localization.Matches(missed=len(sample.boxes or ()) or 1))
        elif has_locations and (found := _match_locations(model, sample, reading, data)):
            matches.append(found)
    return scores, stopwatch, matches


def _match_locations(
    model: ModelUnderTest, sample: Sample, reading: FrameReading, data: Dataset
) -> localization.Matches | None:
    """Compare the places that the model marked with the true places of the defects.

    A good image has no defect to find. A defective image counts only if it has boxes or a mask.
    """
    is_good = sample.label == "good" and not model.rule.limits  # Limits allow some findings.
    width, height = reading.size
    if isinstance(model.recipe.output, Detection) and (sample.boxes or is_good):
        true_boxes = in_pixels(sample.boxes or (), width, height)
        return localization.match_boxes(true_boxes, reading.flagged(model.rule))
    if reading.maps and (sample.mask or is_good):
        lowest = min(levels(model.thresholds, name)[0] for name in reading.score.classes or [""])
        flagged = lay_on_frame(reading.maps, reading.size) >= lowest
        nothing = np.zeros_like(flagged)
        if not sample.mask:
            return localization.match_masks(nothing, flagged, ignored=nothing)
        mask = decode_mask(data.read(sample.mask))
        mask.check_size(width, height)
        if is_good:  # Its mask has no class numbers that would show that 255 means "ignore".
            return localization.match_masks(nothing, flagged, ignored=mask.defect | mask.ignored)
        return localization.match_masks(mask.defect, flagged, ignored=mask.ignored)
    return None


def _trial_notes(
    original: ModelUnderTest, thresholds: Thresholds | None, allowance_ms: float | None
) -> Iterator[str]:
    if thresholds:
        real = as_text(original.thresholds) or "none"
        yield f"These thresholds are only a trial. {original.title} has {real}."
    if sites := listing(original.site_thresholds):
        yield f"These results are not for the sites that have their own thresholds: {sites}."
    real_ms = original.recipe.gate.allowance_ms
    if allowance_ms not in (None, real_ms):
        yield f"This allowance is only a trial. The recipe has {real_ms or 0:g} ms."
