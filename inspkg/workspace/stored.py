"""Reads golden sets and gate evidence from the registry's file store."""

from inspkg.workspace.workspace import Workspace
from inspkg_gates.golden.golden_set import GoldenSet
from inspkg_packager.base.documents import decode_intact
from inspkg_packager.base.errors import Refused
from inspkg_packager.package.evidence import Evidence
from inspkg_registry.ledger import entries


def required_golden(workspace: Workspace, inspection: str) -> tuple[str, GoldenSet]:
    if (digest := workspace.inspections.golden_id(inspection)) is None:
        raise Refused(
            f"{inspection} has no golden set.",
            f"Give it one: inspkg golden set {inspection} TABLE_OR_FOLDER",
        )
    return digest, read_golden(workspace, digest)


def read_golden(workspace: Workspace, digest: str) -> GoldenSet:
    return decode_intact(workspace.store.read(digest), GoldenSet, "The golden set")


def read_evidence(workspace: Workspace, run: entries.GateRun) -> Evidence:
    return decode_intact(workspace.store.read(run.evidence), Evidence, "The gate's evidence")
