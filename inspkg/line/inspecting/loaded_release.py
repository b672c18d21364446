"""Holds one package in memory, and gives its results for images and parts."""

from contextlib import suppress
from pathlib import Path
from time import perf_counter

import msgspec
from msgspec.structs import replace

from inspkg_gates.datasets.parts import part_and_view, part_decision, view_fault
from inspkg_gates.engine.pipeline import Pipeline
from inspkg_gates.engine.self_test import load_tested
from inspkg_gates.errors import NoResult
from inspkg_gates.frames.check import frame_fault
from inspkg_gates.frames.measure import measure_frame
from inspkg_gates.images.decoding import Color, adopt_frame, decode_frame, in_color
from inspkg_gates.images.pixels import Array
from inspkg_packager.package.findings import Finding
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.thresholds import Decision

Image = str | Path | bytes | Array

CLOSED = "The inspector is closed."


class Result(msgspec.Struct, frozen=True):
    """The decision for one image, and what the model found in the image."""

    decision: Decision
    score: float | None = None
    boxes: tuple[Finding, ...] = ()
    peak: tuple[float, float] | None = None  # x and y of the highest value in a map or mask
    class_scores: dict[str, float] = {}
    error: str | None = None
    inspection: str | None = None  # these three name the package that decided
    version: int | None = None
    sha256: str | None = None
    defect: str | None = None  # the class that decided an NG or REVIEW
    ms: float = 0.0
    rule: str | None = None  # the threshold or the limit that decided an NG or REVIEW
    measured: float | None = None  # the score, count or size that it was compared with
    limit: float | None = None  # its value


class PartResult(msgspec.Struct, frozen=True):
    """The decision for one part, and the result for each of its views."""

    decision: Decision
    views: dict[str, Result]
    error: str | None = None

    @property
    def deciding_result(self) -> Result:
        """Return the result of the view that has decided the part, or the part's own ERROR."""
        results = list(self.views.values())
        if self.error is None:
            deciding = [item for item in self.views.items() if item[1].decision == self.decision]
            view, result = max(deciding, key=lambda item: item[1].score or 0)
            return replace(result, error=f"View {view}: {result.error}") if result.error else result
        some = results[0] if results else Result(self.decision)
        return Result(
            self.decision,
            error=self.error,
            inspection=some.inspection,
            version=some.version,
            sha256=some.sha256,
        )


class LoadedRelease:
    """One package in memory. It has passed its self-test on this machine."""

    def __init__(
        self,
        package: Package,
        folder: Path,
        provider: str | None = None,
        *,
        for_batches: bool = False,
    ) -> None:
        self.package = package
        self.provider = provider
        pipeline = load_tested(package, folder, provider, for_batches=for_batches)
        self._recipe = pipeline.recipe
        self._pipeline: Pipeline | None = pipeline

    def inspect(self, image: Image, color: Color | None = None, view: str | None = None) -> Result:
        """Inspect one image. Without `view`, the recipe's pattern finds it in the file name."""
        began = perf_counter()
        rule = self.package.rule
        pipeline = self._pipeline
        if pipeline is None:
            return self.failed(CLOSED)
        try:
            frame = self._frame(image, color)
            self._check_frame(frame, view or self._view_in_name(image))
            reading = pipeline.read(in_color(frame, self._recipe.image), rule)
        except NoResult as error:
            return self.failed(str(error))
        release = self.package.release
        score = reading.score
        decision = rule.decide(score)
        cause = rule.cause(score, decision)
        return Result(
            decision,
            score=score.value,
            boxes=reading.findings,
            peak=reading.peak,
            class_scores=score.classes,
            inspection=release.inspection,
            version=release.version,
            sha256=release.sha256,
            defect=cause.defect if cause else None,
            rule=cause.rule if cause else None,
            measured=cause.measured if cause else None,
            limit=cause.limit if cause else None,
            ms=1000 * (perf_counter() - began),
        )

    def failed(self, why: str) -> Result:
        """Return an ERROR result from this package."""
        release = self.package.release
        return Result(
            Decision.ERROR,
            error=why,
            inspection=release.inspection,
            version=release.version,
            sha256=release.sha256,
        )

    def merge(self, views: list[tuple[str, Result]]) -> PartResult:
        """Decide a part from the result for each of its views."""
        spec = self.package.manifest.recipe.part
        decision = part_decision(spec, [(view, result.decision) for view, result in views])
        fault = view_fault(spec, [view for view, _ in views])
        return PartResult(decision, dict(views), fault if views else "The part has no views.")

    def close(self) -> None:
        """Release the model. Windows cannot delete or replace files that a session still maps."""
        self._pipeline = None

    def _frame(self, image: Image, color: Color | None) -> Array:
        spec = self._recipe.image
        if isinstance(image, str | Path):
            return decode_frame(Path(image), spec)
        if isinstance(image, bytes):
            return decode_frame(image, spec)
        return adopt_frame(image, color, spec)

    def _view_in_name(self, image: Image) -> str | None:
        pattern = self._recipe.part.pattern
        if pattern and isinstance(image, str | Path):
            with suppress(NoResult):
                return part_and_view(pattern, Path(image).name)[1]
        return None

    def _check_frame(self, frame: Array, view: str | None) -> None:
        if profiles := self.package.manifest.frames:
            measures = measure_frame(frame, self._recipe.image.bits)
            if cause := frame_fault(profiles, measures, view):
                raise NoResult(cause)
