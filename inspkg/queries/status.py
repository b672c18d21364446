"""Says what each site runs, what has not reached it yet, and whether it needs attention.

This module decides each site's state. `status_notes` writes the sentences that explain it.
"""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from inspkg.line.operating.status import Condition, InspectionStatus, rows_of, station_rows
from inspkg.queries import status_notes
from inspkg.queries.errors import StationNeedsRepair
from inspkg.queries.exposure import ran_at, stopped_between
from inspkg.queries.overdue import overdue_thresholds
from inspkg.queries.revoked_at_sites import SiteRevocations
from inspkg.queries.sites import ContactResult, Contacts, sites_like
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import natural_key
from inspkg_packager.protocol.orders import Order
from inspkg_packager.recipe.errors import OverlappingPatterns
from inspkg_packager.recipe.site_thresholds import matches
from inspkg_packager.station.rules.rolled_back import same_behavior
from inspkg_packager.station.snapshot import StationSnapshot
from inspkg_registry.ledger.entries import SiteInvited
from inspkg_registry.storage.heartbeats import Heartbeat
from inspkg_registry.views.sites import Link, Site
from inspkg_registry.views.stations.view import StationView


@dataclass(frozen=True)
class SiteStatus:
    """The state of one site, with notes that explain it."""

    site: str
    link: Link
    state: Condition
    releases: list[Release]
    since: datetime | None  # the time of its last switch
    pending: list[str]  # orders that have no receipt yet
    heard: datetime | None  # the last contact of its agent, or the time of its last receipt
    notes: list[str]


@dataclass(frozen=True)
class Status:
    """What a group of sites runs."""

    rows: list[InspectionStatus] = field(default_factory=list)  # one for each inspection that runs
    sites: list[SiteStatus] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # about sites and inspections that have no row

    def add(self, site: str, rows: list[InspectionStatus], notes: list[str]) -> None:
        """Add a site's rows. If it has none, add a note that says so."""
        self.rows.extend(rows)
        if not rows:
            self.notes.append(" ".join([f"{site}: No package is recorded as running.", *notes]))


def recorded_status(
    workspace: Workspace,
    contacts: Contacts,
    site: str | None = None,
    at: datetime | None = None,
    since: datetime | None = None,
) -> Status:
    """Say what each site runs now, or ran at a time. `site` may be a prefix or a pattern.

    With `since`, also list what stopped running between that time and `at`.
    """
    names = sites_like(workspace, site)
    report = Status()
    if at:
        for name, rows, notes in ran_at(workspace, names, at.astimezone(), contacts):
            report.add(name, rows, notes)
        if since:
            report.rows.extend(
                stopped_between(workspace, names, since.astimezone(), at.astimezone())
            )
            report.rows.sort(key=lambda row: (row.site, row.inspection, row.since))
        _add_thresholds_and_approvers(workspace, report.rows)
        _add_declines(workspace, report.rows)
        return report

    snapshot = workspace.snapshot
    enrolled = snapshot.sites
    reader = _StatusReader(workspace)
    for name, each in enrolled.items():
        if name in names:
            status, rows = reader.of_site(each, contacts.get(name))
            report.sites.append(status)
            report.add(name, rows, status.notes)
    for name, invitation in snapshot.invitations.items():
        if name in names and name not in enrolled:
            status = reader.of_invitation(invitation)
            report.sites.append(status)
            report.notes.append(f"{name}: pending. {status.notes[0]}")
    if site is None:
        running = {row.inspection for row in report.rows}
        report.notes.extend(status_notes.unused_inspections(workspace, running))
        shown = {note for row in report.rows for note in row.notes}
        overdue = (each.message for each in overdue_thresholds(workspace))
        report.notes.extend(note for note in overdue if note not in shown)
    _add_thresholds_and_approvers(workspace, report.rows)
    report.sites.sort(key=lambda status: natural_key(status.site))
    return report


def _add_thresholds_and_approvers(workspace: Workspace, rows: list[InspectionStatus]) -> None:
    find_export = cache(workspace.packages.find_export)

    @cache
    def approvers(release: Release) -> list[str]:
        approvals = workspace.packages.approvals(release).items()
        names = (workspace.roster.name(signed.key) for signed, fault in approvals if fault is None)
        return list(dict.fromkeys(names))

    for row in rows:
        if found := find_export(row.sha256):
            row.thresholds = found.event.thresholds_at(row.site)
            row.approved_by = approvers(found.event.release)


def _add_declines(workspace: Workspace, rows: list[InspectionStatus]) -> None:
    @cache
    def notes(sha256: str) -> list[str]:
        found = workspace.packages.find_export(sha256)
        return workspace.packages.decline_sentences(found.event.release) if found else []

    for row in rows:
        row.declined = bool(notes(row.sha256))
        row.notes = [*notes(row.sha256), *row.notes]


