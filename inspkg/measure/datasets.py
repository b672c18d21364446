"""Stores and opens sets of labeled images."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from inspkg.measure.errors import DatasetNameTaken
from inspkg.workspace.packages import current_recipe
from inspkg.workspace.stored import read_golden, required_golden
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.overlap import Overlap, overlap_of
from inspkg_gates.datasets.samples import SampleSet
from inspkg_gates.images.files import read_image_file
from inspkg_gates.sources.intake import check_parts, take_in
from inspkg_gates.sources.reader import read_source
from inspkg_gates.sources.tool_boxes import add_tool_boxes
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions
from inspkg_packager.base.documents import decode_intact, encode, sha256
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.names import checked_reason, dataset_name
from inspkg_packager.base.text import suggestion
from inspkg_packager.recipe.schema import Recipe
from inspkg_registry.ledger.entries import DatasetAdded, DatasetRole

log = logging.getLogger(__name__)

GOLDEN = "golden"


@dataclass(frozen=True)
class Dataset:
    """Gives access to a set of labeled images."""

    name: str
    role: DatasetRole | Literal["golden"]
    content: SampleSet
    thumbnails: bytes = field(repr=False)
    read: Callable[[str], bytes]  # returns an image or mask by its SHA-256
    notes: Sequence[str] = ()  # how its source was read
    warnings: Sequence[str] = ()  # those notes that say what was left out, or may mislead

    def shared_with(self, other: "Dataset") -> Overlap:
        """Return the images, parts and lots that are in both sets."""
        return overlap_of(self.content, self.thumbnails, other.content, other.thumbnails)


def add_dataset(
    workspace: Workspace,
    name: str | Path,
    set_name: str,
    source: str | Path,
    *,
    role: DatasetRole,
    reason: str,
    options: TableOptions = PLAIN,
) -> Dataset:
    """Store the images of a table or folder in the registry, under a new name."""
    reason = checked_reason(reason)
    workspace.require_right("change")
    recipe = current_recipe(workspace, name)
    # A name is never used twice. Replacing a training set would hide what the model has seen.
    if dataset_name(set_name) in (GOLDEN, *workspace.inspections.datasets(recipe.name)):
        raise DatasetNameTaken(recipe.name, set_name)
    data = import_source(workspace, recipe, Path(source), options, role)
    labels = Counter(sample.label for sample in data.content.samples)
    workspace.record(
        DatasetAdded(
            inspection=recipe.name,
            name=set_name,
            role=role,
            samples=store_dataset(workspace, data),
            good=labels["good"],
            defective=labels["defective"],
            reason=reason,
        )
    )
    return replace(data, name=set_name)


def import_source(
    workspace: Workspace,
    recipe: Recipe,
    source: Path,
    options: TableOptions,
    role: DatasetRole = "evaluation",
    *,
    in_place: bool = False,
    boxes: Path | None = None,
) -> Dataset:
    """Read a table or folder. Its images are copied into the registry, unless `in_place` is set."""
    paths: dict[str, Path] = {}
    drawn: dict[str, bytes] = {}

    def remember(path: Path | None, data: bytes) -> str:
        digest = sha256(data) if in_place else workspace.store.put(data)
        if path:
            paths[digest] = path
        else:
            drawn[digest] = data
        return digest

    def read_in_place(digest: str) -> bytes:
        if digest in drawn:
            return drawn[digest]
        data = read_image_file(paths[digest])
        if sha256(data) != digest:
            raise Refused(f"{paths[digest]} changed while it was in use.")
        return data

    listed = read_source(source, options.words, options.encoding, use=role)
    if boxes:
        add_tool_boxes(listed, boxes, recipe, options.encoding)
    samples, thumbnails = take_in(listed, recipe, remember, workspace.progress)
    content = SampleSet(samples, sha256(thumbnails))
    if role != "training":
        check_parts(samples, recipe.part)
        content.check_labels(workspace.inspections.thresholds(recipe.name))
    return Dataset(
        name=source.resolve().name,
        role=role,
        content=content,
        thumbnails=thumbnails,
        read=read_in_place if in_place else workspace.store.read,
        notes=[*listed.warnings, *listed.notes],
        warnings=listed.warnings,
    )


def store_dataset(workspace: Workspace, data: Dataset) -> str:
    """Store the list of a set's images with their thumbnails, and return the list's SHA-256."""
    workspace.store.put(data.thumbnails)
    return workspace.store.put(encode(SampleSet(data.content.samples, data.content.thumbnails)))


def open_dataset(
    workspace: Workspace,
    recipe: Recipe,
    reference: str | Path | None,
    options: TableOptions = PLAIN,
    role: DatasetRole = "evaluation",
) -> Dataset:
    """Open the golden set, a stored set by its name, or a table or folder.

    If a table or folder has several splits, `role` chooses one.
    """
    if reference in (None, GOLDEN):
        return stored_golden(workspace, required_golden(workspace, recipe.name)[1])
    added = workspace.inspections.datasets(recipe.name)
    if event := added.get(str(reference)):
        return stored_dataset(workspace, event.name, event.role, event.samples)
    if not Path(str(reference)).exists():
        raise BadInput(
            f"{reference} is not a set of {recipe.name}, and no table or folder has this name.",
            suggestion(str(reference), [GOLDEN, *added]),
        )
    data = import_source(workspace, recipe, Path(str(reference)), options, role, in_place=True)
    for warning in data.warnings:
        log.warning("%s", warning)
    return data


def stored_golden(workspace: Workspace, golden: SampleSet) -> Dataset:
    """Return a golden set as a Dataset."""
    return _from_store(workspace, GOLDEN, "golden", golden)


def all_datasets(workspace: Workspace, inspection: str) -> list[Dataset]:
    """List the golden set, if there is one, and then the named sets."""
    sets = []
    if golden_id := workspace.inspections.golden_id(inspection):
        sets.append(stored_golden(workspace, read_golden(workspace, golden_id)))
    for added in workspace.inspections.datasets(inspection).values():
        sets.append(stored_dataset(workspace, added.name, added.role, added.samples))
    return sets


def stored_samples(workspace: Workspace, digest: str) -> SampleSet:
    """Read the list of a stored set's images, by the SHA-256 of that list."""
    return decode_intact(workspace.store.read(digest), SampleSet, "A stored set")


def stored_dataset(workspace: Workspace, name: str, role: DatasetRole, digest: str) -> Dataset:
    """Open a stored set, by the SHA-256 of its list of images."""
    return _from_store(workspace, name, role, stored_samples(workspace, digest))


def _from_store(
    workspace: Workspace, name: str, role: DatasetRole | Literal["golden"], content: SampleSet
) -> Dataset:
    read = workspace.store.read
    return Dataset(
        name=name, role=role, content=content, thumbnails=read(content.thumbnails), read=read
    )
