"""Looks for the mistake in a recipe when its results differ from those of the training tool."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import inf

from msgspec.structs import replace

from inspkg_gates.datasets.samples import Sample
from inspkg_gates.engine.pipeline import Pipeline, on_all_cores
from inspkg_gates.golden.box_check import BoxCheck
from inspkg_gates.golden.mistakes import USUAL_STRIDE, RecipeChange, double_changes, single_changes
from inspkg_gates.images.steps import padded_size
from inspkg_gates.models.staging import Candidate
from inspkg_packager.base.errors import BadInput
from inspkg_packager.package.evidence import Evidence, Outcome
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.inputs import Letterbox
from inspkg_packager.recipe.outputs import Classification
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import Decision

_SAMPLE_SIZE = 8


@dataclass(frozen=True)
class Remedy:
    """A change to the recipe that reproduces the training tool's results on a sample."""

    change: str
    images: int
    largest_difference: float


def find_remedy(
    candidate: Candidate,
    evidence: Evidence,
    samples: Sequence[Sample],
    read: Callable[[str], bytes],
) -> Remedy | None:
    """Try the usual corrections, and return the one that best reproduces scores and boxes."""
    chosen = _images_to_try(evidence)
    if not chosen:
        return None
    recipe = candidate.recipe
    loaded = Pipeline.load(candidate.folder, recipe, for_batches=True)
    by_hash = {sample.sha256: sample for sample in samples}
    tests = [(read(outcome.sha256), by_hash[outcome.sha256]) for outcome in chosen]
    boxes = BoxCheck.of(samples, recipe, evidence.thresholds)

    def attempt(change: RecipeChange) -> Remedy:
        text, changed = change
        no_match = Remedy(change=text, images=0, largest_difference=inf)
        try:
            pipeline = Pipeline(loaded.session, changed, loaded.ignore)
        except BadInput:
            return no_match
        largest = 0.0
        for data, sample in tests:
            score = pipeline.score(data, Rule.of(changed, evidence.thresholds))
            value = score.of_model.value
            reference = value if sample.score is None else sample.score
            if value is None or reference is None or not recipe.gate.reproduces(reference, value):
                return no_match
            if sample.tool_boxes is not None and boxes.difference(sample.tool_boxes, score):
                return no_match
            largest = max(largest, abs(value - reference))
        return Remedy(change=text, images=len(tests), largest_difference=largest)

    single = list(single_changes(recipe, candidate.graph.built_in_resize()))
    for changes in (single, list(double_changes(recipe))):
        best = min(on_all_cores(attempt, changes), key=lambda r: r.largest_difference, default=None)
        if best and best.images:
            return best
    return None


def likely_cause(recipe: Recipe, evidence: Evidence) -> str | None:
    """Name a usual mistake that fits the gate's result, but that no trial can prove."""
    if evidence.score_mismatches:
        return next(_padding_to_stride(recipe, evidence), None)
    if evidence.changed and all(_decided_by_top_class(recipe, o) for o in evidence.changed):
        return (
            "The reference decisions seem to follow the likeliest class. To decide in that way, "
            "set top_class = true under [output], and use reject=0.5."
        )
    return None


def _images_to_try(evidence: Evidence) -> list[Outcome]:
    """Choose a few images, from the one with the largest difference to that with the smallest."""
    with_score = [o for o in evidence.outcomes if o.reference_score is not None]
    if evidence.score_mismatches:
        ranked = sorted((o for o in with_score if not o.score.error), key=lambda o: -o.score_gap)
    elif evidence.box_mismatches:
        ranked = [o for o in evidence.outcomes if o.image in evidence.box_mismatches]
    elif any(o.score.value is None for o in with_score):  # as from a wrong format
        ranked = sorted(with_score, key=lambda o: o.score.value is not None)
    else:
        return []
    ranks = {n * (len(ranked) - 1) // (_SAMPLE_SIZE - 1) for n in range(_SAMPLE_SIZE)}
    return [ranked[rank] for rank in sorted(ranks) if ranked]


def _padding_to_stride(recipe: Recipe, evidence: Evidence) -> Iterator[str]:
    """With a fixed input size, the model cannot be tried on the smaller input."""
    frames = (o.score.frame for o in evidence.outcomes if o.image in evidence.score_mismatches)
    sizes = {(frame.width, frame.height) for frame in frames if frame}
    for step in recipe.input.steps:
        if not isinstance(step, Letterbox) or step.stride or recipe.tiles or recipe.regions:
            continue
        padded = {padded_size(replace(step, stride=USUAL_STRIDE), *size) for size in sizes}
        if padded - {(step.width, step.height)}:
            (width, height), *others = padded
            option = "dynamic=True" if others else f"imgsz=({height}, {width})"
            yield (
                "If the table's scores come from a .pt file of ultralytics, the cause is probably "
                f"the padding. This model needs {step.width} x {step.height} pixels, but the .pt "
                "file gets less padding for an image that is not square. "
                f"Export the model again with {option}, and draft a new recipe. "
                "Or make the table from the ONNX file."
            )


def _decided_by_top_class(recipe: Recipe, outcome: Outcome) -> bool:
    output = recipe.output
    score = outcome.score
    if not isinstance(output, Classification) or not output.adds_up or len(output.classes) < 3:
        return False
    if score.value is None or outcome.reference_score is None:
        return False
    is_defect = max(score.classes.values()) >= 1 - score.value
    return outcome.reference == (Decision.NG if is_defect else Decision.OK)
