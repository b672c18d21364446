"""Where a package has been, and what ran at a given time."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from inspkg.line.status import InspectionStatus, rows_of
from inspkg.queries.sites import Contacts, is_up_to_date
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Active
from inspkg_registry.ledger.entries import Ordered, Resumed
from inspkg_registry.views.sites import Site, stations_at
from inspkg_registry.views.stations.exposure import Window, windows_of
from inspkg_registry.views.stations.history import StationHistory
from inspkg_registry.views.stations.view import short

log = logging.getLogger("inspkg")


def exposure_of(workspace: Workspace, contacts: Contacts, release: Release) -> list[Window]:
    """List every site and time window in which a package ran, or may have run.

    For a revoked package, that includes the packages that decide exactly as it does.
    """
    windows = [
        replace(window, package=str(each))
        for each in (release, *workspace.packages.revoked_with(release))
        for window in _windows(workspace, each, workspace.snapshot.all_stations(), contacts)
    ]
    if workspace.ledger.latest(Resumed):
        log.warning(
            "The registry was once restored. A site added after that backup may be unknown."
        )
    return windows


def unheard_with(
    workspace: Workspace, release: Release, sites: Sequence[Site], contacts: Contacts
) -> set[str]:
    """Those that may run a package, for all that the registry knows of them."""
    seen = workspace.heartbeats()
    view = workspace.snapshot.view_of
    unheard = [s for s in sites if view(s).forks or not is_up_to_date(s, contacts, seen)]
    return {w.site for w in _windows(workspace, release, unheard, contacts) if w.end is None}


def _windows(
    workspace: Workspace, release: Release, sites: Sequence[Site], contacts: Contacts
) -> list[Window]:
    if not sites:
        return []
    snapshot, ledger, windows = workspace.snapshot, workspace.ledger, []
    resumed, seen = ledger.find(Resumed), workspace.heartbeats()
    ordered = snapshot.traffic(Ordered, inspection=release.inspection)
    sent_to = {order.station for f in ordered if (order := f.event.order).release == release}
    for site in (site for site in sites if resumed or site.station in sent_to):
        history, live = StationHistory(snapshot, site), is_up_to_date(site, contacts, seen)
        windows += windows_of(history, release, up_to_date=live)
        newest = max(history.entries.values(), default=0)
        if resumed and not live and site.name in contacts and newest < resumed[0].number:
            since = history.records[-1].time if history.records else resumed[0].time
            why = "It has not been heard since a restore, and orders for it may have been lost."
            windows.append(Window(site.name, since).doubt(why))
    return windows


def ran_at(
    workspace: Workspace, names: Collection[str], at: datetime, contacts: Contacts
) -> Iterator[tuple[str, list[InspectionStatus], list[str]]]:
    """For each site: what the receipts say ran then, and notes on what else may have."""
    snapshot, ledger = workspace.snapshot, workspace.ledger
    enrolled, seen, roster = stations_at(ledger, at), workspace.heartbeats(), ledger.roster()
    releases = {short(r): r for r in workspace.packages.releases()}
    for site in sorted(
        (s for s in snapshot.all_stations() if s.name in names), key=lambda s: s.name
    ):
        view, live = snapshot.view_of(site), is_up_to_date(site, contacts, seen)
        last = view.journal.last
        ordered = any(signed.unverified(Order).time <= at for signed in view.pending)
        switch = next((s for s in reversed(view.journal.switches) if s.time <= at), None)
        then, is_told = switch.active if switch else {}, live or (last and at < last.time)
        if snapshot.is_plain(site) and is_told and not ordered and then.keys() <= releases.keys():
            active = [Active(releases[key], since) for key, since in then.items()]
            active.sort(key=lambda each: each.release.inspection)
            doubts = list[tuple[Release, list[str]]]()
        else:
            history = StationHistory(snapshot, site)
            active, doubts = (
                [*record.active] if (record := history.last(at)) else [],
                _doubts(history, at, live),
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
    history: StationHistory, at: datetime, up_to_date: bool
) -> list[tuple[Release, list[str]]]:
    """Each release with a window that covers that time, and the notes on that window."""
    return [
        (release, window.notes)
        for release in dict.fromkeys(signed.unverified(Order).release for signed in history.orders)
        for window in windows_of(history, release, up_to_date=up_to_date)
        if window.covers(at)
    ]
