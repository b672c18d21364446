"""Brings the registry and its stations up to date with each other, by folder or by file."""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from inspkg.fleet.folders import Job, at_folder, side_by_side
from inspkg.queries.sites import Contacts
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import EnvironmentFailure, InspkgError, Refused
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.files.journal import JournalLost
from inspkg_packager.station.folder import Station
from inspkg_packager.station.repair import put_back, record_shortening
from inspkg_packager.station.snapshot import is_station
from inspkg_registry.ledger.reading import LedgerDamaged
from inspkg_registry.receipts import recording_forks, take_receipts
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import (
    JournalForked,
    StationHistory,
    check_nothing_lost,
    simply_follow,
)

T = TypeVar("T")


log = logging.getLogger("inspkg")


def hearing_from(workspace: Workspace, site: Site) -> Job[Station]:
    """Repair what is damaged, pass on updates, and take in new journal records."""
    folder = folder_of(site)
    known = workspace.overview.tracked(site).journal  # first: it must not be newer than the folder
    station = yield from _repairing(workspace, site, known.newest)
    overview, journal = workspace.overview, station.journal
    updates = list(overview.roster.updates.values())
    goes_on = journal.hash_of(known.newest) == known.last_hash
    try:
        if (
            known.gaps
            or not goes_on
            or not simply_follow(overview, site, journal.after(known.newest))
        ):
            hearing = StationHistory(overview, site)
            with recording_forks(overview):
                check_nothing_lost(hearing, hearing.news_in(journal.signed))
            if journal.newest < known.newest:  # This person may not write the proof there.
                raise JournalForked(site, journal.newest + 1)
    except JournalForked:
        # So that its own rollbacks pass over what is revoked.
        station = yield from at_folder(folder, lambda: _updated(station, updates))
        with recording_forks(overview):
            StationHistory(overview, site).news_in(station.journal.signed)
        raise
    if not station.pointer_is_current or journal.damaged or station.roster.lacking(updates):
        station = yield from at_folder(folder, lambda: _updated(station, updates))
    if news := station.journal.after(known.unbroken_until):
        with recording_forks(overview):
            take_receipts(overview, site, news)
        workspace.remember_head()
    return station


def _repairing(workspace: Workspace, site: Site, registry_has: int) -> Job[Station]:
    """Open a station, after putting back the records that it has lost."""
    folder = folder_of(site)
    with suppress(JournalLost):
        station = yield from at_folder(folder, lambda: station_of(site))
        if not station.journal.damaged and station.journal.newest >= registry_has:
            return station
    held = list(StationHistory(workspace.overview, site).signed.values())

    def repair() -> Station:
        with suppress(PermissionError):  # Someone who may only read leaves this to the next person.
            put_back(folder, held)
            if station_of(site).journal.newest < registry_has:
                record_shortening(folder, registry_has)
        return station_of(site)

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
        return Station.change(station.folder, "update", learn, urgent=True)
    return Station.recovered(station.folder)


def folder_of(site: Site) -> Path:
    if site.folder is None:
        raise Refused(
            f"{site.name} has no network.",
            "Do this at its line PC, as in: inspkg rollback --station DIR",
        )
    return site.folder


def station_of(site: Site) -> Station:
    """Open a site's folder. This can hang, so call it through `at_folder`."""
    if not is_station(folder := folder_of(site)):
        raise EnvironmentFailure(
            f"The station of {site.name} cannot be reached at {folder}.",
            "Check the share. At the line PC itself, `inspkg rollback --station DIR` still works.",
        )
    station = Station(folder)
    if station.state.station != site.station:
        raise Refused(
            f"{folder} holds another station than the one enrolled as {site.name}.",
            f"If the folder has moved, say where: inspkg site add {site.name} --dir DIR",
        )
    return station


def hearing_or_why_not(workspace: Workspace, site: Site) -> Job[Station | str]:
    try:
        return (yield from hearing_from(workspace, site))
    except LedgerDamaged:
        raise
    except (InspkgError, OSError) as error:
        return error.cause if isinstance(error, InspkgError) else f"{error}."


def hearing_or_warning(workspace: Workspace, site: Site) -> Job[None]:
    try:
        yield from hearing_from(workspace, site)
    except (InspkgError, OSError) as error:
        log.warning("The registry has yet to hear from %s: %s", site.name, error)


def then_hearing(workspace: Workspace, site: Site, job: Job[T]) -> Job[T]:
    """What the station did or declined stands, whether or not the registry can be told now."""
    try:
        done = yield from job
    except Refused:
        yield from hearing_or_warning(workspace, site)
        raise
    yield from hearing_or_warning(workspace, site)
    return done


def hear_from_all(workspace: Workspace, names: Collection[str] | None = None) -> Contacts:
    sites = [s for s in workspace.overview.sites.values() if names is None or s.name in names]
    jobs = {site.name: hearing_or_why_not(workspace, site) for site in sites if site.folder}
    heard = dict(side_by_side(jobs, workspace.patience))
    return {site.name: heard.get(site.name) for site in sites}
