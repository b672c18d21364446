"""Says whether a set is a fair test: what it shares with other sets, and how often it was used."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import combinations
from pathlib import Path
from typing import Literal

from inspkg.measure.datasets import (
    Dataset,
    all_datasets,
    store_dataset,
    stored_dataset,
    stored_samples,
)
from inspkg.workspace.recipes import inspection_named
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.overlap import Overlap
from inspkg_packager.base import disk
from inspkg_packager.base.documents import decode, encode, fingerprint
from inspkg_packager.base.errors import Refused
from inspkg_registry.ledger.entries import DatasetRole, DatasetUsed

_MAY_BE_WORSE = "The results on the line may be worse."
_TEST_ROLES = ("golden", "evaluation")
_USED_FOR = {"training": "train the model", "tuning": "search for a threshold"}


@dataclass(frozen=True)
class Shared:
    """Says what two sets have in common."""

    a: str
    b: str
    spoils: bool  # whether a set for testing overlaps a set that was used for training or tuning
    overlap: Overlap


def check_independence(workspace: Workspace, name: str | Path) -> list[Shared]:
    """List each pair of an inspection's sets that have something in common."""
    inspection = inspection_named(workspace, name)
    stored = all_datasets(workspace, inspection)
    for_testing = [data for data in stored if data.role in _TEST_ROLES]
    for_learning = [data for data in stored if data.role not in _TEST_ROLES]
    declared = {data.content.identity for data in for_learning}
    for data in _trained_or_tuned_on(workspace, inspection):
        if data.content.identity not in declared:
            for_learning.append(replace(data, name=f"{data.name} at the time of tuning"))
    shared = []
    for first, second in combinations(for_testing + for_learning, 2):
        if overlap := first.shared_with(second):
            spoils = first.role in _TEST_ROLES and second.role not in _TEST_ROLES
            shared.append(Shared(a=first.name, b=second.name, spoils=spoils, overlap=overlap))
    return shared


def caveats(workspace: Workspace, inspection: str, data: Dataset) -> tuple[str, ...]:
    """Say what a set shares with training or tuning sets, since this makes figures look better.

    Comparing large sets takes long, so the answer is kept beside the person's key.
    """
    others = _training_and_tuning_sets(workspace, inspection)
    if not others:
        return ()
    compared = [(s.sha256, s.part, s.groups) for s in data.content.samples]
    key = fingerprint(version("inspkg"), compared, data.content.thumbnails, others)
    path = workspace.home.folder / "overlaps" / f"{key}.json"
    with suppress(OSError, Refused):
        return decode(path.read_bytes(), tuple[str, ...], str(path))
    found = tuple(dict.fromkeys(_caveats(data, _trained_or_tuned_on(workspace, inspection))))
    with suppress(OSError):  # It only saves time.
        disk.write(path, encode(found))
    return found


def _caveats(data: Dataset, others: Sequence[Dataset]) -> Iterator[str]:
    for other in others:
        used_for = _USED_FOR[other.role]
        if other.content.identity == data.content.identity:
            yield f"These same images were used to {used_for}. {_MAY_BE_WORSE}"
        elif overlap := data.shared_with(other):
            yield (
                f"A part of this set was used to {used_for}: {overlap}, in the set {other.name}. "
                f"{_MAY_BE_WORSE}"
            )


def uses_of(workspace: Workspace, inspection: str, data: Dataset) -> int:
    """Count the gate runs, evaluations, tunings and comparisons that used any image of a set."""
    images = {sample.sha256 for sample in data.content.samples}
    runs = workspace.inspections.gate_runs(inspection)
    uses = workspace.inspections.dataset_uses(inspection)
    counts = Counter([run.samples for run in runs] + [use.samples for use in uses])
    return sum(
        count
        for digest, count in counts.items()
        if not images.isdisjoint(
            sample.sha256 for sample in stored_samples(workspace, digest).samples
        )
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
    sets = _training_and_tuning_sets(workspace, inspection)
    return [stored_dataset(workspace, name, role, digest) for digest, (name, role) in sets.items()]


def _training_and_tuning_sets(
    workspace: Workspace, inspection: str
) -> dict[str, tuple[str, DatasetRole]]:
    """Return, by its SHA-256, the name and role of each set that was used to train or to tune."""
    sets: dict[str, tuple[str, DatasetRole]] = {}
    for use in workspace.inspections.dataset_uses(inspection):
        if use.purpose == "tune":
            sets[use.samples] = (use.name, "tuning")
    for added in workspace.inspections.datasets(inspection).values():
        if added.role != "evaluation":
            sets[added.samples] = (added.name, added.role)
    return sets
