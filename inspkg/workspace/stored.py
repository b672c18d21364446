"""Reads golden sets and gate evidence from the registry's file store."""

from inspkg.workspace.errors import NoGoldenSet
from inspkg.workspace.workspace import Workspace
from inspkg_gates.golden.golden_set import GoldenSet
from inspkg_packager.base.documents import decode_intact
from inspkg_packager.package.evidence import Evidence
from inspkg_registry.ledger import entries


def required_golden(workspace: Workspace, inspection: str) -> tuple[str, GoldenSet]:
    """Return an inspection's current golden set with its hash, or refuse if it has none."""
    digest = workspace.inspections.golden_id(inspection)
    if digest is None:
        raise NoGoldenSet(inspection)
    return digest, read_golden(workspace, digest)


def read_golden(workspace: Workspace, digest: str) -> GoldenSet:
    """Read the golden set that has this hash."""
    return decode_intact(workspace.store.read(digest), GoldenSet, "The golden set")


def read_evidence(workspace: Workspace, run: entries.GateRun) -> Evidence:
    """Read the evidence that a gate run stored."""
    return decode_intact(
        workspace.store.read(run.evidence), Evidence, "The gate's evidence"
    ).in_full()


def golden_at_each_site(
    workspace: Workspace, inspection: str, golden: GoldenSet
) -> list[GoldenSet]:
    """Return a golden set with the common references, and with those of each pattern."""
    sets = workspace.inspections.threshold_sets(inspection)
    return [golden.for_sites(pattern, own.since) for pattern, own in sets.items()]
