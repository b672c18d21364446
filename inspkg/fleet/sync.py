"""Brings a station's folder and the registry up to date with each other.

It puts back damaged records, finishes a switch that was cut short, passes on trust updates, and
then takes in the receipts. Each of the first three changes the station.
"""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import TypeVar

from inspkg.fleet.folders import Job, at_folder, folder_of, open_station
from inspkg.fleet.receipts import check_journal, contact_sites, take_new_records
from inspkg.queries.sites import Contacts
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.files.journal import JournalLost
from inspkg_packager.station.folder import Station
from inspkg_packager.station.repair import put_back, record_shortening
from inspkg_registry.receipts import recording_forks
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import JournalForked, StationHistory

T = TypeVar("T")

log = logging.getLogger("inspkg")


def sync_stations(workspace: Workspace, names: Collection[str] | None = None) -> Contacts:
    """Sync the named sites, or all of them."""
    return contact_sites(workspace, names, sync_station)


def sync_station(workspace: Workspace, site: Site, opened: Station | None = None) -> Job[Station]:
    """Sync one station. Give it as `opened` if it is open, so that it is not read again."""
    folder = folder_of(site)
    snapshot = workspace.snapshot
    known = snapshot.view_of(site).journal  # first: it must not be newer than the folder
    updates = list(snapshot.roster.updates.values())
    station = yield from _repaired(workspace, site, opened, known.newest)
    try:
        check_journal(workspace, site, station, known)
        if station.journal.newest < known.newest:  # This person may not write the proof there.
            raise JournalForked(site, station.journal.newest + 1)
    except JournalForked:
        # It still gets the updates, so that its own rollbacks pass over what is revoked.
        station = yield from at_folder(folder, lambda: _updated(station, updates))
        with recording_forks(snapshot):
            StationHistory(snapshot, site).news_in(station.journal.signed)
        raise
    if not station.pointer_is_current or station.journal.damaged or station.roster.lacking(updates):
        station = yield from at_folder(folder, lambda: _updated(station, updates))
    take_new_records(workspace, site, station, known)
    return station


def sync_or_warn(workspace: Workspace, site: Site, opened: Station | None) -> Job[Station | None]:
    """Sync one station. A failure is logged, and gives None."""
    try:
        return (yield from sync_station(workspace, site, opened))
    except (InspkgError, OSError) as error:
        log.warning("The registry has yet to hear from %s: %s", site.name, error)
        return None


def then_sync(workspace: Workspace, site: Site, station: Station | None, job: Job[T]) -> Job[T]:
    """Run a job that changes a station, and then tell the registry.

    What the station did or declined stands, even if the registry cannot be told now.
    """
    try:
        done = yield from job
    except Refused:
        yield from sync_or_warn(workspace, site, None)
        raise
    yield from sync_or_warn(workspace, site, station)
    return done


def _repaired(
    workspace: Workspace, site: Site, opened: Station | None, registry_has: int
) -> Job[Station]:
    """Open a station, after putting back the records that it has lost."""
    folder = folder_of(site)
    with suppress(JournalLost):
        station = yield from at_folder(folder, lambda: open_station(site, Station, opened))
        if not station.journal.damaged and station.journal.newest >= registry_has:
            return station
    copies = list(StationHistory(workspace.snapshot, site).signed.values())

    def repair() -> Station:
        with suppress(PermissionError):  # Someone who may only read leaves this to the next person.
            put_back(folder, copies)
            if open_station(site, Station).journal.newest < registry_has:
                record_shortening(folder, registry_has)
        return open_station(site, Station)

    return (yield from at_folder(folder, repair))


def _updated(station: Station, updates: Sequence[Signed]) -> Station:
    """Finish a switch that was cut short, record any damage, and pass on updates."""

    def learn(opened: Station) -> Station:
        opened.learn(updates)
        return opened

    is_known = not station.roster.lacking(updates) and not station.unrecorded_damage
    if station.pointer_is_current and is_known:
        return station
    with suppress(PermissionError):
        return Station.change(station, "update", learn, urgent=True)
    return Station.recovered(station.folder)
