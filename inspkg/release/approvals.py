"""Approves and revokes packages."""

import logging
from datetime import UTC, datetime
from pathlib import Path

from inspkg.fleet.trust_updates import record_update, tell_stations
from inspkg.workspace.packages import open_package, release_named
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.names import checked_reason
from inspkg_packager.base.references import Release
from inspkg_packager.signing import updates
from inspkg_packager.signing.signed import Signed
from inspkg_registry.ledger.entries import Approved

log = logging.getLogger("inspkg")


def require_approval(workspace: Workspace, required: bool, *, reason: str) -> None:
    with workspace.writing():
        record_update(workspace, updates.RequireApproval(required), reason)
    tell_stations(workspace)


def approve(workspace: Workspace, package: str | Path, *, meaning: str) -> updates.Approval:
    """Sign, with your name and the time, for what `meaning` says."""
    meaning, release = checked_reason(meaning), open_package(workspace, package).release
    with workspace.writing():
        roster, me, export = (
            workspace.roster,
            workspace.me("change"),
            workspace.packages.export_of(release),
        )
        entry = workspace.head.number + 1
        approval = updates.Approval(
            workspace.id, release, entry, me.name, datetime.now(UTC), meaning
        )
        signed = Signed.by(workspace.key, approval)
        roster.check_release(release, export.signer, export.number)
        roster.check_approval(release, export.signer, signed)
        workspace.record(Approved(signed))
    if fault := workspace.packages.approvals(release).get(signed):
        log.warning("%s", fault)
    return approval


def revoke(workspace: Workspace, package: str | Path, *, reason: str) -> Release:
    """Bar a package from being applied or rolled back to. A site that runs it keeps running."""
    release = release_named(workspace, package)
    with workspace.writing():
        if release in workspace.roster.revoked:
            raise Refused(f"{release} is already revoked.")
        record_update(workspace, updates.Revoke(release), reason)
        for twin in workspace.packages.revoked_with(release):
            export = workspace.packages.find_export(twin.sha256)
            is_named = twin in workspace.roster.revoked
            if export and export.event.format == 1 and not is_named:
                # An older inspkg at a line PC blocks only the packages that it is told of by name.
                record_update(workspace, updates.Revoke(twin), reason)
    tell_stations(workspace)
    return release
