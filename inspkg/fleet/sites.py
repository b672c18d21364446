"""Adds, resets and removes sites."""

import logging
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from inspkg.fleet.carried_receipts import enroll_invited
from inspkg.fleet.errors import (
    FolderOfAnotherSite,
    NoAgentWaiting,
    SeveralAgentsWaiting,
    SiteExists,
)
from inspkg.fleet.folders import alone, at_folder
from inspkg.fleet.stations import local_folder
from inspkg.fleet.sync import sync_stations
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import disk
from inspkg_packager.base.documents import readable
from inspkg_packager.base.errors import EnvironmentFailure
from inspkg_packager.base.names import checked_reason, site_name
from inspkg_packager.protocol.carried import Invitation
from inspkg_packager.protocol.records import Record
from inspkg_packager.station.errors import JournalLost
from inspkg_packager.station.files.journal import key_of_first
from inspkg_packager.station.folder import Station
from inspkg_packager.station.repair import start_new_journal
from inspkg_packager.station.snapshot import is_station
from inspkg_registry.ledger.entries import SiteAdded, SiteInvited, SiteRemoved
from inspkg_registry.receipts import take_receipts
from inspkg_registry.storage.pending_receipts import PendingReceipts
from inspkg_registry.views.sites import Site, matching

log = logging.getLogger("inspkg")


def add_site(workspace: Workspace, site: str, folder: str | Path, *, reason: str) -> Site:
    """Create a station in an empty folder, or record the new folder of a station that moved."""
    name = site_name(site)
    reason = checked_reason(reason)
    folder = Path(folder).resolve()
    workspace.require_right("change")
    _check_not_stalled(workspace, folder)  # Do this before others must wait for the ledger.
    with workspace.writing():
        station = Station(folder) if is_station(folder) else None
        _check_name_is_free(workspace, name, station)
        station = station or Station.create(folder, name, workspace.roster)
        _check_belongs_to(workspace, name, station)
        key = station.journal.key
        workspace.record(
            SiteAdded(site=name, folder=str(folder), public_key=key.pem, reason=reason)
        )
    contact = sync_stations(workspace, [name])[name]
    if isinstance(contact, str):
        log.warning("%s If the registry was restored from a backup, run: inspkg resume", contact)
    return workspace.snapshot.site(name)


def invite_site(
    workspace: Workspace,
    site: str,
    output: str | Path | None = None,
    *,
    reason: str,
    agent: bool = False,
    replaces: str | None = None,
) -> Path:
    """Write the file with which a station that has an agent, or no network, enrolls itself."""
    name = site_name(site)
    reason = checked_reason(reason)
    code = secrets.token_hex(32)
    workspace.require_right("change")
    path = disk.free_path(output, f"{name.replace('/', '-')}.invitation")
    invitation = Invitation(
        site=name, code=code, first_entry=workspace.first_entry(), replaces=replaces
    )
    with disk.draft_of(path) as draft, workspace.writing():
        if replaces is None:
            _check_name_is_free(workspace, name, None)
        with disk.create(draft) as file:
            file.write(readable(invitation))
        workspace.record(
            SiteInvited(site=name, code=code, reason=reason, agent=agent, replaces=replaces)
        )
    return path


def reset_site(
    workspace: Workspace, site: str, output: str | Path | None = None, *, reason: str
) -> Site | Path:
    """Give a site's folder a new key and journal. Nothing runs there until the next apply.

    If the registry cannot reach the folder, return the invitation that does this at the line PC.
    The old station stays enrolled until the new one has enrolled.
    """
    reason = checked_reason(reason)
    workspace.require_right("change")
    old = workspace.snapshot.site(site)
    if old.folder is None:
        agent = old.link == "agent"
        return invite_site(
            workspace, site, output, reason=reason, agent=agent, replaces=old.station
        )
    folder = local_folder(old)
    sync_stations(workspace, [site])
    roster = workspace.roster
    station_format = workspace.snapshot.view_of(old).journal.format  # The line PC is the same.
    _check_not_stalled(workspace, folder)

    # These steps have no time limit. Otherwise a reset could finish late, and not be recorded.
    with suppress(JournalLost):
        if is_station(folder):
            _check_belongs_to(workspace, site, Station(folder))
    if not folder.is_dir():
        raise EnvironmentFailure(f"{folder} cannot be reached.", "Check the network share.")
    station = start_new_journal(folder, site, roster, None, station_format)
    added = SiteAdded(
        site=site,
        folder=old.directory,
        public_key=station.journal.key.pem,
        reason=reason,
        replaces=old.station,
    )
    workspace.record(added)
    sync_stations(workspace, [site])
    return workspace.snapshot.site(site)


