"""Adds, resets and removes sites."""

import logging
import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from inspkg.fleet.carried_receipts import enroll_invited
from inspkg.fleet.folders import alone, at_folder
from inspkg.fleet.sync import sync_stations
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import disk
from inspkg_packager.base.documents import readable
from inspkg_packager.base.errors import EnvironmentFailure, Refused
from inspkg_packager.base.names import checked_reason, site_name
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.carried import Invitation
from inspkg_packager.protocol.records import Record
from inspkg_packager.station.files.journal import JournalLost, key_of_first
from inspkg_packager.station.folder import Station
from inspkg_packager.station.repair import start_anew
from inspkg_packager.station.snapshot import is_station
from inspkg_registry.ledger.entries import SiteAdded, SiteInvited, SiteRemoved
from inspkg_registry.receipts import take_receipts
from inspkg_registry.storage.pending_receipts import pending_receipts, remove_pending
from inspkg_registry.views.sites import Site, matching

log = logging.getLogger("inspkg")


def add_site(workspace: Workspace, site: str, folder: str | Path, *, reason: str) -> Site:
    """Make a station in an empty folder, or record the new place of one that has moved."""
    name, reason, folder = site_name(site), checked_reason(reason), Path(folder).resolve()
    workspace.me("change")
    alone(at_folder(folder, folder.exists), workspace.patience)  # before others wait for the ledger
    with workspace.writing():
        station = Station(folder) if is_station(folder) else None
        _check_free(workspace, name, station)
        station = station or Station.create(folder, name, workspace.roster)
        if (station.state.registry, station.state.site) != (workspace.id, name):
            where = "" if station.state.registry == workspace.id else " in another registry"
            raise Refused(
                f"{folder} is the station of {station.state.site}{where}.", "Use another folder."
            )
        workspace.record(SiteAdded(name, str(folder), station.journal.key.pem, reason))
    if isinstance(unheard := sync_stations(workspace, [name])[name], str):
        log.warning("%s After a restore, run: inspkg resume", unheard)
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
    name, reason, code = site_name(site), checked_reason(reason), secrets.token_hex(32)
    workspace.me("change")
    path = disk.free_path(output, f"{name.replace('/', '-')}.invitation")
    first = workspace.ledger.stored(1)
    assert first is not None
    with disk.draft_of(path) as draft, workspace.writing():
        if replaces is None:
            _check_free(workspace, name, None)
        with disk.create(draft) as file:
            file.write(readable(Invitation(name, code, first.payload, replaces)))
        workspace.record(SiteInvited(name, code, reason, agent, replaces))
    return path


def reset_site(
    workspace: Workspace, site: str, output: str | Path | None = None, *, reason: str
) -> Site | Path:
    """Give a site's folder a new key and journal. Nothing runs there until the next apply.

    Where the registry cannot reach the folder, it returns the invitation that does this there.
    The old station stays on record until the new one has enrolled.
    """
    reason = checked_reason(reason)
    workspace.me("change")
    old = workspace.snapshot.site(site)
    if (folder := old.folder) is None:
        agent = old.link == "agent"
        return invite_site(
            workspace, site, output, reason=reason, agent=agent, replaces=old.station
        )
    sync_stations(workspace, [site])
    roster = workspace.roster
    station_format = workspace.snapshot.view_of(old).journal.format  # The line PC is the same.

    def renew() -> Station:
        with suppress(JournalLost):
            station = Station(folder) if is_station(folder) else None
            state = station.state if station else None
            if state and (state.registry, state.site) != (roster.registry, site):
                raise Refused(f"{folder} is the station of another site, {state.site}.")
        if not folder.is_dir():
            raise EnvironmentFailure(f"{folder} cannot be reached.", "Check the share.")
        return start_anew(folder, site, roster, None, station_format)

    alone(at_folder(folder, folder.exists), workspace.patience)
    key = renew().journal.key  # With no time limit: it must not happen unrecorded.
    workspace.record(SiteAdded(site, str(folder), key.pem, reason, replaces=old.station))
    sync_stations(workspace, [site])
    return workspace.snapshot.site(site)


def relink_site(workspace: Workspace, site: str, *, agent: bool, reason: str) -> Site:
    """Reach a site's station by its agent, or by carried files, from now on."""
    reason = checked_reason(reason)
    sync_stations(workspace, [site])
    with workspace.writing():
        known = workspace.snapshot.site(site)
        if known.link == ("agent" if agent else "offline"):
            _check_free(workspace, site, None)
        workspace.record(SiteAdded(site, None, known.public_key, reason, agent))
    return workspace.snapshot.site(site)


def accept_sites(
    workspace: Workspace, patterns: Sequence[str], key: str | None = None
) -> list[Site]:
    """Enroll the stations whose agents have answered their invitations."""
    database, accepted = workspace.ledger.database, []
    with workspace.writing():
        invitations, calls = dict(workspace.snapshot.invitations), pending_receipts(database)
        for name in matching(invitations, patterns):
            answers = [c for c in calls if (c.site, c.invitation) == (name, invitations[name].code)]
            chosen = [call for call in answers if call.station.startswith(key or "")]
            if len(chosen) > 1:
                keys = listing(call.station[:12] for call in chosen)
                raise Refused(
                    f"Several stations claim to be {name}: {keys}.",
                    "Its agent prints the right one. Give that with --key.",
                )
            for call in chosen:
                own_key = key_of_first(call.records[0])
                accepted.append(enroll_invited(workspace, invitations[name], own_key))
                take_receipts(workspace.snapshot, accepted[-1], call.records)  # for its format
                for each in answers:
                    remove_pending(database, each.station)
    if not accepted:
        whose = f" with key {key}" if key else ""
        raise Refused(
            f"No agent of {listing(patterns)} has called{whose}.",
            "At the line PC: inspkg agent --station DIR --server URL --invitation FILE",
        )
    return accepted


def remove_site(workspace: Workspace, site: str, *, reason: str) -> Record | None:
    """Stop tracking a site. Its station is left as it is; returns the last that was heard."""
    reason = checked_reason(reason)
    heard = sync_stations(workspace, [site]).get(site)
    with workspace.writing():
        snapshot = workspace.snapshot
        invited = site in snapshot.invitations and site not in snapshot.sites
        record = None if invited else snapshot.view_of(snapshot.site(site)).journal.last
        complete = invited or isinstance(heard, Station)
        workspace.record(SiteRemoved(site, complete, reason))
    if not complete:
        log.warning("Its newest records may be missing, and the ledger says so. %s", heard or "")
    return record


def _check_free(workspace: Workspace, name: str, station: Station | None) -> None:
    """A name may be taken again only by its own station, in a new place."""
    for known in workspace.snapshot.sites.values():
        moved = (
            station and station.state.station == known.station and station.folder != known.folder
        )
        if known.name.casefold() == name.casefold() and not moved:
            raise Refused(
                f"The site {known.name} already exists.",
                f"To give it a new station, first: inspkg site remove {known.name}",
            )
