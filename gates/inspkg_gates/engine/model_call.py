"""Prepares one image or tile for the model, and runs the model on it."""

import numpy as np

from inspkg_gates.engine.fit import check_outputs, input_types
from inspkg_gates.engine.runtime import Session, plain_error
from inspkg_gates.errors import NoResult
from inspkg_gates.families.common.shapes import fits, shape_text
from inspkg_gates.images.geometry import Geometry
from inspkg_gates.images.pixels import Array
from inspkg_gates.images.steps import run_steps
from inspkg_packager.recipe.schema import Recipe


class ModelCall:
    """A session whose inputs and outputs fit its recipe."""

    def __init__(self, session: Session, recipe: Recipe) -> None:
        self._session = session
        self._recipe = recipe
        self._types = input_types(session, recipe)
        check_outputs(session, recipe)
        self._shapes = {model_input.name: model_input.shape for model_input in session.get_inputs()}
        self._output_names = [output.name for output in session.get_outputs()]
        shape = session.get_outputs()[self._output_names.index(recipe.output.name)].shape
        rows = shape[-1:] if recipe.output.family == "lists" else shape[-2:]
        self.has_fixed_length = bool(rows) and all(isinstance(size, int) for size in rows)

    def prepare(self, pixels: Array, geometry: Geometry) -> tuple[dict[str, Array], Geometry]:
        """Run the recipe's steps. Return the model's inputs, and the geometry of its outputs."""
        spec = self._recipe.input
        with np.errstate(all="ignore"):  # An overflow is caught below.
            pixels, geometry = run_steps(pixels, spec.steps, geometry)
            pixels = np.broadcast_to(pixels, (*pixels.shape[:2], self._recipe.image.channels))
            ordered = pixels if spec.layout.endswith("c") else pixels.transpose(2, 0, 1)
            batch = ordered[None] if spec.layout.startswith("n") else ordered
            tensor = np.ascontiguousarray(batch, self._types[spec.name])
        shape = self._shapes[spec.name]
        if shape and not fits(shape, tensor.shape):
            raise NoResult(
                f"The image does not fit the model. The model needs {shape_text(shape)}, "
                f"but the recipe's steps made {shape_text(tensor.shape)} from this image.",
                "Check the image size. The recipe may need a resize step.",
            )
        _require_finite(tensor, "The model's input")
        inputs = {spec.name: tensor}
        if spec.size_input:
            # The model stretches its boxes to this size, so the size includes any padding.
            geometry = geometry.at_frame_scale()
            size = geometry.size if spec.size_order == "width-height" else geometry.size[::-1]
            rank = len(self._shapes[spec.size_input])
            inputs[spec.size_input] = np.array(size, self._types[spec.size_input], ndmin=rank)
        if self._recipe.model_crop:
            geometry = geometry.cropped(self._recipe.model_crop)
        return inputs, geometry

    def infer(self, inputs: dict[str, Array]) -> dict[str, Array]:
        """Run the model, and return its outputs by name."""
        try:
            values = self._session.run(None, inputs)
        except Exception as error:  # onnxruntime's errors share no base class.
            raise NoResult(f"The model failed on this image: {plain_error(error)}") from error
        outputs = dict(zip(self._output_names, values, strict=True))
        for name, output in outputs.items():
            if isinstance(output, np.ndarray):
                _require_finite(output, f"The model's output {name}")
        return outputs


def _require_finite(values: Array, what: str) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise NoResult(f"{what} contains invalid numbers (NaN or infinity).")
