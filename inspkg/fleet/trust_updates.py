"""Records a change to keys, approval rules or revocations, and passes it to the stations."""

import logging

from inspkg.fleet.sync import sync_stations
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.names import checked_reason
from inspkg_packager.signing import updates
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.folder import Station
from inspkg_registry.ledger.entries import Updated

log = logging.getLogger("inspkg")


def record_update(workspace: Workspace, change: updates.TrustChange, reason: str) -> None:
    workspace.me(change.RIGHT)
    roster = workspace.roster
    entry = workspace.head.number + 1
    update = updates.Update(workspace.id, roster.newest, entry, change, checked_reason(reason))
    workspace.record(Updated(Signed.by(workspace.key, update), recovered=False))
    standings = workspace.roster.keys.values()
    if not any(
        s.ended_at is None and "manage keys" in updates.RIGHTS[s.person.role] for s in standings
    ):
        raise Refused(
            "That would leave nobody who can enroll a key.", "Enroll another admin first."
        )


def tell_stations(workspace: Workspace) -> None:
    heard_from, sites = sync_stations(workspace), workspace.snapshot.sites
    for site, heard in heard_from.items():
        if not isinstance(heard, Station) and site in sites and sites[site].link != "agent":
            how = f"Carry it there: inspkg site update {site}" if heard is None else heard
            log.warning("%s has yet to hear of this. %s", site, how)
