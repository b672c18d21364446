"""Adds and removes sites."""

import logging
import secrets
from pathlib import Path

from inspkg.workflows.receipts import hear_from_all
from inspkg.workspace import Workspace
from inspkg_packager import disk
from inspkg_packager.documents import readable
from inspkg_packager.errors import Refused
from inspkg_packager.names import checked_reason, site_name
from inspkg_packager.station.carried import Invitation
from inspkg_packager.station.folder import Station, is_station
from inspkg_packager.station.records import Record
from inspkg_registry.entries import SiteAdded, SiteInvited, SiteRemoved
from inspkg_registry.hearing import Hearing
from inspkg_registry.sites import Site, invitations, site_named, sites

log = logging.getLogger("inspkg")


def add_site(workspace: Workspace, site: str, folder: str | Path, *, reason: str) -> Site:
    """Make a station in an empty folder, or record the new place of one that has moved."""
    name, reason, folder = site_name(site), checked_reason(reason), Path(folder).resolve()
    workspace.me("change")
    with workspace.writing():
        station = Station(folder) if is_station(folder) else None
        _check_free(workspace, name, station)
        station = station or Station.create(folder, name, workspace.ledger.roster())
        if (station.state.registry, station.state.site) != (workspace.id, name):
            where = "" if station.state.registry == workspace.id else " in another registry"
            raise Refused(
                f"{folder} is the station of {station.state.site}{where}.", "Use another folder."
            )
        workspace.record(SiteAdded(name, str(folder), station.journal.key.pem, reason))
    if isinstance(unheard := hear_from_all(workspace, name)[name], str):
        log.warning("%s After a restore, run: inspkg resume", unheard)
    return site_named(workspace.ledger, name)


def invite_site(
    workspace: Workspace, site: str, output: str | Path | None = None, *, reason: str
) -> Path:
    """Write the file with which a station that has no network enrolls itself."""
    name, reason, code = site_name(site), checked_reason(reason), secrets.token_hex(32)
    workspace.me("change")
    path = disk.free_path(output, f"{name.replace('/', '-')}.invitation")
    first = workspace.ledger.stored(1)
    assert first is not None
    with disk.draft_of(path) as draft, workspace.writing():
        _check_free(workspace, name, None)
        with disk.create(draft) as file:
            file.write(readable(Invitation(name, code, first.payload)))
        workspace.record(SiteInvited(name, code, reason))
    return path


def remove_site(workspace: Workspace, site: str, *, reason: str) -> Record | None:
    """Stop tracking a site. Its station is left as it is; returns the last that was heard."""
    reason = checked_reason(reason)
    heard = hear_from_all(workspace, site).get(site)
    with workspace.writing():
        invited = site in invitations(workspace.ledger, site)
        record = (
            None
            if invited
            else Hearing(workspace.ledger, site_named(workspace.ledger, site)).last()
        )
        complete = invited or isinstance(heard, Station)
        workspace.record(SiteRemoved(site, complete, reason))
    if not complete:
        log.warning("Its newest records may be missing, and the ledger says so. %s", heard or "")
    return record


def _check_free(workspace: Workspace, name: str, station: Station | None) -> None:
    """A name may be taken again only by its own station, in a new place."""
    for known in sites(workspace.ledger).values():
        moved = station and station.state.station == known.key.id and station.folder != known.folder
        if known.name.casefold() == name.casefold() and not moved:
            raise Refused(
                f"The site {known.name} already exists.",
                f"To give it a new station, first: inspkg site remove {known.name}",
            )
