"""What is being judged, a candidate on disk or a package, and its scores on a set."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from inspkg.workflows import lookup
from inspkg.workflows.datasets import Dataset
from inspkg.workspace import Workspace
from inspkg_gates.gate import items_of, outcomes_of
from inspkg_gates.metrics.items import Item, by_unit
from inspkg_gates.pipeline import Pipeline, on_all_cores
from inspkg_gates.providers import CPU
from inspkg_gates.runtime import RUNTIME, environment, on_provider
from inspkg_gates.samples import Sample
from inspkg_gates.staging import Candidate, stage
from inspkg_packager import disk
from inspkg_packager.documents import fingerprint
from inspkg_packager.errors import Refused
from inspkg_packager.evidence import Score
from inspkg_packager.figures import Unit
from inspkg_packager.manifest import FORMAT, Runtime
from inspkg_packager.package import Package
from inspkg_packager.recipe import PartSpec, Recipe
from inspkg_packager.rule import Rule
from inspkg_packager.thresholds import Thresholds, check_thresholds


@dataclass(frozen=True)
class Subject:
    title: str
    folder: Path
    recipe: Recipe
    runtime: Runtime
    model_files: dict[str, str]
    thresholds: dict[str, float]
    package_format: int = FORMAT

    @classmethod
    def of_candidate(cls, workspace: Workspace, staged: Candidate, provider: str | None) -> Self:
        """It keeps the last export's provider, or a threshold change could move a line off it."""
        name = staged.recipe.name
        if not provider and (last := lookup.last_export(workspace, name)):
            provider = last.provider
        parts = (staged.folder, staged.recipe, on_provider(RUNTIME, provider), staged.model_files)
        return cls(f"{name} (candidate)", *parts, lookup.thresholds_of(workspace, name))

    @classmethod
    def of_package(cls, package: Package, folder: Path) -> Self:
        parts = (package.manifest.recipe, package.manifest.runtime, package.model_files)
        return cls(
            str(package.release), folder, *parts, package.thresholds, package.manifest.format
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

    def pipeline(self, *, for_batches: bool = False) -> Pipeline:
        return Pipeline.load(self.folder, self.recipe, self.runtime, for_batches=for_batches)


@contextmanager
def open_subject(
    workspace: Workspace, reference: str | Path, provider: str | None = None
) -> Iterator[Subject]:
    """A package, or for NAME the recipe on disk with the registry's thresholds."""
    with disk.scratch() as folder:
        if lookup.is_package_reference(reference):
            yield Subject.of_package(lookup.open_package(workspace, reference, folder), folder).on(
                provider
            )
        else:
            staged = stage(lookup.recipe_named(workspace, reference), folder)
            yield Subject.of_candidate(workspace, staged, provider)


def scores_of(
    workspace: Workspace, subject: Subject, samples: Sequence[Sample], read: Callable[[str], bytes]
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
    workspace: Workspace, subject: Subject, data: Dataset, spec: PartSpec, unit: Unit | None = None
) -> tuple[Unit, Sequence[Item]]:
    check_thresholds(subject.thresholds, subject.recipe)
    scores, _ = scores_of(workspace, subject, data.content.samples, data.read)
    outcomes = outcomes_of(data.content.samples, scores, subject.rule, spec)
    return next(iter(by_unit(items_of(outcomes), spec, unit).items()))


def _earlier_scores(workspace: Workspace, subject: Subject) -> dict[str, Score]:
    if subject.runtime.provider != CPU:  # Its device and driver are not on record.
        return {}
    scoring = subject.scoring
    keys = workspace.ledger.roster().keys
    for found, run in lookup.gate_runs(workspace, subject.recipe.name):
        if run.scoring == scoring and not keys[found.signer].in_doubt(found.number):
            with suppress(Refused):  # Here it only saves time; `audit` reports a damaged file.
                outcomes = lookup.read_evidence(workspace, run).outcomes
                return {o.sha256: o.score for o in outcomes if o.score.error is None}
    return {}
