"""Checks a recipe against the model's declared inputs and outputs, before any image is read."""

import numpy as np

from inspkg_gates.engine.runtime import Session
from inspkg_gates.errors import ModelDoesNotFit
from inspkg_gates.families.shapes import fits, shape_text
from inspkg_packager.base.text import listing, suggestion
from inspkg_packager.recipe.inputs import Normalize, Scale
from inspkg_packager.recipe.outputs import Anomaly
from inspkg_packager.recipe.schema import Recipe

FLOATS: dict[str, type[np.generic]] = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
}

INTEGERS: dict[str, type[np.generic]] = {"tensor(uint8)": np.uint8, "tensor(uint16)": np.uint16}


def input_type(session: Session, recipe: Recipe) -> type[np.generic]:
    """Check that the recipe produces the model's input, and return the type of that input."""
    inputs = {model_input.name: model_input for model_input in session.get_inputs()}
    if len(inputs) != 1:
        raise ModelDoesNotFit(
            f"The model has the inputs {listing(inputs)}, but inspkg gives it exactly one image."
        )
    if (name := recipe.input.name) not in inputs:
        raise ModelDoesNotFit(f"The model has no input called {name}.", suggestion(name, inputs))
    shape = inputs[name].shape
    kind = inputs[name].type
    height, width = _final_size(recipe)
    channels = recipe.image.channels
    layout = recipe.input.layout
    made = (1, channels, height, width) if layout == "nchw" else (1, height, width, channels)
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
    return {**FLOATS, **INTEGERS}[kind]


def check_outputs(session: Session, recipe: Recipe) -> None:
    """Refuse a recipe that names an output that is missing or does not contain floats."""
    outputs = {output.name: output for output in session.get_outputs()}
    spec = recipe.output
    for name in filter(None, (spec.name, spec.map if isinstance(spec, Anomaly) else None)):
        if name not in outputs:
            raise ModelDoesNotFit(
                f"The model has no output called {name}.", suggestion(name, outputs)
            )
        if outputs[name].type not in FLOATS:
            raise ModelDoesNotFit(
                f"The output {name} is a {outputs[name].type}, not a score.",
                "Choose an output of floats. inspkg does not use a decision made inside the model.",
            )


def _final_size(recipe: Recipe) -> tuple[int | None, int | None]:
    sizing = [step for step in recipe.input.steps if not isinstance(step, Scale | Normalize)]
    return (sizing[-1].height, sizing[-1].width) if sizing else (None, None)
