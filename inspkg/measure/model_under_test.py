"""What is being judged, a candidate on disk or a package, and its scores on a set."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import msgspec

from inspkg.measure import datasets
from inspkg.measure.datasets import Dataset
from inspkg.workspace.packages import is_package_reference, open_package
from inspkg.workspace.recipes import recipe_named
from inspkg.workspace.stored import read_evidence, read_golden
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.parts import with_parts
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.engine.pipeline import Pipeline, on_all_cores
from inspkg_gates.engine.providers import CPU
from inspkg_gates.engine.runtime import RUNTIME, environment, on_provider
from inspkg_gates.frames.measure import measure_frame
from inspkg_gates.frames.profile import profiles_of
from inspkg_gates.golden.verdict import items_of, outcomes_of
from inspkg_gates.images.decoding import decode_frame
from inspkg_gates.images.pixels import NoResult
from inspkg_gates.metrics.items import Item, by_unit
from inspkg_gates.models.staging import Candidate, stage
from inspkg_packager.base import disk
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.errors import Refused
from inspkg_packager.package.evidence import Score
from inspkg_packager.package.figures import Unit
from inspkg_packager.package.frames import FrameMeasures, Profiles
from inspkg_packager.package.manifest import FORMAT, Runtime
from inspkg_packager.package.rule import Rule
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.schema import PartSpec, Recipe
from inspkg_packager.recipe.thresholds import Thresholds, check_thresholds


@dataclass(frozen=True)
class ModelUnderTest:
    title: str
    folder: Path
    recipe: Recipe
    runtime: Runtime
    model_files: dict[str, str]
    thresholds: dict[str, float]
    package_format: int = FORMAT
    frames: Profiles = field(default_factory=dict)

    @classmethod
    def of_candidate(cls, workspace: Workspace, staged: Candidate, provider: str | None) -> Self:
        """It keeps the last export's provider, or a threshold change could move a line off it."""
        name = staged.recipe.name
        if not provider and (last := workspace.packages.last_export(name)):
            provider = last.provider
        parts = (staged.folder, staged.recipe, on_provider(RUNTIME, provider), staged.model_files)
        return cls(f"{name} (candidate)", *parts, workspace.inspections.thresholds(name))

    @classmethod
    def of_package(cls, package: Package, folder: Path) -> Self:
        manifest = package.manifest
        return cls(
            title=str(package.release),
            folder=folder,
            recipe=manifest.recipe,
            runtime=manifest.runtime,
            model_files=package.model_files,
            thresholds=package.thresholds,
            package_format=manifest.format,
            frames=manifest.frames,
        )

    @property
    def rule(self) -> Rule:
        return Rule.of(self.recipe, self.thresholds, self.package_format)

    @property
    def scoring(self) -> str:
        """Equal only where every score is bound to be."""
        settings = (self.recipe.pipeline, self.recipe.score_keys, self.runtime.session_options)
        measured = (self.package_format, self.thresholds if self.rule.judges_pixels else None)
        machine = environment(self.recipe, self.runtime)
        return fingerprint(self.model_files, settings, measured, machine)

    def on(self, provider: str | None) -> Self:
        return replace(self, runtime=on_provider(self.runtime, provider))

    def trying(self, thresholds: Thresholds) -> Self:
        """Other thresholds would go into a new package, so they get the newest format's rule."""
        return replace(self, thresholds=dict(thresholds), package_format=FORMAT)

    def accepting(self, golden: Sequence[Sample], measures: Mapping[str, FrameMeasures]) -> Self:
        """The candidate, with the frame check that these golden images would give its package."""
        samples = with_parts(golden, self.recipe.part)
        return replace(self, frames=profiles_of(samples, measures, self.recipe.frames))

    def pipeline(self, *, for_batches: bool = False) -> Pipeline:
        return Pipeline.load(self.folder, self.recipe, self.runtime, for_batches=for_batches)


