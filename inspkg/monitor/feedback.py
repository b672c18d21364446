"""Adds the images that people have judged to a set."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from inspkg.measure import datasets
from inspkg.measure.datasets import GOLDEN, Dataset
from inspkg.monitor import errors
from inspkg.workspace.packages import current_recipe
from inspkg.workspace.stored import golden_at_each_site, required_golden
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.overlap import thumbnails_in
from inspkg_gates.datasets.samples import Sample, SampleSet
from inspkg_gates.sources.intake import check_parts, take_in
from inspkg_gates.sources.verdicts import read_verdicts
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions
from inspkg_packager.base.documents import encode
from inspkg_packager.base.names import checked_reason, dataset_name
from inspkg_packager.base.text import listing
from inspkg_packager.package.evidence import FROM_THE_LINE
from inspkg_packager.recipe.thresholds import Decision
from inspkg_registry.ledger.entries import DatasetAdded, DatasetRole, Feedback, GoldenExtended

_LEARNING_ROLES = ("training", "tuning")
_IMAGE_HASH_DIGITS = 8
_PART_HASH_DIGITS = 6


@dataclass(frozen=True)
class Added:
    """Says what a feedback sheet added to a set."""

    set: str
    role: str
    good: int
    defective: int
    known: int  # images that were already in the set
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
    """Add the judged images of a sheet to the set `to`, which is "golden" or a named set.

    A new set needs a `role`.
    """
    reason = checked_reason(reason)
    store = workspace.store
    workspace.require_right("change")
    recipe = current_recipe(workspace, name)
    verdicts = read_verdicts(Path(sheet), options)
    role = _role_of(workspace, recipe.name, dataset_name(to), role)  # None for the golden set
    judged, thumbnails = take_in(
        verdicts.source, recipe, lambda _, data: store.put(data), workspace.progress
    )

    with workspace.writing():
        sets = {data.name: data for data in datasets.all_datasets(workspace, recipe.name)}
        old = sets[to].content.samples if to in sets else ()
        new = _with_unique_names(_not_yet_in(judged, old, to), old)
        reopened = [] if role else _accepted_escapes_among(workspace, recipe.name, judged)
        samples = (*_expecting_ng(old, reopened), *new)
        if role != "training":
            check_parts(samples, recipe.part)
        overlap_notes = _check_overlap(judged, role, sets.values())
        old_thumbnails = sets[to].thumbnails if to in sets else b""
        new_thumbnails = _thumbnails_of(new, judged, thumbnails)
        content = SampleSet(samples, store.put(old_thumbnails + new_thumbnails))
        labels = Counter(sample.label for sample in (*new, *reopened))
        feedback = Feedback(
            sheet=Path(sheet).name,
            good=labels["good"],
            defective=labels["defective"],
            judges=verdicts.judges,
        )
        if new and role:
            _record_named_set(workspace, recipe.name, to, role, content, feedback, reason)
        elif new or reopened:
            _record_golden_set(workspace, recipe.name, content, reopened, feedback, reason)

    return Added(
        set=to,
        role=role or GOLDEN,
        good=labels["good"],
        defective=labels["defective"],
        known=len(judged) - labels.total(),
        notes=[*verdicts.source.notes, *overlap_notes],
    )


def _role_of(
    workspace: Workspace, inspection: str, to: str, given: DatasetRole | None
) -> DatasetRole | None:
    """Return the role of the set that gets the images, or None for the golden set."""
    roles = {data.name: data.role for data in datasets.all_datasets(workspace, inspection)}
    if to == GOLDEN:
        required_golden(workspace, inspection)
    if to not in roles and given is None:
        raise errors.RoleNeeded(inspection, to)
    if given and roles.get(to, given) != given:
        raise errors.RoleDiffers(to, roles[to], given)
    role = roles.get(to, given)
    return None if role == "golden" else role


def _not_yet_in(judged: Sequence[Sample], old: Sequence[Sample], set_name: str) -> list[Sample]:
    """Return the images that are new to the set. Refuse another label, or half of a part."""
    known = {sample.sha256: sample for sample in old}
    new = [sample for sample in judged if sample.sha256 not in known]
    repeated = [sample for sample in judged if sample.sha256 in known]
    if relabeled := [each.image for each in repeated if each.label != known[each.sha256].label]:
        raise errors.LabelConflict(set_name, relabeled)
    if split_parts := _parts_of(new) & _parts_of(repeated):
        raise errors.PartPartlyInSet(set_name, sorted(split_parts))
    return new


def _with_unique_names(new: Sequence[Sample], old: Sequence[Sample]) -> list[Sample]:
    """Rename images and parts whose names are taken, because a line uses names again."""
    image_names = Counter(sample.image for sample in (*old, *new))
    old_parts = _parts_of(old)
    suffixes = {sample.part: sample.sha256[:_PART_HASH_DIGITS] for sample in new}
    renamed = []
    for sample in new:
        if image_names[sample.image] > 1:
            sample = replace(sample, image=f"{sample.sha256[:_IMAGE_HASH_DIGITS]}/{sample.image}")
        if sample.part in old_parts:
            part = f"{sample.part} {suffixes[sample.part]}"
            sample = replace(sample, part=part, by_pattern=False)
        renamed.append(sample)
    return renamed


def _accepted_escapes_among(
    workspace: Workspace, inspection: str, judged: Sequence[Sample]
) -> list[Sample]:
    """List the reported defects that the golden set has as accepted escapes, at any site."""
    _, golden = required_golden(workspace, inspection)
    at_sites = golden_at_each_site(workspace, inspection, golden)
    escapes = {sample.sha256 for each in at_sites for sample in each.samples if sample.escape}
    return [sample for sample in judged if sample.caught and sample.sha256 in escapes]


def _expecting_ng(old: Sequence[Sample], reopened: Sequence[Sample]) -> Iterator[Sample]:
    """Make NG the reference decision again for accepted escapes that came back as complaints."""
    digests = {sample.sha256 for sample in reopened}
    for sample in old:
        if sample.sha256 in digests:
            groups = sample.groups | dict([FROM_THE_LINE])
            yield replace(sample, decision=Decision.NG, groups=groups)
        else:
            yield sample


def _check_overlap(
    judged: Sequence[Sample], role: str | None, sets: Collection[Dataset]
) -> list[str]:
    """Refuse an image that would be used both for learning and for testing.

    A shared part name only gives a note, because a line may use a name again.
    """
    images = {sample.sha256: sample.image for sample in judged}
    notes = []
    for other in sets:
        if (other.role in _LEARNING_ROLES) == (role in _LEARNING_ROLES):
            continue
        if shared := [images[s.sha256] for s in other.content.samples if s.sha256 in images]:
            raise errors.TrainingAndTestOverlap(other.name, other.role, shared)
        if parts := _parts_of(judged) & _parts_of(other.content.samples):
            notes.append(
                f"The set {other.name} also has parts called {listing(sorted(parts))}. "
                "If they are the same parts, later results will be too optimistic."
            )
    return notes


def _thumbnails_of(wanted: Sequence[Sample], samples: Sequence[Sample], thumbnails: bytes) -> bytes:
    """Pick the thumbnails of `wanted` from the thumbnails of all `samples`."""
    digests = (sample.sha256 for sample in samples)
    by_digest = dict(zip(digests, thumbnails_in(thumbnails), strict=True))
    return b"".join(by_digest[sample.sha256] for sample in wanted)


def _record_named_set(
    workspace: Workspace,
    inspection: str,
    set_name: str,
    role: DatasetRole,
    content: SampleSet,
    feedback: Feedback,
    reason: str,
) -> None:
    labels = Counter(sample.label for sample in content.samples)
    workspace.record(
        DatasetAdded(
            inspection=inspection,
            name=set_name,
            role=role,
            samples=workspace.store.put(encode(content)),
            good=labels["good"],
            defective=labels["defective"],
            reason=reason,
            feedback=feedback,
        )
    )


def _record_golden_set(
    workspace: Workspace,
    inspection: str,
    content: SampleSet,
    reopened: Sequence[Sample],
    feedback: Feedback,
    reason: str,
) -> None:
    _, golden = required_golden(workspace, inspection)
    golden = golden.without_own_references({sample.sha256 for sample in reopened})
    extended = replace(golden, samples=content.samples, thumbnails=content.thumbnails)
    workspace.record(
        GoldenExtended(
            inspection=inspection,
            golden_set=workspace.store.put(encode(extended)),
            feedback=feedback,
            reason=reason,
        )
    )


def _parts_of(samples: Sequence[Sample]) -> set[str]:
    return {sample.part for sample in samples if sample.part}
