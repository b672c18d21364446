"""Where a package has been, and what ran at a given time."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from inspkg.fleet.receipts import hear_from_all
from inspkg.line.status import InspectionStatus, rows_of
from inspkg.queries.sites import Contacts, is_up_to_date
from inspkg.workspace import lookup
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Active
from inspkg_registry.ledger.entries import Ordered, Resumed
from inspkg_registry.storage.heartbeats import heartbeats
from inspkg_registry.views.sites import Site, stations_at
from inspkg_registry.views.stations.exposure import Window, windows_of
from inspkg_registry.views.stations.history import StationHistory
from inspkg_registry.views.stations.view import short

log = logging.getLogger("inspkg")


def where(workspace: Workspace, package: str | Path | Release) -> tuple[Release, list[Window]]:
    """Every site and time window in which a package ran, or may have.

    For a revoked package, that includes the packages that decide exactly as it does.
    """
    release = package if isinstance(package, Release) else lookup.release_named(workspace, package)
    heard = hear_from_all(workspace)
    windows = [
        replace(window, package=str(each))
        for each in (release, *lookup.revoked_twins(workspace, release))
        for window in _windows(workspace, each, workspace.overview.all_stations(), heard)
    ]
    if workspace.ledger.latest(Resumed):
        log.warning(
            "The registry was once restored. A site added after that backup may be unknown."
        )
    return release, windows


def unheard_with(
    workspace: Workspace, release: Release, sites: Sequence[Site], heard: Contacts
) -> set[str]:
    """Those that may run a package, for all that the registry knows of them."""
    seen = heartbeats(workspace.ledger.database)
    tracked = workspace.overview.tracked
    unheard = [s for s in sites if tracked(s).forks or not is_up_to_date(s, heard, seen)]
    return {w.site for w in _windows(workspace, release, unheard, heard) if w.end is None}


def _windows(
    workspace: Workspace, release: Release, sites: Sequence[Site], heard: Contacts
) -> list[Window]:
    if not sites:
        return []
    overview, ledger, windows = workspace.overview, workspace.ledger, []
    resumed, seen = ledger.find(Resumed), heartbeats(ledger.database)
    ordered = overview.traffic(Ordered, inspection=release.inspection)
    sent_to = {order.station for f in ordered if (order := f.event.order).release == release}
    for site in (site for site in sites if resumed or site.station in sent_to):
        hearing, live = StationHistory(overview, site), is_up_to_date(site, heard, seen)
        windows += windows_of(hearing, release, up_to_date=live)
        newest = max(hearing.entries.values(), default=0)
        if resumed and not live and site.name in heard and newest < resumed[0].number:
            since = hearing.records[-1].time if hearing.records else resumed[0].time
            why = "It has not been heard since a restore, and orders for it may have been lost."
            windows.append(Window(site.name, since).doubt(why))
    return windows


def ran_at(
    workspace: Workspace, names: Collection[str], at: datetime, heard: Contacts
) -> Iterator[tuple[str, list[InspectionStatus], list[str]]]:
    """For each site: what the receipts say ran then, and notes on what else may have."""
    overview, ledger = workspace.overview, workspace.ledger
    enrolled, seen, roster = stations_at(ledger, at), heartbeats(ledger.database), ledger.roster()
    releases = {short(r): r for r in lookup.known_releases(workspace, None)}
    for site in sorted(
        (s for s in overview.all_stations() if s.name in names), key=lambda s: s.name
    ):
        tracked, live = overview.tracked(site), is_up_to_date(site, heard, seen)
        last = tracked.journal.last
        ordered = any(signed.unverified(Order).time <= at for signed in tracked.pending)
        switch = next((s for s in reversed(tracked.journal.switches) if s.time <= at), None)
        then, is_told = switch.active if switch else {}, live or (last and at < last.time)
        if overview.is_plain(site) and is_told and not ordered and then.keys() <= releases.keys():
            active = [Active(releases[key], since) for key, since in then.items()]
            active.sort(key=lambda each: each.release.inspection)
            doubts = list[tuple[Release, list[str]]]()
        else:
            hearing = StationHistory(overview, site)
            active, doubts = (
                [*record.active] if (record := hearing.last(at)) else [],
                _doubts(hearing, at, live),
            )
        # A station that was recovered after a restore has records from before its enrollment.
        active = active if enrolled.get(site.public_key, True) else []
        rows, notes = rows_of(site.name, active, roster), []
        for release, why in doubts:
            ran = any(each.release == release for each in active)
            notes += why if ran else [" ".join([f"{release} may have been running.", *why])]
        for row in rows:
            row.notes.extend(notes)
        if rows or notes or enrolled.get(site.public_key):
            yield site.name, rows, notes


def _doubts(
    hearing: StationHistory, at: datetime, up_to_date: bool
) -> list[tuple[Release, list[str]]]:
    """Each release with a window that covers that time, and the notes on that window."""
    return [
        (release, window.notes)
        for release in dict.fromkeys(signed.unverified(Order).release for signed in hearing.orders)
        for window in windows_of(hearing, release, up_to_date=up_to_date)
        if window.covers(at)
    ]
