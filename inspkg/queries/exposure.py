"""Says where and when a package ran, and what each site ran at a given time."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

from inspkg.line.operating.status import InspectionStatus, rows_of
from inspkg.queries.revoked_at_sites import SiteRevocations
from inspkg.queries.sites import Contacts, is_up_to_date
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Active
from inspkg_registry.ledger.entries import Ordered, Resumed, SiteAdded, SiteRemoved
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.sites import Site, stations_at
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.exposure import Window, windows_of
from inspkg_registry.views.stations.history import StationHistory
from inspkg_registry.views.stations.view import short_hash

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
    revocations = SiteRevocations(workspace)
    for site in workspace.snapshot.all_stations():
        for alike in revocations.like(release, site.name):
            found = _windows(workspace, alike, [site], contacts)
            windows += (replace(window, package=str(alike)) for window in found)
    if workspace.resumes():
        log.warning(
            "This registry was restored from a backup. "
            "A site that was added after that backup may be missing from this list."
        )
    return windows


def sites_that_may_run(
    workspace: Workspace, release: Release, sites: Sequence[Site], contacts: Contacts
) -> set[str]:
    """Name the sites whose newest records may be missing, and which may run a package now."""
    heartbeats = workspace.heartbeats()
    snapshot = workspace.snapshot
    uncertain = [
        site
        for site in sites
        if snapshot.view_of(site).forks or not is_up_to_date(site, contacts, heartbeats)
    ]
    windows = _windows(workspace, release, uncertain, contacts)
    return {window.site for window in windows if window.end is None}


def ran_at(
    workspace: Workspace, names: Collection[str], at: datetime, contacts: Contacts
) -> Iterator[tuple[str, list[InspectionStatus], list[str]]]:
    """Yield each site's name, what its receipts say it ran then, and notes on what is uncertain."""
    ledger = workspace.ledger
    snapshot = workspace.snapshot
    was_enrolled = stations_at(ledger, at)
    heartbeats = workspace.heartbeats()
    roster = workspace.roster
    releases = {short_hash(release): release for release in workspace.packages.releases()}
    sites = [site for site in snapshot.all_stations() if site.name in names]

    for site in sorted(sites, key=lambda site: site.name):
        up_to_date = is_up_to_date(site, contacts, heartbeats)
        history = None
        active = _active_by_summary(snapshot, site, at, releases, up_to_date=up_to_date)
        if active is None:
            history = StationHistory(snapshot, site)
            record = history.last(at)
            active = list(record.active) if record else []
        # Only a station that had been removed by then is emptied. One that was not enrolled yet
        # is kept: a station that was recovered after a restore has records from before that.
        if not was_enrolled.get(site.public_key, True):
            active = []
        notes = _uncertainties(history, active, at, up_to_date=up_to_date) if history else []
        rows = rows_of(site.name, active, roster)
        for row in rows:
            row.notes.extend(notes)
        if rows or notes or was_enrolled.get(site.public_key):
            yield site.name, rows, notes


def stopped_between(
    workspace: Workspace, names: Collection[str], since: datetime, until: datetime
) -> list[InspectionStatus]:
    """Return a row for each time that a package stopped running at a site in a period."""
    snapshot = workspace.snapshot
    ended = _stations_ended(workspace, since, until)
    rows = []
    for site in (site for site in snapshot.all_stations() if site.name in names):
        journal = snapshot.view_of(site).journal
        stops: list[tuple[Active, datetime]] = []
        if any(since <= switch.time <= until for switch in journal.switches):
            for before, record in pairwise(StationHistory(snapshot, site).records):
                if since <= record.time <= until:
                    stopped = (
                        each for each in before.active if each.release not in record.releases
                    )
                    stops += ((each, record.time) for each in stopped)
        if site.public_key in ended and journal.last:
            stops += ((each, ended[site.public_key]) for each in journal.last.active)
        for active, time in stops:
            (row,) = rows_of(site.name, [active], workspace.roster)
            rows.append(replace(row, until=time))
    return rows


def _stations_ended(workspace: Workspace, since: datetime, until: datetime) -> dict[str, datetime]:
    """Return when each station was removed or reset in a period, by its public key."""
    ledger = workspace.ledger
    key_by_site: dict[str, str | None] = {}
    ended = {}
    kinds: tuple[type[SiteAdded | SiteRemoved], ...] = (SiteAdded, SiteRemoved)
    for found in ledger.find(*kinds, until=until):
        event = found.event
        old = key_by_site.get(event.site)
        new = key_by_site[event.site] = event.public_key if isinstance(event, SiteAdded) else None
        if old and old != new and found.time >= since:
            ended[old] = found.time
    is_enrolled = set(key_by_site.values())
    return {key: time for key, time in ended.items() if key not in is_enrolled}


def _windows(
    workspace: Workspace, release: Release, sites: Sequence[Site], contacts: Contacts
) -> list[Window]:
    if not sites:
        return []
    snapshot = workspace.snapshot
    resumes = workspace.resumes()
    heartbeats = workspace.heartbeats()
    orders = (each.event.order for each in snapshot.traffic(Ordered, inspection=release.inspection))
    sent_to = {order.station for order in orders if order.release == release}
    if not resumes:  # After a restore, an order may be lost, so every station must be looked at.
        sites = [site for site in sites if site.station in sent_to]

    windows = []
    for site in sites:
        history = StationHistory(snapshot, site)
        up_to_date = is_up_to_date(site, contacts, heartbeats)
        windows += windows_of(history, release, up_to_date=up_to_date)
        if resumes and not up_to_date and site.name in contacts:
            windows += _unknown_since_restore(history, resumes[0])
    return windows


def _unknown_since_restore(history: StationHistory, resume: FoundEntry[Resumed]) -> list[Window]:
    """Return an open window if no receipt of the station has arrived since the resume."""
    if max(history.entries.values(), default=0) >= resume.number:
        return []
    since = history.records[-1].time if history.records else resume.time
    why = (
        "The registry has received no records from this station since a restore. "
        "Orders for the station may have been lost."
    )
    return [Window(history.site.name, since).doubt(why)]


def _active_by_summary(
    snapshot: LedgerSnapshot,
    site: Site,
    at: datetime,
    releases: Mapping[int, Release],
    *,
    up_to_date: bool,
) -> list[Active] | None:
    """Return what a station ran then, without reading its receipts. That is much faster.

    Return None if the snapshot's summary of the journal is not enough to be certain.
    """
    view = snapshot.view_of(site)
    last = view.journal.last
    records_cover_that_time = up_to_date or (last is not None and at < last.time)
    had_open_order = any(signed.unverified(Order).time <= at for signed in view.pending)
    if not snapshot.has_certain_history(site) or not records_cover_that_time or had_open_order:
        return None
    switch = next((each for each in reversed(view.journal.switches) if each.time <= at), None)
    running_since = switch.active if switch else {}
    if not running_since.keys() <= releases.keys():
        return None
    active = [Active(releases[key], since) for key, since in running_since.items()]
    return sorted(active, key=lambda each: each.release.inspection)


def _uncertainties(
    history: StationHistory, active: Sequence[Active], at: datetime, *, up_to_date: bool
) -> list[str]:
    """Return the notes of each window that covers the time, and name other possible packages."""
    running = {each.release for each in active}
    notes = []
    for release in dict.fromkeys(signed.unverified(Order).release for signed in history.orders):
        for window in windows_of(history, release, up_to_date=up_to_date):
            if not window.covers(at):
                continue
            if release in running:
                notes += window.notes
            else:
                notes.append(" ".join([f"{release} may have been running.", *window.notes]))
    return notes
