"""Lists the usual corrections of a recipe. Each family adds those of its [output] table."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, combinations, product
from typing import get_args

from msgspec.structs import replace

from inspkg_gates.families import family_named
from inspkg_packager.recipe.inputs import (
    CenterCrop,
    Letterbox,
    Method,
    Normalize,
    Resize,
    Scale,
    Step,
)
from inspkg_packager.recipe.outputs import BoxOrder, BoxUnits, Detection
from inspkg_packager.recipe.schema import Recipe

USUAL_STRIDE = 32  # of YOLO

_USUAL_METHODS: tuple[Method, ...] = (
    *("pillow-bilinear", "opencv-linear", "pillow-bicubic", "opencv-area", "opencv-cubic"),
    "torch-bilinear",
)
_IMAGENET = Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

_USUAL_CROP_SHARE = 0.875  # in torchvision's usual recipes
_MOST_CLASSES_TO_SWAP = 6
_USUAL_CONFIDENCES = (0.05, 0.25, 0.3, 0.5)  # below which training tools drop boxes

RecipeChange = tuple[str, Recipe]


def single_changes(
    recipe: Recipe, built_in_resize: tuple[int, int] | None
) -> Iterator[RecipeChange]:
    """Yield the recipe with each usual correction."""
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


def double_changes(recipe: Recipe) -> Iterator[RecipeChange]:
    """Yield the recipe with two corrections, of which one is for a very common mistake."""
    for first, changed in _other_changes(recipe):
        seconds = _method_changes(changed, _USUAL_METHODS)
        if changed.output != recipe.output:
            seconds = chain(seconds, _padding_changes(changed))
        for second, both in seconds:
            yield f"{first}, and {second}", both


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
    for text, corrected in family_named(output.family).mistakes(output):
        if corrected != output:
            with suppress(ValueError):
                yield text, replace(recipe, output=corrected)
    if isinstance(output, Detection):
        yield from _box_changes(recipe, output)
    yield from _padding_changes(recipe)
    for text, changed in _step_changes(steps, image.channels, 2**image.bits - 1):
        yield from _with_steps(text, recipe, changed)


def _box_changes(recipe: Recipe, output: Detection) -> Iterator[RecipeChange]:
    for limit in _USUAL_CONFIDENCES:
        if limit != output.min_confidence:
            text = f"set min_confidence = {limit}, as the training tool had (conf={limit})"
            yield text, replace(recipe, output=replace(output, min_confidence=limit))
    classes = output.classes
    for a, b in combinations(classes, 2) if len(classes) <= _MOST_CLASSES_TO_SWAP else ():
        swapped = tuple({a: b, b: a}.get(name, name) for name in classes)
        text = f"swap {a} and {b} in `classes`"
        yield text, replace(recipe, output=replace(output, classes=swapped))
    allowed = family_named(output.family).allows
    for key, values in (("box_order", get_args(BoxOrder)), ("box_units", get_args(BoxUnits))):
        for value in values if key in allowed else ():
            yield f'set {key} = "{value}"', replace(recipe, output=replace(output, **{key: value}))
    if recipe.input.size_order:
        other = "-".join(reversed(recipe.input.size_order.split("-")))
        yield (
            f'set size_order = "{other}"',
            replace(recipe, input=replace(recipe.input, size_order=other)),
        )


def _padding_changes(recipe: Recipe) -> Iterator[RecipeChange]:
    steps = recipe.input.steps
    for index, step in enumerate(steps):
        if not isinstance(step, Letterbox):
            continue
        text = f"add stride = {USUAL_STRIDE} to the `letterbox` step"
        padded = replace(step, stride=USUAL_STRIDE)
        if step.stride:
            text = "remove `stride` from the `letterbox` step"
            padded = replace(step, stride=None)
        stretch = Resize(step.method, step.width, step.height)
        for words, other in ((text, padded), ("use `resize` in place of `letterbox`", stretch)):
            yield from _with_steps(words, recipe, (*steps[:index], other, *steps[index + 1 :]))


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
    plain = [step for step in steps if not isinstance(step, Normalize)]
    for usual in (_IMAGENET, Normalize((0.5,) * channels, (0.5,) * channels)):
        text = f'{{ op = "normalize", mean = {list(usual.mean)}, std = {list(usual.std)} }}'
        yield f"normalize with {text} as the last step", (*plain, usual)


def _with_steps(text: str, recipe: Recipe, steps: Sequence[Step]) -> Iterator[RecipeChange]:
    if tuple(steps) != recipe.input.steps:
        with suppress(ValueError):  # Not every change makes a valid recipe.
            yield text, replace(recipe, input=replace(recipe.input, steps=tuple(steps)))
