"""Stores and opens sets of labeled images, counts their uses, and finds what they share."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Literal

from inspkg.measure.errors import DatasetNameTaken
from inspkg.workspace.packages import current_recipe
from inspkg.workspace.recipes import inspection_named
from inspkg.workspace.stored import read_golden, required_golden
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.intake import check_parts, take_in
from inspkg_gates.datasets.overlap import Overlap, overlap_of
from inspkg_gates.datasets.samples import SampleSet
from inspkg_gates.datasets.sources import read_source
from inspkg_gates.images.decoding import read_image_file
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions
from inspkg_packager.base.documents import decode_intact, encode, sha256
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.names import checked_reason, dataset_name
from inspkg_packager.base.text import suggestion
from inspkg_packager.recipe.schema import Recipe
from inspkg_registry.ledger.entries import DatasetAdded, DatasetRole, DatasetUsed

GOLDEN = "golden"
_TEST_ROLES = ("golden", "evaluation")
_USED_FOR = {"training": "trained on", "tuning": "tuned on"}


@dataclass(frozen=True)
class Dataset:
    """Gives access to a set of labeled images."""

    name: str
    role: DatasetRole | Literal["golden"]
    content: SampleSet
    thumbnails: bytes = field(repr=False)
    read: Callable[[str], bytes]  # returns an image or mask by its SHA-256
    notes: Sequence[str] = ()

    def shared_with(self, other: "Dataset") -> Overlap:
        """Return the images, parts and lots that are in both sets."""
        return overlap_of(self.content, self.thumbnails, other.content, other.thumbnails)


@dataclass(frozen=True)
class Shared:
    """Says what two sets have in common."""

    a: str
    b: str
    spoils: bool  # whether a set for testing overlaps a set that was used for training or tuning
    overlap: Overlap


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
) -> Dataset:
    """Read a table or folder. Its images are copied into the registry, unless `in_place` is set."""
    paths: dict[str, Path] = {}

    def remember(path: Path, data: bytes) -> str:
        digest = sha256(data) if in_place else workspace.store.put(data)
        paths[digest] = path
        return digest

    def read_in_place(digest: str) -> bytes:
        data = read_image_file(paths[digest])
        if sha256(data) != digest:
            raise Refused(f"{paths[digest]} changed while it was in use.")
        return data

    split = "train" if role == "training" else "test"
    listed = read_source(source, options.words, options.encoding, split=split)
    samples, thumbnails = take_in(listed, recipe, remember, workspace.progress)
    if role != "training":
        check_parts(samples, recipe.part)
    return Dataset(
        name=source.resolve().name,
        role=role,
        content=SampleSet(samples, sha256(thumbnails)),
        thumbnails=thumbnails,
        read=read_in_place if in_place else workspace.store.read,
        notes=listed.notes,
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
) -> Dataset:
    """Open the golden set, a stored set by its name, or a table or folder."""
    if reference in (None, GOLDEN):
        return stored_golden(workspace, required_golden(workspace, recipe.name)[1])
    added = workspace.inspections.datasets(recipe.name)
    if event := added.get(str(reference)):
        return _stored(workspace, event.name, event.role, event.samples)
    if not Path(str(reference)).exists():
        raise BadInput(
            f"{reference} is not a set of {recipe.name}, and no table or folder has this name.",
            suggestion(str(reference), [GOLDEN, *added]),
        )
    return import_source(workspace, recipe, Path(str(reference)), options, in_place=True)


def stored_golden(workspace: Workspace, golden: SampleSet) -> Dataset:
    """Return a golden set as a Dataset."""
    return _from_store(workspace, GOLDEN, "golden", golden)


def all_datasets(workspace: Workspace, inspection: str) -> list[Dataset]:
    """List the golden set, if there is one, and then the named sets."""
    sets = []
    if golden_id := workspace.inspections.golden_id(inspection):
        sets.append(stored_golden(workspace, read_golden(workspace, golden_id)))
    for added in workspace.inspections.datasets(inspection).values():
        sets.append(_stored(workspace, added.name, added.role, added.samples))
    return sets


def check_independence(workspace: Workspace, name: str | Path) -> list[Shared]:
    """List each pair of an inspection's sets that have something in common."""
    inspection = inspection_named(workspace, name)
    stored = all_datasets(workspace, inspection)
    for_testing = [data for data in stored if data.role in _TEST_ROLES]
    for_learning = [data for data in stored if data.role not in _TEST_ROLES]
    declared = {data.content.identity for data in for_learning}
    for data in _trained_or_tuned_on(workspace, inspection):
        if data.content.identity not in declared:
            for_learning.append(replace(data, name=f"{data.name} as it was tuned on"))
    shared = []
    for first, second in combinations(for_testing + for_learning, 2):
        if overlap := first.shared_with(second):
            spoils = first.role in _TEST_ROLES and second.role not in _TEST_ROLES
            shared.append(Shared(a=first.name, b=second.name, spoils=spoils, overlap=overlap))
    return shared