class _StatusReader:
    """Gives the status of one site after another, and looks up shared facts only once."""

    def __init__(self, workspace: Workspace) -> None:
        self._snapshot = workspace.snapshot
        self._roster = workspace.roster
        self._heartbeats = workspace.heartbeats()
        self._answered_invitations = {each.invitation for each in workspace.pending_receipts()}
        self._workspace = workspace
        self._revocations = SiteRevocations(workspace)
        self._patterns = cache(self._patterns_of)
        self._decline_notes = cache(workspace.packages.decline_sentences)
        self._package_notes: dict[object, list[str]] = {}

    def of_site(
        self, site: Site, contact: ContactResult
    ) -> tuple[SiteStatus, list[InspectionStatus]]:
        """Return the status of an enrolled site, and a row for each inspection that it runs."""
        view = self._snapshot.view_of(site)
        journal = view.journal
        heartbeat = self._heartbeats.get(site.station) if site.link == "agent" else None
        rows, releases = self._running(site, view, contact)
        for row, release in zip(rows, releases, strict=True):
            if reason := self._revocations.reason(site.name, release):
                row.revoked = True
                row.notes.append(reason)
            row.declined = bool(self._decline_notes(release))
            row.notes += self._decline_notes(release)
        orders = [signed.unverified(Order) for signed in view.due(self._roster)]
        pending = [str(order) for order in orders]
        standby = self._usable_standby(site, view)
        state = self._state(site, view, contact, heartbeat, rows, pending)
        site_notes = [
            *(note for o in orders if o.installs for note in self._decline_notes(o.release)),
            *status_notes.of_contact(site, view, contact, heartbeat),
            *status_notes.of_station(site, view, self._roster, standby, self._reset_note(site)),
        ]
        last_contact = heartbeat or journal.last
        status = SiteStatus(
            site=site.name,
            link=site.link,
            state=state,
            releases=releases,
            since=max((row.since for row in rows), default=None),
            pending=pending,
            heard=last_contact.time if last_contact else None,
            notes=[note for row in rows for note in row.notes] + site_notes,
        )
        for row, release in zip(rows, releases, strict=True):
            row.state = state
            row.pending = pending
            row.standby = [str(each) for each in standby]
            row.notes += site_notes
            row.notes += self._notes_on(release, site, view)
        return status, rows

    def _notes_on(self, release: Release, site: Site, view: StationView) -> list[str]:
        """Return the notes on a package. They are the same for sites that are alike."""
        rolled_back = frozenset(self._snapshot.marks(site.name))
        standby = frozenset(view.journal.standby.values())
        patterns = frozenset(p for p in self._patterns(release.inspection) if matches(site.name, p))
        alike = (release, patterns, rolled_back, standby, view.journal.format)
        if alike not in self._package_notes:
            try:
                self._package_notes[alike] = status_notes.of_package(
                    self._workspace,
                    release,
                    site.name,
                    rolled_back=rolled_back,
                    standby=standby,
                    station_format=view.journal.format,
                )
            except OverlappingPatterns as error:  # The site was added after the patterns.
                return [str(error)]
        return self._package_notes[alike]

    def _patterns_of(self, inspection: str) -> set[str]:
        changes = self._workspace.inspections.threshold_entries(inspection)
        return {found.event.site for found in changes if found.event.site}

    def of_invitation(self, invitation: SiteInvited) -> SiteStatus:
        """Return the status of a site whose station has not enrolled yet."""
        return SiteStatus(
            site=invitation.site,
            link="agent" if invitation.agent else "offline",
            state="invited",
            releases=[],
            since=None,
            pending=[],
            heard=None,
            notes=[self._invitation_note(invitation)],
        )

    def _running(
        self, site: Site, view: StationView, contact: ContactResult
    ) -> tuple[list[InspectionStatus], list[Release]]:
        """Return what a site runs: from its folder if that was read, else from its last record."""
        if isinstance(contact, StationNeedsRepair) and contact.station.pointer_is_current:
            contact = contact.station
        if isinstance(contact, StationSnapshot):
            return station_rows(contact, self._roster), contact.state.releases
        newest = view.journal.last
        if newest is None:
            return [], []
        if view.forks:
            newest = max(newest, *view.forks, key=lambda record: record.clock)
        return rows_of(site.name, newest.active, self._roster), newest.releases

    def _state(
        self,
        site: Site,
        view: StationView,
        contact: ContactResult,
        heartbeat: Heartbeat | None,
        rows: list[InspectionStatus],
        pending: list[str],
    ) -> Condition:
        """Return the most serious state that applies to a site."""
        faults = view.journal.faults
        # Nobody can be sure what such a station runs.
        if view.forks or isinstance(contact, StationNeedsRepair):
            return "failed"
        if any(row.revoked for row in rows):
            return "revoked"
        if (
            faults.check
            or (faults.declined and not pending)
            or view.refused_withdrawal(self._roster)
            or (heartbeat and heartbeat.trouble)
        ):
            return "failed"
        agent_is_missing = site.link == "agent" and (not heartbeat or heartbeat.is_overdue)
        if isinstance(contact, str) or agent_is_missing:
            return "silent"
        if pending:
            return "pending"
        if view.journal.open_rollback:
            return "held"
        return "ok" if rows else "idle"

    def _usable_standby(self, site: Site, view: StationView) -> list[Release]:
        """List the packages on standby that a changeover may still start."""
        marks = self._snapshot.marks(site.name)
        return [
            release
            for release in view.journal.standby.values()
            if release not in view.journal.releases
            and not same_behavior(marks, release)
            and not self._roster.revocation(release)
        ]

    def _reset_note(self, site: Site) -> str | None:
        """Return a note if the site has an open invitation, which means that it is being reset."""
        if invitation := self._snapshot.invitations.get(site.name):
            return f"The site is being reset. {self._invitation_note(invitation)}"
        return None

    def _invitation_note(self, invitation: SiteInvited) -> str:
        is_answered = invitation.code in self._answered_invitations
        return status_notes.of_invitation(invitation.site, is_answered=is_answered)