@contextmanager
def open_model(
    workspace: Workspace, reference: str | Path, provider: str | None = None
) -> Iterator[ModelUnderTest]:
    """A package, or for NAME the recipe on disk with the registry's thresholds and golden set."""
    with disk.scratch() as folder:
        if is_package_reference(reference):
            yield ModelUnderTest.of_package(open_package(workspace, reference, folder), folder).on(
                provider
            )
        else:
            staged = stage(recipe_named(workspace, reference), folder)
            yield _with_golden_frames(
                workspace, ModelUnderTest.of_candidate(workspace, staged, provider)
            )


def _with_golden_frames(workspace: Workspace, candidate: ModelUnderTest) -> ModelUnderTest:
    """Only the golden images that no earlier gate run has measured are read."""
    if (digest := workspace.inspections.golden_id(candidate.recipe.name)) is None:
        return candidate
    golden = read_golden(workspace, digest)
    read = datasets.stored_golden(workspace, golden).read
    spec = candidate.recipe.image
    measures = measures_in(_earlier_scores(workspace, candidate))

    def measure(sample: Sample) -> None:
        with suppress(NoResult, Refused):  # The gate reports that image as ERROR.
            frame = decode_frame(read(sample.sha256), spec)
            measures[sample.sha256] = measure_frame(frame, spec.bits)

    unmeasured = [sample for sample in golden.samples if sample.sha256 not in measures]
    list(on_all_cores(measure, unmeasured))
    return candidate.accepting(golden.samples, measures)


def measures_in(scores: Mapping[str, Score]) -> dict[str, FrameMeasures]:
    """The measures of the frames that these scores are for."""
    return {digest: score.frame for digest, score in scores.items() if score.frame}


def scores_of(
    workspace: Workspace,
    subject: ModelUnderTest,
    samples: Sequence[Sample],
    read: Callable[[str], bytes],
) -> tuple[dict[str, Score], int]:
    """Each sample's score by its hash, and how many came from an earlier run's signed evidence."""
    scores = _earlier_scores(workspace, subject)
    unscored = [sample.sha256 for sample in samples if sample.sha256 not in scores]
    if unscored:
        pipeline = subject.pipeline(for_batches=True)
        rule = subject.rule

        def score(digest: str) -> tuple[str, Score]:
            try:
                return digest, pipeline.score(read(digest), rule)
            except Refused as error:
                return digest, Score(error=str(error))

        scores.update(workspace.progress(on_all_cores(score, unscored), "Scoring", len(unscored)))
    return scores, len(samples) - len(unscored)


def items_on(
    workspace: Workspace,
    subject: ModelUnderTest,
    data: Dataset,
    spec: PartSpec,
    unit: Unit | None = None,
) -> tuple[Unit, Sequence[Item]]:
    check_thresholds(subject.thresholds, subject.recipe)
    scores, _ = scores_of(workspace, subject, data.content.samples, data.read)
    outcomes = outcomes_of(data.content.samples, scores, subject.rule, spec, frames=subject.frames)
    return next(iter(by_unit(items_of(outcomes), spec, unit).items()))


def _earlier_scores(workspace: Workspace, subject: ModelUnderTest) -> dict[str, Score]:
    if subject.runtime.provider != CPU:  # Its device and driver are not on record.
        return {}
    scoring = subject.scoring
    keys = workspace.roster.keys
    for found, run in workspace.inspections.recent_gate_runs(subject.recipe.name):
        if run.scoring == scoring and not keys[found.signer].in_doubt(found.number):
            with suppress(Refused):  # Here it only saves time; `audit` reports a damaged file.
                outcomes = read_evidence(workspace, run).outcomes
                return {o.sha256: _unchecked(o.score) for o in outcomes if o.score.frame}
    return {}


def _unchecked(score: Score) -> Score:
    """Without the verdict of that run's frame check, which may have had other limits."""
    return msgspec.structs.replace(score, error=None) if score.error else score
