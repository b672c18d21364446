"""Copies new journal records from stations' folders into the ledger. It only reads a station.

A page load and a dry run use this. Commands that may also change a station use `sync`.
"""

from collections.abc import Callable, Collection

from inspkg.fleet.folders import Job, at_folder, side_by_side
from inspkg.fleet.stations import folder_of, open_station
from inspkg.queries.errors import StationNeedsRepair
from inspkg.queries.sites import ContactResult, Contacts
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.station.snapshot import StationSnapshot
from inspkg_registry.errors import LedgerDamaged
from inspkg_registry.receipts import recording_forks, take_receipts
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import (
    StationHistory,
    check_nothing_lost,
    continues_journal,
)
from inspkg_registry.views.stations.view import JournalSummary

Contact = Callable[[Workspace, Site], Job[StationSnapshot]]
"""A way to get one station's receipts: `collect_from`, or `sync.sync_station`."""


def collect_receipts(workspace: Workspace, names: Collection[str] | None = None) -> Contacts:
    """Collect the receipts of the named sites, or of all sites, and change no station."""
    return contact_sites(workspace, names, collect_from)


def collect_from(workspace: Workspace, site: Site) -> Job[StationSnapshot]:
    """Collect the receipts of one station, and return the station as it was read."""
    # Read the ledger first. If it were read later, it could be newer than the folder.
    known = workspace.snapshot.view_of(site).journal
    station = yield from at_folder(folder_of(site), lambda: open_station(site, StationSnapshot))
    check_journal(workspace, site, station, known)
    if station.journal.newest < known.newest:
        raise StationNeedsRepair(
            station,
            f"The station's journal ends at record {station.journal.newest}, but the registry "
            f"has records up to {known.newest}.",
        )
    # The ledger must not get a receipt for a switch that the line has not made.
    if not station.pointer_is_current:
        raise StationNeedsRepair(
            station, "active.json does not match the journal, so the line may run another package."
        )
    take_new_records(workspace, site, station, known)
    return station


def contact_sites(
    workspace: Workspace, names: Collection[str] | None, contact: Contact
) -> Contacts:
    """Contact the sites that have a folder, at the same time. One that fails stops no other."""
    all_sites = workspace.snapshot.sites.values()
    sites = [site for site in all_sites if names is None or site.name in names]
    jobs = {site.name: station_or_reason(contact(workspace, site)) for site in sites if site.folder}
    results = dict(side_by_side(jobs, workspace.folder_timeout))
    return {site.name: results.get(site.name) for site in sites}


def station_or_reason(job: Job[StationSnapshot]) -> Job[ContactResult]:
    """Run a job, and return its station, or the reason that its records were not taken in."""
    try:
        return (yield from job)
    except LedgerDamaged:
        raise
    except StationNeedsRepair as error:
        return error
    except InspkgError as error:
        return error.cause
    except OSError as error:
        return f"{error}."


def check_journal(
    workspace: Workspace, site: Site, station: StationSnapshot, known: JournalSummary
) -> None:
    """Refuse a journal that contradicts the ledger. The proof of a fork is recorded."""
    snapshot = workspace.snapshot
    journal = station.journal
    continues = not known.gaps and journal.hash_of(known.newest) == known.last_hash
    if continues and continues_journal(snapshot, site, journal.after(known.newest)):
        return
    history = StationHistory(snapshot, site)
    with recording_forks(snapshot):
        check_nothing_lost(history, history.new_records_in(journal.signed))


def take_new_records(
    workspace: Workspace, site: Site, station: StationSnapshot, known: JournalSummary
) -> None:
    """Add the station's records that the ledger does not have yet."""
    if new_records := station.journal.after(known.unbroken_until):
        snapshot = workspace.snapshot
        with recording_forks(snapshot):
            take_receipts(snapshot, site, new_records)
        workspace.remember_newest_entry()
