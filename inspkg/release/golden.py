"""Stores a golden set, and refuses a weaker set unless the caller confirms what is lost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.measure.datasets import Dataset, import_source
from inspkg.measure.model_under_test import stage_model
from inspkg.workspace.recipes import recipe_named
from inspkg.workspace.stored import golden_at_each_site, read_golden
from inspkg.workspace.workspace import Workspace
from inspkg_gates.golden.golden_set import (
    GoldenSet,
    require_consent,
    require_drop_count,
    require_names,
    resolve_names,
)
from inspkg_gates.models.staging import network_of
from inspkg_gates.sources.tool_boxes import boxes_beside
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions
from inspkg_packager.base import disk
from inspkg_packager.base.documents import encode
from inspkg_packager.base.names import checked_reason
from inspkg_packager.base.text import counted, listing
from inspkg_packager.package.evidence import FROM_THE_LINE
from inspkg_packager.recipe.file import RecipeFile
from inspkg_packager.recipe.outputs import Detection
from inspkg_registry.ledger.entries import (
    GoldenStored,
)

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class GoldenSummary:
    """Describes a golden set that was just stored."""

    inspection: str
    images: int
    good: int
    defective: int
    parts: int
    scores: int
    escapes: int  # defective images whose reference decision is OK
    dropped: int  # good images that were removed from the set
    notes: list[str]


def set_golden(
    workspace: Workspace,
    name: str | Path,
    source: str | Path,
    *,
    reason: str,
    give_up: Sequence[str] = (),
    escapes: int | None = None,
    drop: int | None = None,
    boxes: str | Path | None = None,
    options: TableOptions = PLAIN,
) -> GoldenSummary:
    """Replace the golden set with the images of a table or folder.

    If the new set no longer catches some defects, name them in `give_up`, or give their number as
    `escapes`. If good images are removed, give their number as `drop`. `boxes` is a table of the
    training tool's boxes. For golden.csv, the default is golden-boxes.csv, if that file exists.
    """
    reason = checked_reason(reason)
    workspace.require_right("change")
    recipe_file = recipe_named(workspace, name)
    inspection = recipe_file.recipe.name
    is_detector = isinstance(recipe_file.recipe.output, Detection)
    if boxes is None and is_detector:
        boxes = boxes_beside(Path(source))
    tool_boxes = Path(boxes) if boxes else None
    data = import_source(workspace, recipe_file.recipe, Path(source), options, boxes=tool_boxes)
    new = _golden_set_of(workspace, recipe_file, data)
    new_id = workspace.store.put(encode(new))

    with workspace.writing():
        old_id = workspace.inspections.golden_id(inspection)
        old = read_golden(workspace, old_id) if old_id else None
        at_sites = golden_at_each_site(workspace, inspection, old) if old else []
        lost_defects = _confirm_lost_defects(at_sites, new, give_up, escapes)
        dropped = old.dropped_in(new) if old else []
        require_drop_count(dropped, drop)
        stored = GoldenStored(
            inspection=inspection,
            golden_set=new_id,
            source=data.name,
            good=sum(sample.label == "good" for sample in new.samples),
            defective=sum(sample.label != "good" for sample in new.samples),
            scores=sum(sample.score is not None for sample in new.samples),
            given_up=tuple(lost_defects),
            reason=reason,
            dropped=tuple(dropped),
            no_longer_passed=tuple(old.no_longer_passed_in(new)) if old else (),
        )
        workspace.record(stored)

    return _summary(stored, new, notes=[*data.notes, *_notes_on_replacing(old, new)])


def _golden_set_of(workspace: Workspace, recipe_file: RecipeFile, data: Dataset) -> GoldenSet:
    """Make a golden set. If it has the training tool's scores, it names the model of the scores."""
    model = None
    if any(s.score is not None or s.tool_boxes is not None for s in data.content.samples):
        with disk.scratch() as folder:
            model = network_of(stage_model(workspace, recipe_file, folder).model_files)
    return GoldenSet(
        samples=data.content.samples,
        thumbnails=workspace.store.put(data.thumbnails),
        model=model,
        score_keys=recipe_file.recipe.quantity_keys,
    )


def _confirm_lost_defects(
    at_sites: Sequence[GoldenSet], new: GoldenSet, names: Sequence[str], count: int | None
) -> list[str]:
    """Return the defects that only the old set catches. Refuse unless the caller confirms them."""
    lost = list(dict.fromkeys(image for old in at_sites for image in old.lost_in(new)))
    named = resolve_names(names, lost, "the new golden set no longer catches")
    old_samples = at_sites[0].samples if at_sites else ()
    from_line = {sample.image for sample in old_samples if FROM_THE_LINE in sample.groups.items()}
    require_names([image for image in lost if image in from_line], named)
    require_consent(lost, named, count, "would be removed, labeled good, or expected to get OK")
    return lost


def _notes_on_replacing(old: GoldenSet | None, new: GoldenSet) -> Iterator[str]:
    if old is None:
        return
    if changed := old.redecided_in(new):
        yield (
            f"The reference decision of {counted(len(changed), 'image')} differs from the previous "
            "golden set. Changes that were accepted for the previous set are not kept: "
            f"{listing(changed, _NAMES_SHOWN)}."
        )
    if old.sites:
        yield f"Changes that were accepted only for some sites are not kept: {listing(old.sites)}."
    if old.model and not new.model:
        yield (
            "The previous golden set had a training tool's scores. "
            "The new set has none, so the gate checks no score."
        )


def _summary(stored: GoldenStored, golden: GoldenSet, notes: list[str]) -> GoldenSummary:
    return GoldenSummary(
        inspection=stored.inspection,
        images=len(golden.samples),
        good=stored.good,
        defective=stored.defective,
        parts=len({sample.part for sample in golden.samples} - {None}),
        scores=stored.scores,
        escapes=sum(sample.escape for sample in golden.samples),
        dropped=len(stored.dropped),
        notes=notes,
    )