def caveats(workspace: Workspace, inspection: str, data: Dataset) -> tuple[str, ...]:
    """Say what a set shares with training or tuning sets, since this makes figures look better."""
    found = []
    for other in _trained_or_tuned_on(workspace, inspection):
        used_for = _USED_FOR[other.role]
        if other.content.identity == data.content.identity:
            found.append(f"These images were {used_for}, so the figures look better than they are.")
        elif overlap := data.shared_with(other):
            found.append(f"This set shares {overlap} with {other.name}, which was {used_for}.")
    return tuple(dict.fromkeys(found))


def uses_of(workspace: Workspace, inspection: str, data: Dataset) -> int:
    """Count the gate runs, evaluations, tunings and comparisons that used any image of a set."""
    images = {sample.sha256 for sample in data.content.samples}
    runs = workspace.inspections.gate_runs(inspection)
    uses = workspace.inspections.dataset_uses(inspection)
    counts = Counter([run.samples for run in runs] + [use.samples for use in uses])
    return sum(
        count
        for digest, count in counts.items()
        if not images.isdisjoint(sample.sha256 for sample in _content(workspace, digest).samples)
    )


def record_use(
    workspace: Workspace,
    inspection: str,
    data: Dataset,
    purpose: Literal["evaluate", "compare", "tune"],
) -> str:
    """Record in the ledger that a set was used, and return the SHA-256 of the stored set."""
    digest = store_dataset(workspace, data)
    workspace.record(
        DatasetUsed(inspection=inspection, purpose=purpose, name=data.name, samples=digest)
    )
    return digest


def _trained_or_tuned_on(workspace: Workspace, inspection: str) -> list[Dataset]:
    """List the sets with a training or tuning role, and every other set that was tuned on."""
    sets: dict[str, tuple[str, DatasetRole]] = {}
    for use in workspace.inspections.dataset_uses(inspection):
        if use.purpose == "tune":
            sets[use.samples] = (use.name, "tuning")
    for added in workspace.inspections.datasets(inspection).values():
        if added.role != "evaluation":
            sets[added.samples] = (added.name, added.role)
    return [_stored(workspace, name, role, digest) for digest, (name, role) in sets.items()]


def _content(workspace: Workspace, digest: str) -> SampleSet:
    return decode_intact(workspace.store.read(digest), SampleSet, "A stored set")


def _stored(workspace: Workspace, name: str, role: DatasetRole, digest: str) -> Dataset:
    return _from_store(workspace, name, role, _content(workspace, digest))


def _from_store(
    workspace: Workspace, name: str, role: DatasetRole | Literal["golden"], content: SampleSet
) -> Dataset:
    read = workspace.store.read
    return Dataset(
        name=name, role=role, content=content, thumbnails=read(content.thumbnails), read=read
    )
