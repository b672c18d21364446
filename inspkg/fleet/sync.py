"""Brings a station's folder and the registry up to date with each other.

A sync restores damaged records, finishes an interrupted switch, passes on trust updates, and then
collects the receipts. Each of the first three steps changes the station.
"""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import TypeVar

from inspkg.fleet.folders import Job, at_folder
from inspkg.fleet.receipts import check_journal, contact_sites, take_new_records
from inspkg.fleet.stations import folder_of, open_station
from inspkg.queries.sites import Contacts
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.errors import JournalLost
from inspkg_packager.station.folder import Station
from inspkg_packager.station.repair import record_shortening, restore_records
from inspkg_registry.errors import JournalForked
from inspkg_registry.receipts import recording_forks
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import StationHistory

T = TypeVar("T")

log = logging.getLogger("inspkg")


def sync_stations(workspace: Workspace, names: Collection[str] | None = None) -> Contacts:
    """Sync the named sites, or all of them."""
    return contact_sites(workspace, names, sync_station)


def sync_station(workspace: Workspace, site: Site, opened: Station | None = None) -> Job[Station]:
    """Sync one station. Give it as `opened` if it is open, so that it is not read again."""
    folder = folder_of(site)
    snapshot = workspace.snapshot
    # Read the ledger first. If it were read later, it could be newer than the folder.
    known = snapshot.view_of(site).journal
    updates = list(snapshot.roster.updates.values())
    station = yield from _repaired(workspace, site, opened, known.newest)
    try:
        check_journal(workspace, site, station, known)
        # The journal is still too short if this person has no permission to repair the folder.
        if station.journal.newest < known.newest:
            raise JournalForked(site, station.journal.newest + 1)
    except JournalForked:
        # A forked station still gets the updates, so that its rollbacks skip revoked packages.
        station = yield from at_folder(folder, lambda: _updated(station, updates))
        with recording_forks(snapshot):
            StationHistory(snapshot, site).new_records_in(station.journal.signed)
        raise
    if not station.pointer_is_current or station.journal.damaged or station.roster.lacking(updates):
        station = yield from at_folder(folder, lambda: _updated(station, updates))
    take_new_records(workspace, site, station, known)
    return station


def sync_or_warn(workspace: Workspace, site: Site, opened: Station | None) -> Job[Station | None]:
    """Sync one station. If that fails, log a warning and return None."""
    try:
        return (yield from sync_station(workspace, site, opened))
    except (InspkgError, OSError) as error:
        log.warning(
            "The registry has not received the newest records of %s. %s",
            site.name,
            error,
        )
        return None


def run_then_sync(workspace: Workspace, site: Site, station: Station | None, job: Job[T]) -> Job[T]:
    """Run a job that changes a station, and then collect the receipts of that change.

    What the station did or refused is valid even if the registry cannot record it now.
    """
    try:
        result = yield from job
    except Refused:
        yield from sync_or_warn(workspace, site, None)
        raise
    yield from sync_or_warn(workspace, site, station)
    return result


def _repaired(
    workspace: Workspace, site: Site, opened: Station | None, newest_known: int
) -> Job[Station]:
    """Open a station, after restoring the records that it has lost from the registry's copies."""
    folder = folder_of(site)
    with suppress(JournalLost):
        station = yield from at_folder(folder, lambda: open_station(site, Station, opened))
        if not station.journal.damaged and station.journal.newest >= newest_known:
            return station
    copies = list(StationHistory(workspace.snapshot, site).signed.values())

    def repair() -> Station:
        with suppress(PermissionError):  # Someone who may only read leaves this to the next person.
            restore_records(folder, copies)
            if open_station(site, Station).journal.newest < newest_known:
                record_shortening(folder, newest_known)
        return open_station(site, Station)

    return (yield from at_folder(folder, repair))


def _updated(station: Station, updates: Sequence[Signed]) -> Station:
    """Finish an interrupted switch, record any damage, and pass on trust updates."""

    def learn(opened: Station) -> Station:
        opened.learn(updates)
        return opened

    has_nothing_to_record = not station.roster.lacking(updates) and not station.unrecorded_damage
    if station.pointer_is_current and has_nothing_to_record:
        return station
    with suppress(PermissionError):
        return Station.change(station, "update", learn, urgent=True)
    return Station.recovered(station.folder)
