"""Checks a recipe against the model's declared inputs and outputs, before any image is read."""

import numpy as np

from inspkg_gates.engine.runtime import Session
from inspkg_gates.families.shapes import fits, misfit, shape_text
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
    """The type that the model takes, once the recipe is known to produce its input."""
    inputs = {model_input.name: model_input for model_input in session.get_inputs()}
    if len(inputs) != 1:
        raise misfit(f"it has the inputs {listing(inputs)}, and inspkg feeds exactly one image.")
    if (name := recipe.input.name) not in inputs:
        raise misfit(f"it has no input called {name}.", suggestion(name, inputs))
    shape, kind = inputs[name].shape, inputs[name].type
    height, width = _final_size(recipe)
    channels, layout = recipe.image.channels, recipe.input.layout
    made = (1, channels, height, width) if layout == "nchw" else (1, height, width, channels)
    if shape and not fits(shape, made):
        raise misfit(
            f"it takes {shape_text(shape)}, and the recipe makes {shape_text(made)}.",
            "Check `layout`, `color` and the steps' sizes. The batch size must be 1 or free.",
        )
    if kind in FLOATS and not recipe.input.scaled:
        raise misfit(
            "it takes floats, and with no `scale` step the recipe makes integers.",
            'Add { op = "scale", divide = 255 }, or divide = 1 if it was trained on raw values.',
        )
    if kind not in FLOATS:
        raw = "tensor(uint8)" if recipe.image.bits == 8 else "tensor(uint16)"
        if recipe.input.scaled or kind != raw:
            made_kind = "floats (by `scale`)" if recipe.input.scaled else raw
            raise misfit(f"it takes {kind}, and the recipe makes {made_kind}.")
    return {**FLOATS, **INTEGERS}[kind]


def check_outputs(session: Session, recipe: Recipe) -> None:
    outputs = {output.name: output for output in session.get_outputs()}
    spec = recipe.output
    for name in filter(None, (spec.name, spec.map if isinstance(spec, Anomaly) else None)):
        if name not in outputs:
            raise misfit(f"it has no output called {name}.", suggestion(name, outputs))
        if outputs[name].type not in FLOATS:
            raise misfit(
                f"{name} is a {outputs[name].type}, not a score.",
                "Name an output of floats. A verdict built into the graph is not used.",
            )


def _final_size(recipe: Recipe) -> tuple[int | None, int | None]:
    sizing = [step for step in recipe.input.steps if not isinstance(step, Scale | Normalize)]
    return (sizing[-1].height, sizing[-1].width) if sizing else (None, None)
