"""Looks for the mistake in a recipe when its scores differ from those of the training tool."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, product
from math import inf
from typing import get_args

from msgspec.structs import replace

from inspkg_gates.engine.pipeline import Pipeline, on_all_cores
from inspkg_gates.models.staging import Candidate
from inspkg_packager.base.errors import BadInput
from inspkg_packager.package.evidence import Outcome
from inspkg_packager.recipe.inputs import (
    CenterCrop,
    Letterbox,
    Method,
    Normalize,
    Resize,
    Scale,
    Step,
)
from inspkg_packager.recipe.outputs import Classification, Segmentation
from inspkg_packager.recipe.schema import Recipe

_SAMPLE_SIZE = 8
_USUAL_METHODS: tuple[Method, ...] = (
    *("pillow-bilinear", "opencv-linear", "pillow-bicubic", "opencv-area", "opencv-cubic"),
)
_IMAGENET = Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

_USUAL_CROP_SHARE = 0.875  # in torchvision's usual recipes

RecipeChange = tuple[str, Recipe]


@dataclass(frozen=True)
class Remedy:
    """A change to the recipe that reproduces the training tool's scores on a sample."""

    change: str
    images: int
    largest_difference: float


def find_remedy(
    candidate: Candidate, outcomes: Sequence[Outcome], read: Callable[[str], bytes]
) -> Remedy | None:
    """Try the usual corrections, and return the one that best reproduces the scores.

    The sample ranges from the image with the largest difference to the image with the smallest.
    """
    recipe = candidate.recipe
    session = Pipeline.load(candidate.folder, recipe, for_batches=True).session
    checked = (o for o in outcomes if o.reference_score is not None and not o.score.error)
    ranked = sorted(checked, key=lambda o: -o.score_gap)
    ranks = sorted({n * (len(ranked) - 1) // (_SAMPLE_SIZE - 1) for n in range(_SAMPLE_SIZE)})
    tests = [(read(ranked[n].sha256), ranked[n].reference_score or 0.0) for n in ranks]

    def attempt(change: RecipeChange) -> Remedy:
        text, changed = change
        no_match = Remedy(change=text, images=0, largest_difference=inf)
        try:
            pipeline = Pipeline(session, changed)
        except BadInput:
            return no_match
        largest = 0.0
        for data, reference in tests:
            score = pipeline.score(data).value
            if score is None or not recipe.gate.reproduces(reference, score):
                return no_match
            largest = max(largest, abs(score - reference))
        return Remedy(change=text, images=len(tests), largest_difference=largest)

    single = list(_changes(recipe, candidate.graph.built_in_resize()))
    # A wrong resize method is the most common mistake, so it often comes with a second one.
    double = [
        (f"{first}, and {second}", both)
        for first, changed in _other_changes(recipe)
        for second, both in _method_changes(changed, _USUAL_METHODS)
    ]
    for changes in (single, double):
        best = min(on_all_cores(attempt, changes), key=lambda r: r.largest_difference, default=None)
        if best and best.images:
            return best
    return None


def _changes(recipe: Recipe, built_in_resize: tuple[int, int] | None) -> Iterator[RecipeChange]:
    steps = recipe.input.steps
    if built_in_resize and not any(isinstance(step, Resize | Letterbox) for step in steps):
        width, height = built_in_resize
        for method, first in product(_USUAL_METHODS, (False, True)):
            resize = Resize(method, width, height)
            text = f'{{ op = "resize", width = {width}, height = {height}, method = "{method}" }}'
            yield from _with_steps(
                f"add {text} as the {'first' if first else 'last'} step",
                recipe,
                (resize, *steps) if first else (*steps, resize),
            )
    yield from chain(_method_changes(recipe, get_args(Method)), _other_changes(recipe))


def _method_changes(recipe: Recipe, methods: Sequence[Method]) -> Iterator[RecipeChange]:
    steps = recipe.input.steps
    for (index, step), method in product(enumerate(steps), methods):
        if isinstance(step, Resize | Letterbox) and step.method != method:
            changed = (*steps[:index], replace(step, method=method), *steps[index + 1 :])
            text = f'use method = "{method}" in place of "{step.method}"'
            yield from _with_steps(text, recipe, changed)


def _other_changes(recipe: Recipe) -> Iterator[RecipeChange]:
    steps = recipe.input.steps
    image = recipe.image
    output = recipe.output
    if image.color != "gray":
        other = "bgr" if image.color == "rgb" else "rgb"
        yield f'set color = "{other}"', replace(recipe, image=replace(image, color=other))
    if image.exif != "refuse":
        rule = "apply" if image.exif == "ignore" else "ignore"
        yield f'set exif = "{rule}"', replace(recipe, image=replace(image, exif=rule))
    if isinstance(output, Classification | Segmentation):
        values = "logits" if output.values == "probabilities" else "probabilities"
        yield f'set values = "{values}"', replace(recipe, output=replace(output, values=values))
    if isinstance(output, Classification) and len(output.classes) == 2:
        swapped = replace(output, classes=output.classes[::-1])
        yield "swap the two `classes`", replace(recipe, output=swapped)
    for text, changed in _step_changes(steps, image.channels, 2**image.bits - 1):
        yield from _with_steps(text, recipe, changed)


def _step_changes(
    steps: tuple[Step, ...], channels: int, white: int
) -> Iterator[tuple[str, Sequence[Step]]]:
    values = [step for step in steps if isinstance(step, Scale | Normalize)]
    sizes = [step for step in steps if step not in values]
    yield "put `scale` before the resize", (*values[:1], *sizes, *values[1:])
    yield "put `scale` after the resize", (*sizes, *values)
    for index, step in enumerate(steps):
        before = steps[:index]
        after = steps[index + 1 :]
        if isinstance(step, Normalize | CenterCrop):
            yield f"remove the `{step.__struct_config__.tag}` step", (*before, *after)
        if isinstance(step, Scale):
            for divide in (white, 1):
                yield f"set divide = {divide}", (*before, Scale(divide), *after)
        if isinstance(step, Resize) and step.width and step.width == step.height:
            crop = CenterCrop(step.width, step.width)
            for shorter in (int(step.width / _USUAL_CROP_SHARE), step.width):
                text = f"resize with shorter = {shorter}, then center-crop to {step.width}"
                yield text, (*before, Resize(step.method, shorter=shorter), crop, *after)
        if isinstance(step, Letterbox):
            stretch = Resize(step.method, step.width, step.height)
            yield "use `resize` in place of `letterbox`", (*before, stretch, *after)
    plain = [step for step in steps if not isinstance(step, Normalize)]
    for usual in (_IMAGENET, Normalize((0.5,) * channels, (0.5,) * channels)):
        text = f'{{ op = "normalize", mean = {list(usual.mean)}, std = {list(usual.std)} }}'
        yield f"normalize with {text} as the last step", (*plain, usual)


def _with_steps(text: str, recipe: Recipe, steps: Sequence[Step]) -> Iterator[RecipeChange]:
    if tuple(steps) != recipe.input.steps:
        with suppress(ValueError):  # Not every change makes a valid recipe.
            yield text, replace(recipe, input=replace(recipe.input, steps=tuple(steps)))
