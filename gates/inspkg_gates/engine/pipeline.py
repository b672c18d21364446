"""Turns an image into a score. The gate, the self-test and the line all use this code."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from msgspec.structs import replace

from inspkg_gates.engine.fit import check_outputs, input_type
from inspkg_gates.engine.runtime import RUNTIME, Session, open_session, plain_error
from inspkg_gates.errors import NoResult
from inspkg_gates.families import read_outputs
from inspkg_gates.families.reading import Reading
from inspkg_gates.families.shapes import fits, shape_text
from inspkg_gates.frames.measure import measure_frame
from inspkg_gates.images.decoding import decode_frame, decode_image, in_color
from inspkg_gates.images.pixels import Array
from inspkg_gates.images.steps import Geometry, run_steps
from inspkg_packager.package.evidence import Score
from inspkg_packager.package.manifest import Runtime
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.schema import Recipe

T = TypeVar("T")
R = TypeVar("R")


class Pipeline:
    """A loaded model with its recipe. Several threads can share it.

    The model gets one image at a time, so no image affects the score of another.
    """

    def __init__(self, session: Session, recipe: Recipe) -> None:
        self.session = session
        self.recipe = recipe
        self._input_type = input_type(session, recipe)
        check_outputs(session, recipe)
        self._input_shape = session.get_inputs()[0].shape
        self._output_names = [output.name for output in session.get_outputs()]

    @classmethod
    def load(
        cls, folder: Path, recipe: Recipe, runtime: Runtime = RUNTIME, *, for_batches: bool = False
    ) -> Self:
        """Load the model in `folder`.

        With `for_batches`, each image uses one thread. For many images on all cores, that is faster
        and gives the same scores.
        """
        threads = 1 if for_batches else 0
        return cls(open_session(folder / recipe.model, recipe.runtime, runtime, threads), recipe)

    def score(self, data: bytes, rule: Rule | None = None) -> Score:
        """Score and measure an image file. Give the `rule` if the score is to be decided."""
        spec = self.recipe.image
        try:
            frame = decode_frame(data, spec)
            score = self.read(in_color(frame, spec)).as_score(rule)
        except NoResult as error:
            return Score(error=str(error))
        return replace(score, frame=measure_frame(frame, spec.bits))

    def read(self, pixels: Array) -> Reading:
        """Run the model on decoded pixels, and interpret its outputs."""
        tensor, geometry = self.prepare(pixels)
        return read_outputs(self.recipe, self.infer(tensor), geometry)

    def decode(self, data: bytes) -> Array:
        """Decode an image file into the recipe's color."""
        return decode_image(data, self.recipe.image)

    def prepare(self, pixels: Array) -> tuple[Array, Geometry]:
        """Run the recipe's steps, and return the model's input and its geometry."""
        with np.errstate(all="ignore"):  # An overflow is caught below.
            pixels, geometry = run_steps(pixels, self.recipe.input.steps)
            pixels = np.broadcast_to(pixels, (*pixels.shape[:2], self.recipe.image.channels))
            ordered = pixels.transpose(2, 0, 1) if self.recipe.input.layout == "nchw" else pixels
            tensor = np.ascontiguousarray(ordered[None], self._input_type)
        if self._input_shape and not fits(self._input_shape, tensor.shape):
            raise NoResult(
                f"The image does not fit the model. The model needs {shape_text(self._input_shape)}"
                f", but the recipe's steps made {shape_text(tensor.shape)} from this image.",
                "Check the image size. The recipe may need a resize step.",
            )
        _require_finite(tensor, "The model's input")
        return tensor, geometry

    def infer(self, tensor: Array) -> dict[str, Array]:
        """Run the model, and return its outputs by name."""
        try:
            values = self.session.run(None, {self.recipe.input.name: tensor})
        except Exception as error:  # onnxruntime's errors share no base class.
            raise NoResult(f"The model failed on this image: {plain_error(error)}") from error
        outputs = dict(zip(self._output_names, values, strict=True))
        for name, output in outputs.items():
            if isinstance(output, np.ndarray):
                _require_finite(output, f"The model's output {name}")
        return outputs


def on_all_cores(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Run `work` on each item in parallel, and yield the results in the order of the items."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def _require_finite(values: Array, what: str) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise NoResult(f"{what} contains invalid numbers (NaN or infinity).")
