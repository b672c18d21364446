"""Adds the images that people have judged to a set."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from inspkg.measure import datasets
from inspkg.measure.datasets import GOLDEN, Dataset
from inspkg.workspace.packages import current_recipe
from inspkg.workspace.stored import required_golden
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.intake import check_parts, take_in
from inspkg_gates.datasets.overlap import thumbnails_in
from inspkg_gates.datasets.samples import Sample, SampleSet
from inspkg_gates.datasets.verdicts import read_verdicts
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions
from inspkg_packager.base.documents import encode
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.names import checked_reason, dataset_name
from inspkg_packager.base.text import listing
from inspkg_packager.package.evidence import FROM_THE_LINE
from inspkg_packager.recipe.thresholds import Decision
from inspkg_registry.ledger.entries import DatasetAdded, DatasetRole, Feedback, GoldenExtended


@dataclass(frozen=True)
class Added:
    set: str
    role: str
    good: int
    defective: int
    known: int  # were in the set already
    notes: list[str]


def add_feedback(
    workspace: Workspace,
    name: str | Path,
    sheet: str | Path,
    *,
    to: str,
    reason: str,
    role: DatasetRole | None = None,
    options: TableOptions = PLAIN,
) -> Added:
    """`to` is "golden", or a named set. One that is new needs a `role`."""
    reason, store = checked_reason(reason), workspace.store
    workspace.me("change")
    recipe, verdicts = current_recipe(workspace, name), read_verdicts(Path(sheet), options)
    role = _role_of(workspace, recipe.name, dataset_name(to), role)
    taken, small = take_in(
        verdicts.source, recipe, lambda _, data: store.put(data), workspace.progress
    )
    thumbnails = dict(zip((sample.sha256 for sample in taken), thumbnails_in(small), strict=True))
    with workspace.writing():
        sets = {data.name: data for data in datasets.all_datasets(workspace, recipe.name)}
        old = sets[to].content.samples if to in sets else ()
        new = _named_apart(_not_yet_in(taken, old, to), old)
        reopened = (
            []
            if role
            else [s for s in taken if s.caught and s.sha256 in {o.sha256 for o in old if o.escape}]
        )
        old = tuple(_as_judged(sample, reopened) for sample in old)
        if role != "training":
            check_parts([*old, *new], recipe.part)
        notes = [*verdicts.source.notes, *_kept_apart(taken, role, sets.values())]
        small = (sets[to].thumbnails if to in sets else b"") + b"".join(
            thumbnails[s.sha256] for s in new
        )
        content, labels = (
            SampleSet((*old, *new), store.put(small)),
            Counter(s.label for s in (*new, *reopened)),
        )
        feedback = Feedback(Path(sheet).name, labels["good"], labels["defective"], verdicts.judges)
        if new and role:
            total = Counter(sample.label for sample in content.samples)
            counts = (store.put(encode(content)), total["good"], total["defective"])
            workspace.record(DatasetAdded(recipe.name, to, role, *counts, reason, feedback))
        elif new or reopened:
            golden = required_golden(workspace, recipe.name)[1]
            golden = replace(golden, samples=content.samples, thumbnails=content.thumbnails)
            workspace.record(
                GoldenExtended(recipe.name, store.put(encode(golden)), feedback, reason)
            )
    counts_added = (labels["good"], labels["defective"], len(taken) - labels.total())
    return Added(to, role or GOLDEN, *counts_added, notes)


def _role_of(
    workspace: Workspace, inspection: str, to: str, given: DatasetRole | None
) -> DatasetRole | None:
    """None for the golden set."""
    roles = {data.name: data.role for data in datasets.all_datasets(workspace, inspection)}
    if to == GOLDEN:
        required_golden(workspace, inspection)
    if to not in roles and given is None:
        raise BadInput(f"{inspection} has no set {to}.", "To begin one, give its --role.")
    if given and roles.get(to, given) != given:
        raise BadInput(f"The set {to} is for {roles[to]}, not {given}.", "Leave out --role.")
    role = roles.get(to, given)
    return None if role == "golden" else role


def _not_yet_in(taken: Sequence[Sample], old: Sequence[Sample], name: str) -> list[Sample]:
    known = {sample.sha256: sample for sample in old}
    if differing := [s.image for s in taken if known.get(s.sha256, s).label != s.label]:
        raise Refused(
            f"The set {name} has these with the other label: {listing(differing)}.",
            "Settle which is right. Feedback never relabels an image.",
        )
    new = [sample for sample in taken if sample.sha256 not in known]
    if split := {s.part for s in new if s.part} & {s.part for s in taken if s.sha256 in known}:
        raise Refused(
            f"The set {name} has some views of {listing(sorted(split))}, and not others.",
            "A part goes in whole. Take it out of the sheet.",
        )
    return new


def _as_judged(sample: Sample, reopened: Sequence[Sample]) -> Sample:
    """An escape that was once accepted has come back as a complaint, so it counts again."""
    if all(sample.sha256 != other.sha256 for other in reopened):
        return sample
    return replace(sample, decision=Decision.NG, groups=sample.groups | dict([FROM_THE_LINE]))


def _named_apart(new: Sequence[Sample], old: Sequence[Sample]) -> list[Sample]:
    """Lines reuse names, and a set must not take two parts or images for one."""
    names, named = Counter(sample.image for sample in (*old, *new)), []
    in_use = {sample.part for sample in old}
    suffixes = {sample.part: sample.sha256[:6] for sample in new}
    for sample in new:
        if names[sample.image] > 1:
            sample = replace(sample, image=f"{sample.sha256[:8]}/{sample.image}")
        if sample.part and sample.part in in_use:
            sample = replace(
                sample, part=f"{sample.part} {suffixes[sample.part]}", by_pattern=False
            )
        named.append(sample)
    return named


def _kept_apart(
    taken: Sequence[Sample], role: str | None, sets: Collection[Dataset]
) -> Iterator[str]:
    """What a model has learned from cannot test it. A part's name may be reused, so that warns."""
    fitted, images = ("training", "tuning"), {sample.sha256: sample.image for sample in taken}
    for other in (data for data in sets if (data.role in fitted) != (role in fitted)):
        if shared := [images[s.sha256] for s in other.content.samples if s.sha256 in images]:
            raise Refused(
                f"These are in {other.name}, a set for {other.role}: {listing(shared)}.",
                "A part is either learned from or tested on. Take its verdict out of the sheet.",
            )
        if parts := {s.part for s in taken if s.part} & {s.part for s in other.content.samples}:
            named = listing(sorted(parts))
            yield f"{other.name} has parts called {named} too. If the same, figures flatter."