def relink_site(workspace: Workspace, site: str, *, agent: bool, reason: str) -> Site:
    """Reach a site's station through its agent, or through carried files, from now on."""
    reason = checked_reason(reason)
    sync_stations(workspace, [site])
    with workspace.writing():
        known = workspace.snapshot.site(site)
        if known.link == ("agent" if agent else "offline"):
            raise SiteExists(known.name)
        workspace.record(
            SiteAdded(
                site=site, folder=None, public_key=known.public_key, reason=reason, agent=agent
            )
        )
    return workspace.snapshot.site(site)


def accept_sites(
    workspace: Workspace, patterns: Sequence[str], key: str | None = None
) -> list[Site]:
    """Enroll the stations whose agents have answered their invitations.

    With `key`, accept only a station whose key id starts with that text.
    """
    accepted = []
    with workspace.writing():
        invitations = dict(workspace.snapshot.invitations)
        pending = workspace.pending_receipts()
        for name in matching(invitations, patterns):
            if site := _accept(workspace, invitations[name], pending, key):
                accepted.append(site)
    if not accepted:
        raise NoAgentWaiting(patterns, key)
    return accepted


def remove_site(workspace: Workspace, site: str, *, reason: str) -> Record | None:
    """Stop tracking a site, and return its last known record. Its station keeps running."""
    reason = checked_reason(reason)
    contact = sync_stations(workspace, [site]).get(site)
    with workspace.writing():
        snapshot = workspace.snapshot
        only_invited = site in snapshot.invitations and site not in snapshot.sites
        last = None if only_invited else snapshot.view_of(snapshot.site(site)).journal.last
        has_all_records = only_invited or isinstance(contact, Station)
        workspace.record(SiteRemoved(site=site, heard=has_all_records, reason=reason))
    if not has_all_records:
        log.warning(
            "The newest records of %s may be missing. The ledger says so too. %s",
            site,
            contact or "",
        )
    return last


def _accept(
    workspace: Workspace,
    invitation: SiteInvited,
    pending: Sequence[PendingReceipts],
    key: str | None,
) -> Site | None:
    """Enroll the one station that answered an invitation. Return None if none did."""
    answers = [
        each
        for each in pending
        if each.site == invitation.site and each.invitation == invitation.code
    ]
    chosen = [answer for answer in answers if answer.station.startswith(key or "")]
    if not chosen:
        return None
    if len(chosen) > 1:
        raise SeveralAgentsWaiting(invitation.site, [answer.station for answer in chosen])
    records = chosen[0].records
    site = enroll_invited(workspace, invitation, key_of_first(records[0]))
    take_receipts(workspace.snapshot, site, records)  # They say which format the station reads.
    for answer in answers:
        workspace.remove_pending_receipts(answer.station)
    return site


def _check_not_stalled(workspace: Workspace, folder: Path) -> None:
    alone(at_folder(folder, folder.exists), workspace.folder_timeout)


def _check_belongs_to(workspace: Workspace, site: str, station: Station) -> None:
    """Refuse the station of another site, or of another registry."""
    state = station.state
    in_another_registry = state.registry != workspace.id
    if in_another_registry or state.site != site:
        raise FolderOfAnotherSite(
            station.folder, state.site, in_another_registry=in_another_registry
        )


def _check_name_is_free(workspace: Workspace, name: str, station: Station | None) -> None:
    """Refuse a name that is in use, unless `station` is that site's own station in a new folder."""
    for known in workspace.snapshot.sites.values():
        has_moved = (
            station and station.state.station == known.station and station.folder != known.folder
        )
        if known.name.casefold() == name.casefold() and not has_moved:
            raise SiteExists(known.name)
