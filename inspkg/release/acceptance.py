"""Accepts intended changes to the reference decisions of a golden set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.release import errors
from inspkg.workspace.recipes import inspection_named
from inspkg.workspace.stored import read_evidence, required_golden
from inspkg.workspace.workspace import Workspace
from inspkg_gates.golden.golden_set import (
    GoldenSet,
    choose_changes,
)
from inspkg_packager.base.documents import encode
from inspkg_packager.base.names import checked_reason
from inspkg_packager.package.evidence import Evidence, Outcome
from inspkg_registry.ledger.entries import (
    Acceptance,
    GoldenAccepted,
    GoldenStored,
)
from inspkg_registry.views.inspections import ThresholdSet


@dataclass(frozen=True)
class Accepted:
    """Lists the changed decisions that were accepted, and those that still differ."""

    accepted: list[Outcome]
    remaining: list[Outcome]


@dataclass(frozen=True)
class OwnGateRun:
    """A person's last gate run, if its changed decisions may be accepted."""

    entry: int
    evidence: Evidence
    unaccepted: dict[str | None, list[Outcome]]  # by pattern, and None for the common references


def accept_golden(
    workspace: Workspace,
    name: str | Path,
    images: Sequence[str] = (),
    *,
    reason: str,
    everything: bool = False,
    escapes: int | None = None,
    site: str | None = None,
) -> Accepted:
    """Make changed decisions of your last gate run the new reference decisions.

    `site` is a pattern with its own thresholds. Only its references then change.
    """
    reason = checked_reason(reason)
    if not images and not everything:
        raise errors.NoImageNamed
    inspection = inspection_named(workspace, name)
    with workspace.writing():
        workspace.require_right("change")
        run = own_gate_run(workspace, inspection, workspace.key.public.id)
        evidence = run.evidence
        _, golden = required_golden(workspace, inspection)
        sets = workspace.inspections.threshold_sets(inspection)
        site = site.rstrip("/") if site is not None else None
        if site is not None and site not in evidence.sites:
            raise errors.NoOwnThresholds(inspection, site, list(evidence.sites))
        changes = run.unaccepted[site]
        if not changes:
            patterns = [pattern for pattern, own in run.unaccepted.items() if pattern and own]
            raise errors.NoChangeToAccept(inspection, patterns)
        chosen = choose_changes(changes, images, everything, escapes)
        if site:
            decisions = {change.sha256: change.decision for change in chosen}
            new = golden.with_references(site, sets[site].since, decisions)
        else:
            new = _accepting_for_all(golden, chosen, evidence, sets)
        workspace.record(
            GoldenAccepted(
                inspection=inspection,
                golden_set=workspace.store.put(encode(new)),
                gate_entry=run.entry,
                accepted=tuple(map(_acceptance, chosen)),
                reason=reason,
                site=site,
            )
        )
    accepted = {change.sha256 for change in chosen}
    return Accepted(chosen, [change for change in changes if change.sha256 not in accepted])


def _accepting_for_all(
    golden: GoldenSet,
    chosen: Sequence[Outcome],
    evidence: Evidence,
    sets: Mapping[str, ThresholdSet],
) -> GoldenSet:
    """Change the common references. A pattern that decides otherwise keeps its reference."""
    new = golden.accepting(chosen)
    accepted = {change.sha256: change.decision for change in chosen}
    for pattern, own in evidence.sites.items():
        since = sets[pattern].since
        references = {s.sha256: s.decision for s in golden.for_sites(pattern, since).samples}
        kept = {
            outcome.sha256: references[outcome.sha256]
            for outcome in own.outcomes
            if accepted.get(outcome.sha256, outcome.decision) != outcome.decision
        }
        new = new.with_references(pattern, since, kept) if kept else new
    return new


def own_gate_run(workspace: Workspace, inspection: str, key: str) -> OwnGateRun:
    """Return the last gate run that a key has signed, or refuse if the gate must run again.

    The run must be your own, so that nobody accepts changes that only another person has seen.
    """
    runs = workspace.inspections.recent_gate_runs(inspection, key)
    if not runs:
        raise errors.GateNotRun(inspection)
    entry, run = runs[0]
    evidence = read_evidence(workspace, run)
    if evidence.golden_set not in _revisions_of_current_set(workspace, inspection):
        raise errors.GoldenSetReplacedAfterGate(inspection)
    if evidence.differs_from_tool:
        raise errors.GateRunHasScoreMismatches(inspection)
    if any(outcome.failed for outcome in evidence.outcomes):
        raise errors.GateRunHasErrors(inspection)
    common = workspace.inspections.thresholds(inspection)
    own = workspace.inspections.site_thresholds(inspection)
    gated = {pattern: each.thresholds for pattern, each in evidence.sites.items()}
    if evidence.thresholds != common or gated != {each: common | own[each] for each in own}:
        raise errors.ThresholdsChangedAfterGate(inspection)
    _, golden = required_golden(workspace, inspection)
    sets = workspace.inspections.threshold_sets(inspection)
    unaccepted: dict[str | None, list[Outcome]] = {None: golden.unaccepted(evidence)}
    for pattern, at_sites in evidence.sites.items():
        unaccepted[pattern] = golden.for_sites(pattern, sets[pattern].since).unaccepted(at_sites)
    return OwnGateRun(entry=entry.number, evidence=evidence, unaccepted=unaccepted)


def _revisions_of_current_set(workspace: Workspace, inspection: str) -> set[str]:
    """Return every SHA-256 that the golden set has had since it was last replaced."""
    revisions = set()
    for entry in reversed(workspace.inspections.golden_entries(inspection)):
        revisions.add(entry.event.golden_set)
        if isinstance(entry.event, GoldenStored):
            break
    return revisions


def _acceptance(change: Outcome) -> Acceptance:
    return Acceptance(
        image=change.image, old=change.reference, new=change.decision, escape=change.new_escape
    )
