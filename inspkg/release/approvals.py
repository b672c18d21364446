"""Approves and revokes packages, and sets whether packages need an approval."""

import logging
from datetime import UTC, datetime
from pathlib import Path

from inspkg.fleet.trust_updates import record_update, tell_stations
from inspkg.release.errors import AlreadyRevoked
from inspkg.workspace.packages import open_package, release_named
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.names import checked_reason
from inspkg_packager.base.references import Release
from inspkg_packager.signing import updates
from inspkg_packager.signing.signed import Signed
from inspkg_registry.ledger.entries import Approved

log = logging.getLogger("inspkg")


def require_approval(workspace: Workspace, required: bool, *, reason: str) -> None:
    """Set whether a package needs an approval before it is applied, and tell the stations."""
    with workspace.writing():
        record_update(workspace, updates.RequireApproval(required), reason)
    tell_stations(workspace)


def approve(workspace: Workspace, package: str | Path, *, meaning: str) -> updates.Approval:
    """Sign an approval with your name and the time. `meaning` says what you confirm with it."""
    meaning = checked_reason(meaning)
    release = open_package(workspace, package).release
    with workspace.writing():
        roster = workspace.roster
        approver = workspace.require_right("change")
        export = workspace.packages.export_of(release)
        approval = updates.Approval(
            registry=workspace.id,
            release=release,
            entry=workspace.head.number + 1,
            name=approver.name,
            time=datetime.now(UTC),
            meaning=meaning,
        )
        signed = Signed.by(workspace.key, approval)
        roster.check_release(release, export.signer, export.number)
        roster.check_approval(release, export.signer, signed)
        workspace.record(Approved(signed))
    if why_not_counted := workspace.packages.approvals(release).get(signed):
        log.warning("%s", why_not_counted)
    return approval


def revoke(workspace: Workspace, package: str | Path, *, reason: str) -> Release:
    """Block a package for every apply and rollback. A site that runs it continues to run it."""
    release = release_named(workspace, package)
    with workspace.writing():
        if release in workspace.roster.revoked:
            raise AlreadyRevoked(release)
        record_update(workspace, updates.Revoke(release), reason)
        for same_behavior in workspace.packages.revoked_with(release):
            export = workspace.packages.find_export(same_behavior.sha256)
            is_named = same_behavior in workspace.roster.revoked
            if export and export.event.format == 1 and not is_named:
                # An older inspkg on a line PC blocks only the packages that are revoked by name.
                record_update(workspace, updates.Revoke(same_behavior), reason)
    tell_stations(workspace)
    return release
