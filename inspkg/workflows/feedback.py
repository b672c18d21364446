"""Lists the line's doubtful images for people to judge, and adds their verdicts to a set."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from inspkg.reports.sheets import Cell, Sheet
from inspkg.workflows import datasets, lookup
from inspkg.workflows.datasets import GOLDEN, Dataset
from inspkg.workflows.line_results import LineResults, Logs
from inspkg.workspace import Workspace
from inspkg_gates.intake import check_parts, take_in
from inspkg_gates.line.logs import Entry
from inspkg_gates.line.verdicts import SHOWN, TO_FILL_IN, read_verdicts
from inspkg_gates.overlap import thumbnails_in
from inspkg_gates.samples import Sample, SampleSet
from inspkg_gates.words import PLAIN, TableOptions
from inspkg_packager import limits
from inspkg_packager.documents import encode
from inspkg_packager.errors import BadInput, Refused, counted, listing
from inspkg_packager.names import checked_reason, dataset_name
from inspkg_packager.thresholds import Decision
from inspkg_registry.entries import DatasetAdded, DatasetRole, Feedback, GoldenExtended


@dataclass(frozen=True)
class Added:
    set: str
    role: str
    good: int
    defective: int
    known: int  # were in the set already
    notes: list[str]


def feedback_sheet(
    workspace: Workspace,
    name: str | Path,
    logs: Logs,
    *,
    since: date | None = None,
    until: date | None = None,
    parts: Collection[str] = (),
) -> tuple[Sheet, list[str]]:
    """Every view of each part that was NG or REVIEW, or else of the named `parts`. And notes."""
    results, first, last = LineResults(workspace, name), since or date.min, until or date.max

    def is_wanted(entry: Entry) -> bool:
        if entry.time and not first <= entry.time.date() <= last:
            return False
        if parts:
            return not {entry.part, entry.image.replace("\\", "/").rpartition("/")[2]}.isdisjoint(
                parts
            )
        return entry.decision in (Decision.NG, Decision.REVIEW)

    wanted = {entry.item for entry in results.entries(logs, "decision") if is_wanted(entry)}
    if len(wanted) > limits.SHEET_ITEMS:
        raise BadInput(
            f"That is {len(wanted):,} items to judge; the limit is {limits.SHEET_ITEMS:,}.",
            "Narrow it with --since, --until or --site.",
        )
    notes = results.notes
    entries = [entry for entry in results.entries(logs, "decision") if entry.item in wanted]
    seen = {n for e in entries for n in (e.part, e.image.replace("\\", "/").rpartition("/")[2])}
    if absent := sorted(set(parts) - seen):
        raise BadInput(f"The logs have no part or image {listing(absent)}.")
    if unsaved := sum(not entry.image and entry.decision != Decision.ERROR for entry in entries):
        notes.append(f"Left out {counted(unsaved, 'result')} with no image file.")
    rows = _rows(sorted((entry for entry in entries if entry.image), key=lambda entry: entry.item))
    return Sheet("Feedback", (*SHOWN, *TO_FILL_IN), list(rows)), notes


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
    recipe, verdicts = lookup.current_recipe(workspace, name), read_verdicts(Path(sheet), options)
    role = _role_of(workspace, recipe.name, dataset_name(to), role)
    taken, small = take_in(
        verdicts.source, recipe, lambda _, data: store.put(data), workspace.progress
    )
    thumbnails = dict(zip((sample.sha256 for sample in taken), thumbnails_in(small), strict=True))
    with workspace.writing():
        sets = {data.name: data for data in datasets.all_datasets(workspace, recipe.name)}
        old = sets[to].content.samples if to in sets else ()
        new = _named_apart(_not_yet_in(taken, old, to), old)
        if role != "training":
            check_parts([*old, *new], recipe.part)
        _check_kept_apart(taken, role, sets.values())
        small = (sets[to].thumbnails if to in sets else b"") + b"".join(
            thumbnails[s.sha256] for s in new
        )
        content, labels = SampleSet((*old, *new), store.put(small)), Counter(s.label for s in new)
        feedback = Feedback(Path(sheet).name, labels["good"], labels["defective"], verdicts.judges)
        if new and role:
            total = Counter(sample.label for sample in content.samples)
            counts = (store.put(encode(content)), total["good"], total["defective"])
            workspace.record(DatasetAdded(recipe.name, to, role, *counts, reason, feedback))
        elif new:
            golden = lookup.required_golden(workspace, recipe.name)[1]
            golden = replace(golden, samples=content.samples, thumbnails=content.thumbnails)
            workspace.record(
                GoldenExtended(recipe.name, store.put(encode(golden)), feedback, reason)
            )
    counts_added = (labels["good"], labels["defective"], len(taken) - len(new))
    return Added(to, role or GOLDEN, *counts_added, verdicts.source.notes)


def _rows(entries: Sequence[Entry]) -> Iterator[list[Cell]]:
    """A part's name that comes round again gets a number, so that its verdict stays its own."""
    turns: dict[str, dict[int, int]] = {}
    for entry in entries:
        items = turns.setdefault(entry.part, {})
        turn = items.setdefault(entry.item, len(items) + 1)
        part = f"{entry.part} ({turn})" if entry.part and turn > 1 else entry.part
        typed = entry.image.replace("\\", "/")
        image = (
            entry.image
            if ":" in typed or typed.startswith("/")
            else str(entry.file.parent.absolute() / typed)
        )
        time = entry.time.isoformat(" ", "seconds") if entry.time else None
        shown = (entry.decision, entry.score, entry.defect)
        yield [image, part, entry.view, time, entry.site, *shown, *[None] * len(TO_FILL_IN)]


def _role_of(
    workspace: Workspace, inspection: str, to: str, given: DatasetRole | None
) -> DatasetRole | None:
    """None for the golden set."""
    roles = {data.name: data.role for data in datasets.all_datasets(workspace, inspection)}
    if to == GOLDEN:
        lookup.required_golden(workspace, inspection)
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


def _check_kept_apart(taken: Sequence[Sample], role: str | None, sets: Collection[Dataset]) -> None:
    """What a model has learned from cannot test it."""
    fitted, images = ("training", "tuning"), {sample.sha256: sample.image for sample in taken}
    for other in (data for data in sets if (data.role in fitted) != (role in fitted)):
        if shared := [images[s.sha256] for s in other.content.samples if s.sha256 in images]:
            raise Refused(
                f"These are in {other.name}, a set for {other.role}: {listing(shared)}.",
                "A part is either learned from or tested on. Take its verdict out of the sheet.",
            )
