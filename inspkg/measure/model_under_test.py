"""Opens the model to measure (a candidate on disk, or a package), and scores images with it."""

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
from inspkg_gates.errors import NoResult
from inspkg_gates.frames.measure import measure_frame
from inspkg_gates.frames.profile import profiles_of
from inspkg_gates.golden.verdict import items_of, outcomes_of
from inspkg_gates.images.decoding import decode_frame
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
from inspkg_packager.recipe.file import RecipeFile
from inspkg_packager.recipe.schema import PartSpec, Recipe
from inspkg_packager.recipe.site_thresholds import thresholds_at
from inspkg_packager.recipe.thresholds import Thresholds, check_thresholds


@dataclass(frozen=True)
class ModelUnderTest:
    """Has a model with everything that affects its decisions."""

    title: str
    folder: Path
    recipe: Recipe
    runtime: Runtime
    model_files: dict[str, str]
    thresholds: dict[str, float]
    package_format: int = FORMAT
    frames: Profiles = field(default_factory=dict)
    site_thresholds: dict[str, dict[str, float]] = field(default_factory=dict)

    @classmethod
    def of_candidate(cls, workspace: Workspace, staged: Candidate, provider: str | None) -> Self:
        """Describe a staged model, with the registry's current thresholds.

        The default provider is that of the last export. Otherwise a threshold change could move
        a line to another provider.
        """
        name = staged.recipe.name
        if not provider and (last := workspace.packages.last_export(name)):
            provider = last.provider
        return cls(
            title=f"{name} (candidate)",
            folder=staged.folder,
            recipe=staged.recipe,
            runtime=on_provider(RUNTIME, provider),
            model_files=staged.model_files,
            thresholds=workspace.inspections.thresholds(name),
            site_thresholds=workspace.inspections.site_thresholds(name),
        )

    @classmethod
    def of_package(cls, package: Package, folder: Path) -> Self:
        """Describe a package that was unpacked into `folder`."""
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
            site_thresholds=package.site_thresholds,
        )

    @property
    def rule(self) -> Rule:
        """Return the rule that turns a score into a decision."""
        return Rule.of(self.recipe, self.thresholds, self.package_format)

    @property
    def scoring(self) -> str:
        """Return a fingerprint that is equal for two models only if all their scores must be."""
        settings = (self.recipe.pipeline, self.recipe.score_keys, self.recipe.model_crop)
        measured = (self.package_format, self.thresholds if self.rule.judges_places else None)
        machine = environment(self.recipe, self.runtime)
        return fingerprint(
            self.model_files, settings, self.runtime.session_options, measured, machine
        )

    def at_site(self, site: str) -> Self:
        """Return a copy with the thresholds that apply at a site."""
        thresholds = thresholds_at(site, self.thresholds, self.site_thresholds)
        return replace(self, thresholds=thresholds, site_thresholds={})

    def with_provider(self, provider: str | None) -> Self:
        """Return a copy that runs on another provider."""
        return replace(self, runtime=on_provider(self.runtime, provider))

    def with_thresholds(self, thresholds: Thresholds) -> Self:
        """Return a copy with other thresholds and the same limits, as a new package would have."""
        limits = {limit.name: limit.value for limit in self.rule.limits}
        return replace(self, thresholds=limits | dict(thresholds), package_format=FORMAT)

    def with_frame_check(
        self, golden: Sequence[Sample], measures: Mapping[str, FrameMeasures]
    ) -> Self:
        """Return a copy with the frame check that a package would get from these golden images."""
        samples = with_parts(golden, self.recipe.part)
        return replace(self, frames=profiles_of(samples, measures, self.recipe.frames))

    def pipeline(self, *, for_batches: bool = False) -> Pipeline:
        """Load the model, so that it can score images."""
        return Pipeline.load(self.folder, self.recipe, self.runtime, for_batches=for_batches)


def stage_model(workspace: Workspace, recipe_file: RecipeFile, folder: Path) -> Candidate:
    """Copy a recipe's model into `folder`, and check it.

    The slow checks of the graph are skipped if the last export, in today's format and signed by a
    trusted key, had exactly these model files.
    """

    def was_exported(model_files: dict[str, str]) -> bool:
        last = workspace.packages.last_export(recipe_file.recipe.name)
        if last is None or last.format != FORMAT or last.model != fingerprint(model_files):
            return False
        entry = workspace.packages.export_of(last.release)
        return not workspace.roster.keys[entry.signer].in_doubt(entry.number)

    return stage(recipe_file, folder, is_checked=was_exported)


