"""Chooses the images from which an int8 copy learns its ranges. It never takes a golden image."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import ceil

from inspkg.measure.datasets import Dataset, all_datasets
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.parts import with_parts
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.engine.pipeline import Pipeline
from inspkg_gates.errors import NoResult
from inspkg_gates.images.pixels import Array
from inspkg_packager.base.text import counted, listing
from inspkg_packager.recipe.schema import PartSpec

_MOST_IMAGES = 100


@dataclass(frozen=True)
class Calibration:
    """The inputs that the model gets for some training images."""

    workspace: Workspace
    pipeline: Pipeline
    sets: list[str]
    images: list[str]  # by SHA-256

    def __str__(self) -> str:
        sets = "the set" if len(self.sets) == 1 else "the sets"
        return f"{counted(len(self.images), 'image')} from {sets} {listing(self.sets)}"

    def __iter__(self) -> Iterator[dict[str, Array]]:
        for digest in self.images:
            with suppress(NoResult):  # The line would not give this image to the model either.
                yield from self.pipeline.inputs_for(self.workspace.store.read(digest))


def calibration_for(
    workspace: Workspace, pipeline: Pipeline, golden: Dataset
) -> Calibration | None:
    """Take images evenly from the training sets, except those that the golden set also shows."""
    spec = pipeline.recipe.part
    golden_parts = {_part_of(sample, spec) for sample in golden.content.samples} - {None}
    sets = []
    images: dict[str, None] = {}
    for data in all_datasets(workspace, pipeline.recipe.name):
        if data.role == "training":
            overlap = golden.shared_with(data)
            shared = {theirs for _, theirs in (*overlap.images, *overlap.near_duplicates)}
            own = [
                sample.sha256
                for sample in data.content.samples
                if sample.image not in shared and _part_of(sample, spec) not in golden_parts
            ]
            if own:
                sets.append(data.name)
                images |= dict.fromkeys(own)
    if not images:
        return None
    step = ceil(len(images) / _MOST_IMAGES)
    return Calibration(workspace, pipeline, sets, list(images)[::step])


def _part_of(sample: Sample, spec: PartSpec) -> str | None:
    with suppress(NoResult):  # The name of a training image need not match the recipe's pattern.
        return with_parts([sample], spec)[0].part
    return sample.part
