"""What each site runs, or ran, and what has yet to reach it."""

from dataclasses import dataclass, field
from datetime import datetime

from inspkg.station_status import SiteStatus, rows_of, station_rows
from inspkg.workflows import lookup
from inspkg.workflows.receipts import hear_from_all
from inspkg.workspace import Workspace
from inspkg_packager.station.folder import Station
from inspkg_packager.thresholds import changes_as_text
from inspkg_registry.entries import Exported, Ordered, ThresholdsSet
from inspkg_registry.sites import Site, backed_out_at, last_record, records_of, require_known, sites


@dataclass(frozen=True)
class Status:
    rows: list[SiteStatus] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # about what has no row


def status(workspace: Workspace, site: str | None = None, at: datetime | None = None) -> Status:
    require_known(workspace.ledger, site)
    heard, report = hear_from_all(workspace, site), Status()
    for each in sites(workspace.ledger, at, site).values():
        station, notes = heard.get(each.name), []
        if isinstance(station, Station) and at is None:
            rows = station_rows(station)
            notes += _unanswered_order(workspace, each, station)
        else:
            rows = rows_of(last_record(workspace.ledger, each, at))
        if isinstance(station, str):
            notes.append(f"This is the last that was heard from it. {station}")
        if at and any(record.clock_is_off for record in records_of(workspace.ledger, each.name)):
            notes.append("Its clock has been wrong, so times are in doubt; history has the order.")
        for row in rows:
            row.notes.extend(notes + ([] if at else _yet_to_arrive(workspace, row)))
        report.rows.extend(rows)
        if not rows:
            report.notes.append(" ".join([f"{each.name}: nothing applied.", *notes]))
    if at is None and site is None:
        known = {found.event.inspection for found in workspace.ledger.find(ThresholdsSet)}
        for name in sorted(known - {row.inspection for row in report.rows}):
            last = lookup.last_export(workspace, name)
            waiting = _unexported(workspace, name, last) or [
                f"{last and last.release} is exported."
            ]
            report.notes.append(f"{name} runs at no site. {waiting[0]}")
    return report


def _unanswered_order(workspace: Workspace, site: Site, station: Station) -> list[str]:
    sent, answered = workspace.ledger.latest(Ordered, station=site.key.id), station.state.last_order
    if sent is None or (answered and answered.counter >= sent.event.order.counter):
        return []
    return [f"{sent.event.order.release} was ordered, but not installed; apply it again."]


def _yet_to_arrive(workspace: Workspace, row: SiteStatus) -> list[str]:
    last = lookup.last_export(workspace, row.inspection)
    running = workspace.ledger.latest(Exported, package=row.sha256)
    notes = []
    if last and running and last.release.version > row.version:
        changes = changes_as_text(running.event.thresholds, last.thresholds)
        marked = last.release in backed_out_at(workspace.ledger, row.site)
        fate = "was backed out here" if marked else "is not applied"
        notes.append(f"{last.release}{f' ({changes})' if changes else ''} {fate}.")
    return notes + _unexported(workspace, row.inspection, last)


def _unexported(workspace: Workspace, inspection: str, last: Exported | None) -> list[str]:
    now = lookup.thresholds_of(workspace, inspection)
    changes = changes_as_text(last.thresholds if last else {}, now)
    return [f"Changed but not yet exported: {changes}."] if changes else []
