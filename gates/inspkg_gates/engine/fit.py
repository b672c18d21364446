"""Checks a recipe against the model's declared inputs and outputs, before any image is read."""

import msgspec
import numpy as np

from inspkg_gates.engine.runtime import Session
from inspkg_gates.errors import ModelDoesNotFit
from inspkg_gates.families import family_named
from inspkg_gates.families.common.shapes import TensorShape, fits, shape_text
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing, suggestion
from inspkg_packager.recipe.inputs import Letterbox, Normalize, Scale
from inspkg_packager.recipe.outputs import Detection
from inspkg_packager.recipe.schema import Recipe

NumberType = type[np.generic]

FLOATS: dict[str, NumberType] = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
}
PIXELS: dict[str, NumberType] = {"tensor(uint8)": np.uint8, "tensor(uint16)": np.uint16}
INTEGERS: dict[str, NumberType] = {"tensor(int32)": np.int32, "tensor(int64)": np.int64}

_OUTPUT_KEYS = ("name", "map", "boxes", "labels", "masks")


def input_types(session: Session, recipe: Recipe) -> dict[str, NumberType]:
    """Check that the recipe produces the model's inputs, and return the type of each input."""
    spec = recipe.input
    inputs = {model_input.name: model_input for model_input in session.get_inputs()}
    for name in filter(None, (spec.name, spec.size_input)):
        if name not in inputs:
            raise ModelDoesNotFit(
                f"The model has no input called {name}.", suggestion(name, inputs)
            )
    if inputs.keys() - {spec.name, spec.size_input}:
        raise ModelDoesNotFit(
            f"The model has the inputs {listing(inputs)}, but the recipe does not give them all.",
            "inspkg gives a model one image. If a second input takes the image's size, set "
            "`size_input` and `size_order` under [input].",
        )
    types = {spec.name: _image_type(inputs[spec.name].shape, inputs[spec.name].type, recipe)}
    if name := spec.size_input or "":
        shape = inputs[name].shape
        kinds = FLOATS | INTEGERS
        if not (fits(shape, (1, 2)) or fits(shape, (2,))) or inputs[name].type not in kinds:
            raise ModelDoesNotFit(
                f"The input {name} is a {inputs[name].type} of {shape_text(shape)}, "
                "so it cannot take a width and a height."
            )
        types[name] = kinds[inputs[name].type]
    return types


def check_outputs(session: Session, recipe: Recipe) -> None:
    """Refuse a recipe that names an output that is missing or does not contain floats."""
    spec = recipe.output
    if isinstance(spec, Detection):
        _check_keys(spec)
    outputs = {output.name: output for output in session.get_outputs()}
    for key in _OUTPUT_KEYS:
        if (name := getattr(spec, key, None)) is None:
            continue
        if name not in outputs:
            raise ModelDoesNotFit(
                f"The model has no output called {name}.", suggestion(name, outputs)
            )
        if key in ("name", "map") and outputs[name].type not in FLOATS:
            raise ModelDoesNotFit(
                f"The output {name} is a {outputs[name].type}, not a score.",
                "Choose an output of floats. inspkg does not use a decision made inside the model.",
            )
        if not outputs[name].type.startswith("tensor("):
            raise ModelDoesNotFit(f"The output {name} is a {outputs[name].type}, not a tensor.")


def final_size(recipe: Recipe) -> tuple[int | None, int | None]:
    """Return the width and the height of the model's input, if they are the same for all images."""
    sizing = [step for step in recipe.input.steps if not isinstance(step, Scale | Normalize)]
    if not sizing or (isinstance(sizing[-1], Letterbox) and sizing[-1].stride):
        return None, None
    return sizing[-1].width, sizing[-1].height


def _image_type(shape: TensorShape, kind: str, recipe: Recipe) -> NumberType:
    width, height = final_size(recipe)
    sizes = {"n": 1, "c": recipe.image.channels, "h": height, "w": width}
    made = [sizes[axis] for axis in recipe.input.layout]
    if shape and not fits(shape, made):
        raise ModelDoesNotFit(
            f"The model needs {shape_text(shape)}, but the recipe makes {shape_text(made)}.",
            "Check `layout`, `color` and the sizes in the steps. "
            "The batch size of the model must be 1 or dynamic.",
        )
    if kind in FLOATS and not recipe.input.scaled:
        raise ModelDoesNotFit(
            "The model needs floats, but the recipe makes integers because it has no `scale` step.",
            'Add { op = "scale", divide = 255 }. '
            "Use divide = 1 if the model was trained on raw pixel values.",
        )
    if kind not in FLOATS:
        raw = "tensor(uint8)" if recipe.image.bits == 8 else "tensor(uint16)"
        if recipe.input.scaled or kind != raw:
            made_kind = "floats (by `scale`)" if recipe.input.scaled else raw
            raise ModelDoesNotFit(f"The model needs {kind}, but the recipe makes {made_kind}.")
    return (FLOATS | PIXELS)[kind]


def _check_keys(spec: Detection) -> None:
    """Refuse a missing key, and a key that this format would pass over."""
    family = family_named(spec.family)
    optional = [field.name for field in msgspec.structs.fields(spec) if field.default is None]
    given = [key for key in optional if getattr(spec, key) is not None]
    if missing := [f"`{key}`" for key in family.needs if key not in given]:
        raise BadInput(
            f"The format {spec.format} needs these keys under [output]: {listing(missing)}."
        )
    if unused := [f"`{key}`" for key in given if key not in (*family.needs, *family.allows)]:
        raise BadInput(
            f"The format {spec.format} does not use these keys under [output]: {listing(unused)}.",
            "Remove them from the recipe, or check `format`.",
        )
