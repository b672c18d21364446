"""Records a change to keys, approval rules or revocations, and passes it to the stations."""

import logging

from inspkg.fleet.errors import NoAdminLeft
from inspkg.fleet.sync import sync_stations
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.names import checked_reason
from inspkg_packager.signing import updates
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.folder import Station
from inspkg_registry.ledger.entries import Updated

log = logging.getLogger("inspkg")


def record_update(workspace: Workspace, change: updates.TrustChange, reason: str) -> None:
    """Sign a trust change and record it. Call this inside `writing`, so a refusal undoes it."""
    workspace.require_right(change.RIGHT)
    update = updates.Update(
        registry=workspace.id,
        previous=workspace.roster.newest,
        entry=workspace.head.number + 1,
        change=change,
        reason=checked_reason(reason),
    )
    workspace.record(Updated(Signed.by(workspace.key, update), recovered=False))
    roles = {key.person.role for key in workspace.roster.keys.values() if key.ended_at is None}
    if not any("manage keys" in updates.RIGHTS[role] for role in roles):
        raise NoAdminLeft


def tell_stations(workspace: Workspace) -> None:
    """Pass new trust updates to every folder, and warn about each station that misses them.

    A station with an agent needs no warning, because the agent fetches the updates itself.
    """
    contacts = sync_stations(workspace)
    sites = workspace.snapshot.sites
    for name, contact in contacts.items():
        if isinstance(contact, Station) or name not in sites or sites[name].link == "agent":
            continue
        detail = contact
        if contact is None:
            detail = f"To carry the change there in a file, run: inspkg site update {name}"
        log.warning("%s has not received this change yet. %s", name, detail)
