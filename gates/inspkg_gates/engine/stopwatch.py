"""Times images one at a time, stage by stage, as a line runs them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import prod
from statistics import median
from time import perf_counter

from msgspec.structs import replace

from inspkg_gates.engine.frame_reading import FrameReading
from inspkg_gates.engine.pipeline import Pipeline
from inspkg_gates.engine.runtime import RUNTIME, processor
from inspkg_gates.frames.measure import measure_frame
from inspkg_gates.images.decoding import decode_frame, in_color
from inspkg_gates.metrics.spread import percentile
from inspkg_packager.package.evidence import Score
from inspkg_packager.package.figures import Speed, Timing
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.schema import GateLimits

STAGES = ("decode", "preprocess", "inference", "decision")
_TURNS = 3


class Stopwatch:
    """Inspects images and records how long each stage needs."""

    def __init__(self, pipeline: Pipeline, rule: Rule) -> None:
        self._pipeline = pipeline
        self._rule = rule
        self._stages: list[list[float]] = []
        self._parts: dict[str, float] = defaultdict(float)
        self._sizes: list[tuple[int, int]] = []

    def read(
        self, data: bytes, part: str | None, *, with_maps: bool = False
    ) -> tuple[FrameReading, Score]:
        """Inspect one image file. Measuring its frame counts as a part of decoding."""
        spec = self._pipeline.recipe.image
        began = perf_counter()
        frame = decode_frame(data, spec)
        measures = measure_frame(frame, spec.bits)
        pixels = in_color(frame, spec)
        decoded = perf_counter()
        reading = self._pipeline.read(pixels, self._rule, with_maps=with_maps)
        self._rule.decide(reading.score)
        after_decoding = perf_counter() - decoded
        # Tiles run at the same time, so each stage gets its share of the time that has passed.
        shares = [seconds / sum(reading.times) for seconds in reading.times]
        stages = [decoded - began, *(share * after_decoding for share in shares)]
        self._stages.append([1000 * seconds for seconds in stages])
        self._sizes.append(reading.size)
        if part:
            self._parts[part] += sum(self._stages[-1])
        unseen = self._pipeline.unseen(reading)
        return reading, replace(reading.stored_score, frame=measures, unseen=unseen)

    @property
    def median_ms(self) -> float:
        """Return the median time of the images so far."""
        return median(map(sum, self._stages))

    def speed(self, limits: GateLimits) -> Speed | None:
        """Return the times so far and compare them with the takt time. Without images, None."""
        if not self._stages:
            return None
        per_image = _timing([sum(stages) for stages in self._stages])
        per_part = _timing(list(self._parts.values())) if self._parts else None
        allowance = limits.allowance_ms or 0.0
        cycle = (per_part or per_image).slowest + allowance
        by_stage = zip(STAGES, zip(*self._stages, strict=True), strict=True)
        # The smallest frame covers the least of a roll, so it has the least time.
        takt = self._pipeline.recipe.takt_for(*min(self._sizes, key=prod))
        speed = limits.roll_m_per_min
        width = limits.roll_width_mm
        return Speed(
            images=len(self._stages),
            largest=max(self._sizes, key=prod),
            machine=f"{os.cpu_count()} cores of {processor()}, onnxruntime {RUNTIME.onnxruntime}",
            stages={stage: _timing(times) for stage, times in by_stage},
            per_image=per_image,
            per_part=per_part,
            allowance_ms=allowance,
            takt_ms=takt,
            cycle_ms=cycle,
            per_minute=60_000 / cycle,
            within_takt=cycle <= takt if takt else None,
            roll=(speed, width) if speed and width else None,
        )


def times_in_turn(
    pipelines: Sequence[Pipeline], rule: Rule, images: Iterable[bytes]
) -> list[float]:
    """Return each pipeline's median time for an image, in milliseconds.

    They take turns, so that a busy moment of the machine slows all of them.
    """
    stopwatches = [Stopwatch(pipeline, rule) for pipeline in pipelines]
    for data in images:
        for stopwatch in stopwatches * _TURNS:
            stopwatch.read(data, part=None)
    return [stopwatch.median_ms for stopwatch in stopwatches]


def _timing(times: Sequence[float]) -> Timing:
    return Timing(median=median(times), p99=percentile(times, 99), slowest=max(times))