@contextmanager
def open_model(
    workspace: Workspace, reference: str | Path, provider: str | None = None
) -> Iterator[ModelUnderTest]:
    """Open a package. For a name, open the recipe on disk with the registry's thresholds."""
    with disk.scratch() as folder:
        if is_package_reference(reference):
            package = open_package(workspace, reference, folder)
            yield ModelUnderTest.of_package(package, folder).with_provider(provider)
        else:
            staged = stage_model(workspace, recipe_named(workspace, reference), folder)
            candidate = ModelUnderTest.of_candidate(workspace, staged, provider)
            yield _with_golden_frames(workspace, candidate)


def _with_golden_frames(workspace: Workspace, candidate: ModelUnderTest) -> ModelUnderTest:
    """Add the golden set's frame check. This reads only images that no gate run has measured."""
    if (digest := workspace.inspections.golden_id(candidate.recipe.name)) is None:
        return candidate
    golden = read_golden(workspace, digest)
    read = datasets.stored_golden(workspace, golden).read
    spec = candidate.recipe.image
    measures = measures_in(_earlier_scores(workspace, candidate))

    def measure(sample: Sample) -> None:
        with suppress(NoResult, Refused):  # The gate reports such an image as ERROR.
            frame = decode_frame(read(sample.sha256), spec)
            measures[sample.sha256] = measure_frame(frame, spec.bits)

    unmeasured = [sample for sample in golden.samples if sample.sha256 not in measures]
    list(on_all_cores(measure, unmeasured))
    return candidate.with_frame_check(golden.samples, measures)


def measures_in(scores: Mapping[str, Score]) -> dict[str, FrameMeasures]:
    """Return the frame measures in these scores, by the SHA-256 of the image."""
    return {digest: score.frame for digest, score in scores.items() if score.frame}


def scores_of(
    workspace: Workspace,
    model: ModelUnderTest,
    samples: Sequence[Sample],
    read: Callable[[str], bytes],
    *,
    known: Mapping[str, Score] | None = None,
) -> tuple[dict[str, Score], int]:
    """Return each image's score by its SHA-256, and how many were reused from an earlier run.

    `known` are scores with the same `scoring`, which need not be looked up.
    """
    rule = model.rule if model.thresholds else None
    earlier = (known or _earlier_scores(workspace, model)).items()
    scores = {digest: score for digest, score in earlier if not rule or rule.can_reuse(score)}
    unscored = [sample.sha256 for sample in samples if sample.sha256 not in scores]
    if unscored:
        pipeline = model.pipeline(for_batches=True)

        def score(digest: str) -> tuple[str, Score]:
            try:
                return digest, pipeline.score(read(digest), rule)
            except Refused as error:
                return digest, Score(error=str(error))

        scores.update(workspace.progress(on_all_cores(score, unscored), "Scoring", len(unscored)))
    return scores, len(samples) - len(unscored)


def items_on(
    workspace: Workspace,
    model: ModelUnderTest,
    data: Dataset,
    spec: PartSpec,
    unit: Unit | None = None,
) -> tuple[Unit, Sequence[Item]]:
    """Decide every image of a set. Return the main unit, and the items in that unit."""
    check_thresholds(model.thresholds, model.recipe)
    scores, _ = scores_of(workspace, model, data.content.samples, data.read)
    outcomes = outcomes_of(data.content.samples, scores, model.rule, spec, frames=model.frames)
    return next(iter(by_unit(items_of(outcomes), spec, unit).items()))


def _earlier_scores(workspace: Workspace, model: ModelUnderTest) -> dict[str, Score]:
    """Return the scores in the signed evidence of a recent gate run that scored the same way."""
    if model.runtime.provider != CPU:  # The evidence does not name the device or the driver.
        return {}
    scoring = model.scoring
    keys = workspace.roster.keys
    for entry, run in workspace.inspections.recent_gate_runs(model.recipe.name):
        if run.scoring == scoring and not keys[entry.signer].in_doubt(entry.number):
            with suppress(Refused):  # This only saves time. An audit reports a damaged file.
                outcomes = read_evidence(workspace, run).outcomes
                return {o.sha256: _without_frame_error(o.score) for o in outcomes if o.score.frame}
    return {}


def _without_frame_error(score: Score) -> Score:
    """Remove the result of the earlier run's frame check, which may have had other limits."""
    return msgspec.structs.replace(score, error=None) if score.error else score
