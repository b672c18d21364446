"""What each site runs, or ran, what has yet to reach it, and where a package has been."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from inspkg.reports.wording import when
from inspkg.station_status import SiteStatus, notes_of, rows_of, station_rows
from inspkg.workflows import lookup
from inspkg.workflows.receipts import Heard, hear_from_all
from inspkg.workspace import Workspace
from inspkg_packager.errors import listing
from inspkg_packager.manifest import Release
from inspkg_packager.station.folder import Station
from inspkg_packager.station.records import Order
from inspkg_packager.thresholds import changes_as_text
from inspkg_registry.entries import Exported, Resumed, SiteAdded, ThresholdsSet
from inspkg_registry.hearing import Hearing, backed_out_at
from inspkg_registry.sites import Site, all_stations, invitations, require_known, sites
from inspkg_registry.windows import Window, windows_of

log = logging.getLogger("inspkg")


@dataclass(frozen=True)
class Status:
    rows: list[SiteStatus] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # about what has no row

    def add(self, site: str, rows: list[SiteStatus], notes: list[str]) -> None:
        self.rows.extend(rows)
        if not rows:
            self.notes.append(" ".join([f"{site}: no package on record.", *notes]))


def status(workspace: Workspace, site: str | None = None, at: datetime | None = None) -> Status:
    ledger = workspace.ledger
    require_known(ledger, site)
    heard, report = hear_from_all(workspace, site), Status()
    if at:
        return _status_at(workspace, site, at.astimezone(), heard)
    for each in sites(ledger, name=site).values():
        station, hearing = heard.get(each.name), Hearing(ledger, each)
        live = station if isinstance(station, Station) else None
        rows = (
            station_rows(live, ledger.roster())
            if live
            else rows_of(hearing.last(), ledger.roster())
        )
        notes = [*_doubts(hearing, station), *_outstanding(workspace, hearing)]
        for row in rows:
            row.notes.extend(notes + _yet_to_arrive(workspace, row))
            pending = (order for order in hearing.pending[-1:] if not hearing.void(order))
            row.pending.extend(str(order.unverified(Order).release) for order in pending)
        report.add(each.name, rows, notes)
    report.notes.extend(
        f"{name}: pending; it has yet to enroll." for name in invitations(ledger, site)
    )
    if site is None:
        report.notes.extend(_unplaced(workspace, {row.inspection for row in report.rows}))
    return report


def where(workspace: Workspace, package: str | Path) -> tuple[Release, list[Window]]:
    """Every site and time window in which a package ran, or may have."""
    release, heard, ledger = (
        lookup.release_named(workspace, package),
        hear_from_all(workspace),
        workspace.ledger,
    )
    resumed, windows = ledger.find(Resumed), []
    for station in all_stations(ledger):
        hearing, live = Hearing(ledger, station), _is_live(station, heard)
        windows += windows_of(hearing, release, up_to_date=live)
        newest = max(hearing.entries.values(), default=0)
        if resumed and not live and station.name in heard and newest < resumed[0].number:
            since = hearing.records[-1].time if hearing.records else resumed[0].time
            why = "It has not been heard since a restore, and orders for it may have been lost."
            windows.append(Window(station.name, since).doubt(why))
    if resumed:
        log.warning(
            "The registry was once restored. A site added after that backup may be unknown."
        )
    return release, windows


def _status_at(workspace: Workspace, site: str | None, at: datetime, heard: Heard) -> Status:
    """What the receipts say ran then, and what else may have."""
    ledger, report = workspace.ledger, Status()
    enrolled = {each.key.id for each in sites(ledger, at, site).values()}
    for station in all_stations(ledger, site):
        hearing, live = Hearing(ledger, station), _is_live(station, heard)
        # A station that was recovered after a restore has records from before its enrollment.
        added = ledger.latest(SiteAdded, station=station.key.id, until=at)
        record = hearing.last(at) if station.key.id in enrolled or not added else None
        notes = []
        for release in dict.fromkeys(signed.unverified(Order).release for signed in hearing.orders):
            for window in windows_of(hearing, release, up_to_date=live):
                if window.covers(at) and record and release in record.releases:
                    notes += window.notes
                elif window.covers(at):
                    notes.append(" ".join([f"{release} may have been running.", *window.notes]))
        rows = rows_of(record, ledger.roster())
        for row in rows:
            row.notes.extend(notes)
        if rows or notes or station.key.id in enrolled:
            report.add(station.name, rows, notes)
    return report


def _is_live(site: Site, heard: Heard) -> bool:
    station = heard.get(site.name)
    return isinstance(station, Station) and station.state.station == site.key.id


def _doubts(hearing: Hearing, station: Station | str | None) -> Iterator[str]:
    if isinstance(station, str):
        yield f"This is the last that was heard from it. {station}"
    elif station is None and (last := hearing.last()):
        yield f"It has no network; its last receipt is from {when(last.time)}."
    if hearing.gaps:
        yield f"Receipts are missing for its journal records {listing(hearing.gaps)}."


def _outstanding(workspace: Workspace, hearing: Hearing) -> Iterator[str]:
    for signed in hearing.pending[-1:]:
        order = signed.unverified(Order)
        if why := hearing.void(signed):
            yield f"The order for {order.release} is void: {why}."
        elif hearing.site.folder:
            yield f"{order.release} was ordered, but not installed; apply it again."
        else:
            yield f"{order.release} is pending since {when(order.time)}: no receipt has come back."
    if not hearing.updates >= workspace.ledger.roster().updates.keys():
        yield "It is not known to have the newest keys and revocations; see `inspkg site update`."
    yield from notes_of(hearing.records)


def _yet_to_arrive(workspace: Workspace, row: SiteStatus) -> list[str]:
    last = lookup.last_export(workspace, row.inspection)
    running = workspace.ledger.latest(Exported, package=row.sha256)
    notes = [] if running else ["Its export was lost in a restore; the name may be another's now."]
    if last and running and last.release.version > row.version:
        changes = changes_as_text(running.event.thresholds, last.thresholds)
        marked = last.release in backed_out_at(workspace.ledger, row.site)
        fate = "was backed out here" if marked else "is not applied"
        fate = "is revoked" if last.release in workspace.ledger.roster().revoked else fate
        notes.append(f"{last.release}{f' ({changes})' if changes else ''} {fate}.")
    return notes + _unexported(workspace, row.inspection, last)


def _unplaced(workspace: Workspace, running: set[str]) -> Iterator[str]:
    known = {found.event.inspection for found in workspace.ledger.find(ThresholdsSet)}
    for name in sorted(known - running):
        last = lookup.last_export(workspace, name)
        waiting = _unexported(workspace, name, last) or [f"{last and last.release} is exported."]
        yield f"{name} runs at no site. {waiting[0]}"


def _unexported(workspace: Workspace, inspection: str, last: Exported | None) -> list[str]:
    now = lookup.thresholds_of(workspace, inspection)
    changes = changes_as_text(last.thresholds if last else {}, now)
    return [f"Changed but not yet exported: {changes}."] if changes else []
