"""Takes new journal records from stations' folders into the ledger. It only reads a station.

A page load and a dry run use this. Commands that may also change a station use `sync`.
"""

from collections.abc import Callable, Collection

from inspkg.fleet.folders import Job, at_folder, folder_of, open_station, side_by_side
from inspkg.queries.sites import Contacts
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.station.snapshot import StationSnapshot
from inspkg_registry.ledger.reading import LedgerDamaged
from inspkg_registry.receipts import recording_forks, take_receipts
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import StationHistory, check_nothing_lost, simply_follow
from inspkg_registry.views.stations.view import JournalSummary

Contact = Callable[[Workspace, Site], Job[StationSnapshot]]
"""A way to get one station's receipts: `collect_from`, or `sync.sync_station`."""


def collect_receipts(workspace: Workspace, names: Collection[str] | None = None) -> Contacts:
    """Take in the receipts of the named sites, or of all, and change no station."""
    return contact_sites(workspace, names, collect_from)


def collect_from(workspace: Workspace, site: Site) -> Job[StationSnapshot]:
    """Take in the receipts of one station, and return the station as it was read."""
    known = workspace.snapshot.view_of(site).journal  # first: it must not be newer than the folder
    station = yield from at_folder(folder_of(site), lambda: open_station(site, StationSnapshot))
    check_journal(workspace, site, station, known)
    if station.journal.newest < known.newest:
        raise Refused(
            f"The journal of {site.name} ends at record {station.journal.newest}, but the "
            f"registry has records up to {known.newest}."
        )
    if (
        not station.pointer_is_current
    ):  # No receipt may tell of a switch that the line has not made.
        raise Refused(f"At {site.name}, active.json does not match the journal.")
    take_new_records(workspace, site, station, known)
    return station


def contact_sites(
    workspace: Workspace, names: Collection[str] | None, contact: Contact
) -> Contacts:
    """Contact the sites that have a folder, side by side. One that fails stops no other."""
    sites = [s for s in workspace.snapshot.sites.values() if names is None or s.name in names]
    jobs = {site.name: or_why_not(contact(workspace, site)) for site in sites if site.folder}
    reached = dict(side_by_side(jobs, workspace.patience))
    return {site.name: reached.get(site.name) for site in sites}


def or_why_not(job: Job[StationSnapshot]) -> Job[StationSnapshot | str]:
    """Give the station, or the reason that it could not be read."""
    try:
        return (yield from job)
    except LedgerDamaged:
        raise
    except InspkgError as error:
        return error.cause
    except OSError as error:
        return f"{error}."


def check_journal(
    workspace: Workspace, site: Site, station: StationSnapshot, known: JournalSummary
) -> None:
    """Refuse a journal that contradicts the ledger. The proof of a fork goes on record."""
    snapshot = workspace.snapshot
    journal = station.journal
    continues = not known.gaps and journal.hash_of(known.newest) == known.last_hash
    if continues and simply_follow(snapshot, site, journal.after(known.newest)):
        return
    history = StationHistory(snapshot, site)
    with recording_forks(snapshot):
        check_nothing_lost(history, history.news_in(journal.signed))


def take_new_records(
    workspace: Workspace, site: Site, station: StationSnapshot, known: JournalSummary
) -> None:
    """Add the records that the ledger lacks."""
    if news := station.journal.after(known.unbroken_until):
        snapshot = workspace.snapshot
        with recording_forks(snapshot):
            take_receipts(snapshot, site, news)
        workspace.remember_head()
