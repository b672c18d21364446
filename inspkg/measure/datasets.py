"""Named sets of labeled images, how often each was used, and what they have in common."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Literal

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
_VERBS = {"training": "trained on", "tuning": "tuned on"}


@dataclass(frozen=True)
class Dataset:
    name: str
    role: DatasetRole | Literal["golden"]
    content: SampleSet
    thumbnails: bytes = field(repr=False)
    read: Callable[[str], bytes]  # an image or mask, by its SHA-256
    notes: Sequence[str] = ()

    def shared_with(self, other: "Dataset") -> Overlap:
        return overlap_of(self.content, self.thumbnails, other.content, other.thumbnails)


@dataclass(frozen=True)
class Shared:
    a: str
    b: str
    spoils: bool  # a set for testing overlaps one that the model or a threshold was fitted to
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
    reason = checked_reason(reason)
    workspace.me("change")
    recipe = current_recipe(workspace, name)
    # A name is never reused: replacing a training set would wash out what the model has seen.
    if dataset_name(set_name) in (GOLDEN, *workspace.inspections.datasets(recipe.name)):
        raise Refused(f"{recipe.name} already has a set called {set_name}.", "Choose a new name.")
    data = import_source(workspace, recipe, Path(source), options, role)
    samples = data.content.samples
    good = sum(sample.label == "good" for sample in samples)
    counts = (good, len(samples) - good)
    workspace.record(
        DatasetAdded(recipe.name, set_name, role, keep(workspace, data), *counts, reason)
    )
    return Dataset(set_name, role, data.content, data.thumbnails, data.read, data.notes)


def import_source(
    workspace: Workspace,
    recipe: Recipe,
    source: Path,
    options: TableOptions,
    role: DatasetRole = "evaluation",
    *,
    borrow: bool = False,
) -> Dataset:
    """Read a table or folder. Its images are copied into the registry, unless they are borrowed."""
    paths: dict[str, Path] = {}

    def remember(path: Path, data: bytes) -> str:
        digest = sha256(data) if borrow else workspace.store.put(data)
        paths[digest] = path
        return digest

    def read_in_place(digest: str) -> bytes:
        if sha256(data := read_image_file(paths[digest])) != digest:
            raise Refused(f"{paths[digest]} changed while it was in use.")
        return data

    split = "train" if role == "training" else "test"
    listed = read_source(source, options.words, options.encoding, split=split)
    samples, thumbnails = take_in(listed, recipe, remember, workspace.progress)
    if role != "training":
        check_parts(samples, recipe.part)
    content, read = SampleSet(samples, sha256(thumbnails)), workspace.store.read
    name = source.resolve().name
    return Dataset(name, role, content, thumbnails, read_in_place if borrow else read, listed.notes)


def keep(workspace: Workspace, data: Dataset) -> str:
    workspace.store.put(data.thumbnails)
    return workspace.store.put(encode(SampleSet(data.content.samples, data.content.thumbnails)))


def open_dataset(
    workspace: Workspace,
    recipe: Recipe,
    reference: str | Path | None,
    options: TableOptions = PLAIN,
) -> Dataset:
    """The golden set, a registered set by its name, or a table or folder."""
    if reference in (None, GOLDEN):
        return stored_golden(workspace, required_golden(workspace, recipe.name)[1])
    added = workspace.inspections.datasets(recipe.name)
    if event := added.get(str(reference)):
        return _stored(workspace, event.name, event.role, event.samples)
    if not Path(str(reference)).exists():
        raise BadInput(
            f"{reference} is neither a set of {recipe.name} nor a table or folder.",
            suggestion(str(reference), [GOLDEN, *added]),
        )
    return import_source(workspace, recipe, Path(str(reference)), options, borrow=True)


def stored_golden(workspace: Workspace, golden: SampleSet) -> Dataset:
    store = workspace.store
    return Dataset(GOLDEN, "golden", golden, store.read(golden.thumbnails), store.read)


def all_datasets(workspace: Workspace, inspection: str) -> list[Dataset]:
    digest = workspace.inspections.golden_id(inspection)
    golden = [stored_golden(workspace, read_golden(workspace, digest))] if digest else []
    added = workspace.inspections.datasets(inspection).values()
    return golden + [_stored(workspace, e.name, e.role, e.samples) for e in added]


def check_independence(workspace: Workspace, name: str | Path) -> list[Shared]:
    inspection, for_testing = inspection_named(workspace, name), ("golden", "evaluation")
    sets = sorted(
        all_datasets(workspace, inspection), key=lambda data: data.role not in for_testing
    )
    declared = {data.content.identity for data in sets if data.role not in for_testing}
    for data in _fitted(workspace, inspection):
        if data.content.identity not in declared:
            sets.append(replace(data, name=f"{data.name} as it was tuned on"))
    return [
        Shared(a.name, b.name, a.role in for_testing and b.role not in for_testing, overlap)
        for a, b in combinations(sets, 2)
        if (overlap := a.shared_with(b))
    ]


def caveats(workspace: Workspace, inspection: str, data: Dataset) -> tuple[str, ...]:
    """Why figures from `data` may flatter: what it shares with sets that were learned from."""
    found = []
    for other in _fitted(workspace, inspection):
        verb = _VERBS[other.role]
        if other.content.identity == data.content.identity:
            found.append(f"These images were {verb}, so the figures flatter.")
        elif overlap := data.shared_with(other):
            found.append(f"This set shares {overlap} with {other.name}, which was {verb}.")
    return tuple(dict.fromkeys(found))


def uses_of(workspace: Workspace, inspection: str, data: Dataset) -> int:
    """Gate runs, evaluations, tunings and comparisons that had any of its images."""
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
    digest = keep(workspace, data)
    workspace.record(DatasetUsed(inspection, purpose, data.name, digest))
    return digest


def _fitted(workspace: Workspace, inspection: str) -> list[Dataset]:
    """The sets that a model or a threshold was fitted to."""
    uses = workspace.inspections.dataset_uses(inspection)
    tuned: dict[str, tuple[str, DatasetRole]] = {
        u.samples: (u.name, "tuning") for u in uses if u.purpose == "tune"
    }
    added = (
        event
        for event in workspace.inspections.datasets(inspection).values()
        if event.role != "evaluation"
    )
    sets = tuned | {event.samples: (event.name, event.role) for event in added}
    return [_stored(workspace, name, role, digest) for digest, (name, role) in sets.items()]


def _content(workspace: Workspace, digest: str) -> SampleSet:
    return decode_intact(workspace.store.read(digest), SampleSet, "A stored set")


def _stored(workspace: Workspace, name: str, role: DatasetRole, digest: str) -> Dataset:
    content, read = _content(workspace, digest), workspace.store.read
    return Dataset(name, role, content, read(content.thumbnails), read)
