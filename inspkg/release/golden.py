"""Freezes a golden set, and accepts wanted changes to its decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.workspace.recipes import inspection_named, recipe_named
from inspkg.workspace.stored import read_evidence, read_golden, required_golden
from inspkg.workspace.workspace import Workspace
from inspkg_gates.golden.golden_set import (
    GoldenSet,
    choose_changes,
    require_consent,
    require_drop_count,
    require_names,
    resolve_names,
)
from inspkg_gates.tables.vocabulary import PLAIN, TableOptions
from inspkg_packager.base import disk
from inspkg_packager.base.documents import encode, fingerprint
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.names import checked_reason
from inspkg_packager.base.text import counted, listing
from inspkg_packager.package.evidence import FROM_THE_LINE, Evidence, Outcome
from inspkg_packager.recipe.file import RecipeFile
from inspkg_registry.ledger.entries import (
    Acceptance,
    Approved,
    GoldenAccepted,
    GoldenStored,
    Ordered,
)


@dataclass(frozen=True)
class GoldenSummary:
    inspection: str
    images: int
    good: int
    defective: int
    parts: int
    scores: int
    escapes: int  # defective images whose reference is OK
    dropped: int  # good images that have left the set
    notes: list[str]


@dataclass(frozen=True)
class Accepted:
    accepted: list[Outcome]
    remaining: list[Outcome]


def set_golden(
    workspace: Workspace,
    name: str | Path,
    source: str | Path,
    *,
    reason: str,
    give_up: Sequence[str] = (),
    escapes: int | None = None,
    drop: int | None = None,
    options: TableOptions = PLAIN,
) -> GoldenSummary:
    """Replace the golden set.

    Losing a caught defect takes `give_up` or `escapes`. Losing good images takes their number as
    `drop`.
    """
    from inspkg.measure.datasets import import_source

    reason = checked_reason(reason)
    workspace.me("change")
    recipe_file = recipe_named(workspace, name)
    recipe = recipe_file.recipe
    data = import_source(workspace, recipe, Path(source), options)
    samples, notes = data.content.samples, list(data.notes)
    scores = sum(sample.score is not None for sample in samples)
    model = _model_fingerprint(workspace, recipe_file) if scores else None
    golden = GoldenSet(samples, workspace.store.put(data.thumbnails), model, recipe.quantity_keys)
    good_count = sum(sample.label == "good" for sample in samples)
    counts = (good_count, len(samples) - good_count)
    digest = workspace.store.put(encode(golden))
    with workspace.writing():
        before = workspace.inspections.golden_id(recipe.name)
        old = read_golden(workspace, before) if before else None
        lost = old.lost_in(golden) if old else []
        if redecided := old.redecided_in(golden) if old else []:
            notes.append(
                f"The reference of {counted(len(redecided), 'image')} differs from the set before, "
                f"whose accepted changes do not carry over: {listing(redecided, 5)}."
            )
        if old and old.model and not scores:
            notes.append("The set before had a training tool's scores. This one checks no score.")
        named = resolve_names(give_up, lost, "this set gives up")
        from_line = (
            [s.image for s in old.samples if FROM_THE_LINE in s.groups.items()] if old else []
        )
        require_names([image for image in lost if image in from_line], named)
        require_consent(lost, named, escapes, "would be dropped, relabeled or passed")
        dropped = old.dropped_in(golden) if old else []
        require_drop_count(dropped, drop)
        workspace.record(
            GoldenStored(
                inspection=recipe.name,
                golden_set=digest,
                source=data.name,
                good=good_count,
                defective=len(samples) - good_count,
                scores=scores,
                given_up=tuple(lost),
                reason=reason,
                dropped=tuple(dropped),
                no_longer_passed=tuple(old.no_longer_passed_in(golden)) if old else (),
            )
        )
    return GoldenSummary(
        recipe.name,
        len(samples),
        *counts,
        parts=len({sample.part for sample in samples} - {None}),
        scores=scores,
        escapes=sum(sample.escape for sample in samples),
        dropped=len(dropped),
        notes=notes,
    )


def accept_golden(
    workspace: Workspace,
    name: str | Path,
    images: Sequence[str] = (),
    *,
    reason: str,
    everything: bool = False,
    escapes: int | None = None,
) -> Accepted:
    """Make decisions of your last gate run the new reference."""
    reason = checked_reason(reason)
    if not images and not everything:
        raise BadInput("Nothing to accept was named.", "Name the images, or give --all.")
    inspection = inspection_named(workspace, name)
    with workspace.writing():
        workspace.me("change")
        entry, evidence = _last_run_shown(workspace, inspection)
        golden = required_golden(workspace, inspection)[1]
        changes = golden.unaccepted(evidence)
        if not changes:
            raise Refused(f"Your last gate run of {inspection} has no changed decision left.")
        chosen = choose_changes(changes, images, everything, escapes)
        digest = workspace.store.put(encode(golden.accepting(chosen)))
        accepted = tuple(Acceptance(c.image, c.reference, c.decision, c.new_escape) for c in chosen)
        workspace.record(GoldenAccepted(inspection, digest, entry, accepted, reason))
    taken = {change.sha256 for change in chosen}
    return Accepted(chosen, [change for change in changes if change.sha256 not in taken])


def weakenings(workspace: Workspace, inspection: str) -> list[str]:
    """How the golden set was weakened since the last package that someone answered for.

    That is one that was approved or, where no approval is required, ordered for a site. Any other
    export does not count, or exporting twice would hide the change.
    """
    ledger, since = workspace.ledger, 0
    for export in reversed(workspace.packages.exports(inspection)):
        package = export.event.release.sha256
        order = ledger.latest(Ordered, package=package)
        is_approved = ledger.latest(Approved, package=package) is not None
        if is_approved or (order and not ledger.roster().approval_required):
            since = export.number
            break
    said = []
    for found in ledger.find(GoldenStored, inspection=inspection):
        event, who = found.event, ledger.roster().name(found.signer)
        for images, noun, act in (
            (event.dropped, "good image", "took {} out of the golden set"),
            (event.no_longer_passed, "good image", "changed the reference of {} from OK"),
            (event.given_up, "caught defect", "gave up {} of the golden set"),
        ):
            if images and found.number > since:
                what = act.format(counted(len(images), noun))
                why = f'on {found.time:%Y-%m-%d} ("{event.reason}")'
                said.append(f"{who} {what} {why}: {listing(images, 5)}.")
    return said


def _last_run_shown(workspace: Workspace, inspection: str) -> tuple[int, Evidence]:
    """Your own last run: nobody accepts what only a colleague has seen."""
    rerun = f"Run it yourself, as a colleague's run does not count: inspkg gate {inspection}"
    runs = workspace.inspections.recent_gate_runs(inspection, workspace.key.public.id)
    if not runs:
        raise Refused(f"You have not run the gate of {inspection}.", rerun)
    found, run = runs[0]
    evidence = read_evidence(workspace, run)
    stored = workspace.ledger.latest(GoldenStored, inspection=inspection)
    assert stored is not None
    revisions = workspace.inspections.golden_entries(inspection)
    if evidence.golden_set not in {
        r.event.golden_set for r in revisions if r.number >= stored.number
    }:
        raise Refused("The golden set was replaced after your last gate run.", rerun)
    if evidence.thresholds != workspace.inspections.thresholds(inspection):
        raise Refused("The thresholds changed after your last gate run.", rerun)
    if evidence.score_mismatches:
        raise Refused(
            "In your last gate run, scores missed the training tool's. That means a broken recipe, "
            "and cannot be accepted.",
            f"Mend the recipe, then: inspkg gate {inspection}",
        )
    if any(outcome.failed for outcome in evidence.outcomes):
        raise Refused("Your last gate run had ERRORs, which cannot be accepted.", rerun)
    return found.number, evidence


def _model_fingerprint(workspace: Workspace, source: RecipeFile) -> str:
    from inspkg_gates.models.staging import stage

    with disk.scratch() as folder:
        return fingerprint(stage(source, folder).model_files)
