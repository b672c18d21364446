"""Turns an image into a score. The gate, the self-test and the line all use this code.

frame -> windows -> steps -> model -> the family's reader -> findings and scores
"""

import dataclasses
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import BoundedSemaphore, main_thread
from time import perf_counter
from typing import NamedTuple, Self, TypeVar

from msgspec.structs import replace

from inspkg_gates.engine.frame_reading import FrameReading, StageTimes, WindowReading
from inspkg_gates.engine.model_call import ModelCall
from inspkg_gates.engine.runtime import RUNTIME, Session, open_session
from inspkg_gates.engine.windows import Window, unseen_share, windows_of
from inspkg_gates.errors import NoResult
from inspkg_gates.families import family_named
from inspkg_gates.findings.ignore_mask import IgnoreMask
from inspkg_gates.findings.reading import Context
from inspkg_gates.frames.measure import measure_frame
from inspkg_gates.images.decoding import decode_frame, in_color
from inspkg_gates.images.geometry import Geometry
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.evidence import Score
from inspkg_packager.package.manifest import Runtime
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.outputs import Classification, Output
from inspkg_packager.recipe.schema import Recipe

T = TypeVar("T")
R = TypeVar("R")


class _Way(NamedTuple):
    """One way to read a model's outputs."""

    output: Output
    ignore: IgnoreMask | None
    for_evidence: bool = False
    with_maps: bool = False  # With maps, the memory grows with the number of tiles.


class Pipeline:
    """A loaded model with its recipe. Several threads can share it.

    The model gets one image or tile at a time, so that none affects the score of another.
    """

    def __init__(self, session: Session, recipe: Recipe, ignore: IgnoreMask | None = None) -> None:
        self.session = session
        self.recipe = recipe
        self.ignore = ignore
        self._model = ModelCall(session, recipe)
        self._family = family_named(recipe.output.family)
        # All frames share this, so that only one tile for each core is in memory.
        self._free_core = BoundedSemaphore(os.cpu_count() or 1)

    @classmethod
    def load(
        cls, folder: Path, recipe: Recipe, runtime: Runtime = RUNTIME, *, for_batches: bool = False
    ) -> Self:
        """Load the model in `folder`.

        With `for_batches`, or with tiles, each call of the model uses one thread. For many calls
        on all cores, that is faster and gives the same scores.
        """
        threads = 1 if for_batches or recipe.tiles else 0
        session = open_session(folder / recipe.model, recipe.runtime, runtime, threads)
        ignore = IgnoreMask.read(folder / recipe.ignore) if recipe.ignore else None
        return cls(session, recipe, ignore)

    def read(
        self, pixels: Array, rule: Rule | None = None, *, with_maps: bool = False
    ) -> FrameReading:
        """Run the model on decoded pixels. Give the `rule` if the result is to be decided."""
        way = _Way(self.recipe.output, self.ignore, with_maps=with_maps)
        return self._read_frame(pixels, rule, [way])[0]

    def score(self, data: bytes, rule: Rule | None = None) -> Score:
        """Score and measure an image file, with all that the gate stores as evidence."""
        spec = self.recipe.image
        ways = [_Way(self.recipe.output, self.ignore, for_evidence=True)]
        if self.recipe.has_own_score:
            ways.append(_Way(_as_trained(self.recipe.output), ignore=None, for_evidence=True))
        try:
            frame = decode_frame(data, spec)
            reading, *plain = self._read_frame(in_color(frame, spec), rule, ways)
        except NoResult as error:
            return Score(error=str(error))
        return replace(
            reading.stored_score,
            unseen=self.unseen(reading),
            frame=measure_frame(frame, spec.bits),
            plain=plain[0].stored_score if plain else None,
        )

    def inputs_for(self, data: bytes) -> Iterator[dict[str, Array]]:
        """Yield what the model gets for an image file, once for each region or tile."""
        pixels = in_color(decode_frame(data, self.recipe.image), self.recipe.image)
        for window in windows_of(self.recipe, *Geometry.of(pixels).size):
            yield self._model.prepare(*window.cut_from(pixels))[0]

    def unseen(self, reading: FrameReading) -> float:
        """Return the share of a frame that was not inspected."""
        return unseen_share(reading.seen, reading.size, self.ignore)

    def _read_frame(self, pixels: Array, rule: Rule | None, ways: list[_Way]) -> list[FrameReading]:
        """Call the model once for each window, and return one reading of the frame for each way."""
        size = Geometry.of(pixels).size
        if self.ignore:
            self.ignore.check_size(*size)
        windows = windows_of(self.recipe, *size)

        def read_tile(window: Window) -> list[WindowReading]:
            with self._free_core:
                return self._read_window(pixels, window, rule, ways)

        # Python starts no new pool after the main thread has ended.
        if self.recipe.tiles and main_thread().is_alive():
            by_window = list(on_all_cores(read_tile, windows))
        else:
            by_window = [self._read_window(pixels, window, rule, ways) for window in windows]
        return [FrameReading.of(read, self.recipe, size) for read in zip(*by_window, strict=True)]

    def _read_window(
        self, pixels: Array, window: Window, rule: Rule | None, ways: list[_Way]
    ) -> list[WindowReading]:
        began = perf_counter()
        inputs, geometry = self._model.prepare(*window.cut_from(pixels))
        prepared = perf_counter()
        outputs = self._model.infer(inputs)
        inferred = perf_counter()
        readings = []
        for way in ways:
            context = Context(
                geometry=geometry,
                rule=rule,
                ignore=way.ignore,
                for_evidence=way.for_evidence,
                channels_last=self.recipe.input.layout.endswith("c"),
                has_fixed_length=self._model.has_fixed_length,
            )
            reading = self._family.read(way.output, outputs, context)
            if reading.heat and not way.with_maps:
                reading = dataclasses.replace(reading, heat=None)
            times = StageTimes(prepared - began, inferred - prepared, perf_counter() - inferred)
            readings.append(WindowReading(reading, geometry.seen, window.region, times))
        return readings


def on_all_cores(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Run `work` on each item in parallel, and yield the results in the order of the items."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)


def _as_trained(output: Output) -> Output:
    return replace(output, top_class=False) if isinstance(output, Classification) else output
