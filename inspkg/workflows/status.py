"""What each site runs, or ran, what has yet to reach it, and where a package has been."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from inspkg.reports.wording import when
from inspkg.station_status import SiteStatus, notes_of, rows_of, station_rows
from inspkg.workflows import lookup
from inspkg.workflows.receipts import hear_from_all
from inspkg.workspace import Workspace
from inspkg_packager.errors import listing
from inspkg_packager.manifest import Release
from inspkg_packager.station.folder import Station
from inspkg_packager.thresholds import changes_as_text
from inspkg_registry.entries import Exported, ThresholdsSet
from inspkg_registry.hearing import Hearing, backed_out_at
from inspkg_registry.sites import all_stations, invitations, require_known, sites
from inspkg_registry.windows import Window, windows_of


@dataclass(frozen=True)
class Status:
    rows: list[SiteStatus] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # about what has no row


def status(workspace: Workspace, site: str | None = None, at: datetime | None = None) -> Status:
    ledger = workspace.ledger
    require_known(ledger, site)
    heard, report = hear_from_all(workspace, site), Status()
    for each in sites(ledger, at, site).values():
        station, hearing, roster = heard.get(each.name), Hearing(ledger, each), ledger.roster()
        live = isinstance(station, Station) and at is None
        rows = (
            station_rows(station)
            if live and isinstance(station, Station)
            else rows_of(hearing.last(at), roster)
        )
        notes = [*_doubts(hearing, station, at), *([] if at else _outstanding(workspace, hearing))]
        for row in rows:
            row.notes.extend(notes + ([] if at else _yet_to_arrive(workspace, row)))
            row.pending.extend([] if at else (str(order.release) for order in hearing.pending[-1:]))
        report.rows.extend(rows)
        if not rows:
            report.notes.append(" ".join([f"{each.name}: nothing applied.", *notes]))
    if at is None:
        report.notes.extend(
            f"{name}: pending; it has yet to enroll." for name in invitations(ledger, site)
        )
    if at is None and site is None:
        report.notes.extend(_unplaced(workspace, {row.inspection for row in report.rows}))
    return report


def where(workspace: Workspace, package: str | Path) -> tuple[Release, list[Window]]:
    """Every site and time window in which a package ran, or may have."""
    release, heard = lookup.release_named(workspace, package), hear_from_all(workspace)
    windows = []
    for station in all_stations(workspace.ledger):
        hearing, now = Hearing(workspace.ledger, station), heard.get(station.name)
        found, last = windows_of(hearing, release), hearing.last()
        if (
            found
            and last
            and not (isinstance(now, Station) and now.state.station == station.key.id)
        ):
            # Unheard, it may have stopped since, or come back by a rollback.
            found[-1].doubt(f"Nothing has been heard from the station since {when(last.time)}.")
        windows += found
    return release, windows


def _doubts(hearing: Hearing, station: Station | str | None, at: datetime | None) -> Iterator[str]:
    last = hearing.last()
    if isinstance(station, str):
        yield f"This is the last that was heard from it. {station}"
    elif hearing.site.folder is None and last and (at is None or at > last.time):
        yield f"It has no network; its last receipt is from {when(last.time)}."
    if hearing.gaps:
        yield f"Receipts are missing for its journal records {listing(hearing.gaps)}."
    if at and any(record.clock_is_off for record in hearing.records):
        yield "Its clock has been wrong, so times are in doubt; history has the order."


def _outstanding(workspace: Workspace, hearing: Hearing) -> Iterator[str]:
    for order in hearing.pending[-1:]:
        if order.heard < hearing.last_rollback:
            yield f"The order for {order.release} is void: the station has rolled back since."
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
    notes = []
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
