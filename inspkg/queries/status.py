"""What each site runs, what has yet to reach it, and whether it needs someone."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from inspkg.line.status import (
    Condition,
    InspectionStatus,
    notes_of,
    old_rule_note,
    rows_of,
    station_rows,
)
from inspkg.queries.exposure import ran_at
from inspkg.queries.sites import Contacts, sites_like
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.base.times import when
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import RolledBack
from inspkg_packager.recipe.thresholds import changes_as_text
from inspkg_packager.station.rules.rolled_back import same_behavior
from inspkg_packager.station.snapshot import StationSnapshot
from inspkg_registry.ledger.entries import Exported, SiteInvited
from inspkg_registry.storage.heartbeats import Heartbeat
from inspkg_registry.views.sites import Link, Site
from inspkg_registry.views.stations.view import StationView


@dataclass(frozen=True)
class SiteStatus:
    site: str
    link: Link
    state: Condition
    releases: list[Release]
    since: datetime | None  # of its last switch
    pending: list[str]
    heard: datetime | None  # its agent's last call, or its last receipt
    notes: list[str]


@dataclass(frozen=True)
class Status:
    rows: list[InspectionStatus] = field(default_factory=list)  # one for each inspection that runs
    sites: list[SiteStatus] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # about what has no row

    def add(self, site: str, rows: list[InspectionStatus], notes: list[str]) -> None:
        self.rows.extend(rows)
        if not rows:
            self.notes.append(" ".join([f"{site}: no package on record.", *notes]))


def status_on_record(
    workspace: Workspace, contacts: Contacts, site: str | None = None, at: datetime | None = None
) -> Status:
    """Say what each site runs now, or ran at a time. `site` may be a prefix or a pattern."""
    names = sites_like(workspace, site)
    report = Status()
    if at:
        for found in ran_at(workspace, names, at.astimezone(), contacts):
            report.add(*found)
        return report
    survey, snapshot = _Survey(workspace), workspace.snapshot
    for name, each in snapshot.sites.items():
        if name in names:
            state, rows = survey.of_site(each, contacts.get(name))
            report.sites.append(state)
            report.add(name, rows, state.notes)
    for name, invited in snapshot.invitations.items():
        if name in names and name not in snapshot.sites:
            report.sites.append(state := survey.of_invitation(invited))
            report.notes.append(f"{name}: pending. {state.notes[0]}")
    if site is None:
        report.notes.extend(_unplaced(workspace, {row.inspection for row in report.rows}))
    report.sites.sort(key=lambda state: state.site)
    return report


class _Survey:
    """What is the same for all sites is looked up once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._snapshot = workspace, workspace.snapshot
        self._roster, self._seen = workspace.roster, workspace.heartbeats()
        self._answered = {each.invitation for each in workspace.pending_receipts()}
        self._yet_to_arrive = cache(self._look_ahead)

    def of_site(
        self, site: Site, heard: StationSnapshot | str | None
    ) -> tuple[SiteStatus, list[InspectionStatus]]:
        view, roster = self._snapshot.view_of(site), self._roster
        journal, marks = view.journal, self._snapshot.marks(site.name)
        seen = self._seen.get(site.station) if site.link == "agent" else None
        newest = journal.last
        if isinstance(heard, StationSnapshot):
            rows, releases = station_rows(heard, roster), heard.state.releases
        else:
            if view.forks and newest:
                newest = max(newest, *view.forks, key=lambda record: record.clock)
            rows = rows_of(site.name, newest.active if newest else (), roster)
            releases = newest.releases if newest else []
        pending = [str(signed.unverified(Order)) for signed in view.due(roster)]
        notes = [*_doubts(site, view, heard, seen), *self._outstanding(site, view)]
        unheard = isinstance(heard, str) or (site.link == "agent" and (not seen or seen.is_silent))
        facts: dict[Condition, object] = {
            "revoked": any(row.revoked for row in rows),
            "failed": journal.faults.check
            or (journal.faults.declined and not pending)
            or view.refused_withdrawal(roster)
            or (seen and seen.trouble),
            "silent": unheard,
            "pending": pending,
            "held": journal.open_rollback,
            "ok": rows,
        }
        state: Condition = next((state for state, holds in facts.items() if holds), "idle")
        state = "failed" if view.forks else state  # Nobody can say what each copy runs.
        own = [note for row in rows for note in row.notes]
        for row, release in zip(rows, releases, strict=True):
            row.state, row.pending = state, pending
            row.standby = [*map(str, self._waiting(site, view))]
            row.notes += notes + self._yet_to_arrive(
                release, frozenset(marks), frozenset(journal.standby.values()), journal.format
            )
        since = max((row.since for row in rows), default=None)
        last = seen.time if seen else journal.last.time if journal.last else None
        facts_of_site = (releases, since, pending, last, own + notes)
        return SiteStatus(site.name, site.link, state, *facts_of_site), rows

    def of_invitation(self, invited: SiteInvited) -> SiteStatus:
        note = "It has yet to enroll."
        if invited.code in self._answered:
            note = f"Its agent has called, and waits for: inspkg site accept {invited.site}"
        link: Link = "agent" if invited.agent else "offline"
        return SiteStatus(invited.site, link, "invited", [], None, [], None, [note])

    def _waiting(self, site: Site, view: StationView) -> list[Release]:
        """What is on standby, and may still be started."""
        marks, journal = self._snapshot.marks(site.name), view.journal
        waiting = (r for r in journal.standby.values() if r not in journal.releases)
        return [
            r for r in waiting if not same_behavior(marks, r) and not self._roster.revocation(r)
        ]

    def _outstanding(self, site: Site, view: StationView) -> Iterator[str]:
        if view.forks:
            copy = max(view.forks, key=lambda record: record.number)
            yield (
                f"Its folder was restored from an old copy, cloned or edited. That copy ran "
                f"{listing(copy.releases) or 'nothing'} on {when(copy.clock)}. Switch off any "
                f"clone, and then run: inspkg site reset {site.name}"
            )
        if invited := self._snapshot.invitations.get(site.name):
            yield f"It is being reset. {self.of_invitation(invited).notes[0]}"
        if waiting := self._waiting(site, view):
            yield f"It has {listing(waiting)} on standby."
        due = view.due(self._roster)
        for signed in view.pending:
            order, why = signed.unverified(Order), view.void(signed, self._roster)
            if why and (order.recall or signed == view.pending[-1]):
                yield f"The order for {order} is void: {why}."
            elif signed in due and site.folder:
                yield f"An order for {order} was not carried out; give it again."
            elif signed in due:
                yield f"The order for {order} is pending since {when(order.time)}."
        if provider := view.journal.provider:
            yield f"It was set at the line to use {provider}, whatever the gate ran on."
        if view.lacking:
            how = "; see `inspkg site update`" * (site.link != "agent")
            yield f"It is not known to have the newest keys and revocations{how}."
        if (record := view.journal.open_rollback) and isinstance(record.act, RolledBack):
            yield f'{record.who} rolled it back on {when(record.time)}: "{record.act.reason}"'
        yield from notes_of(view.journal.faults)

    def _look_ahead(
        self,
        release: Release,
        backed_out: frozenset[str],
        standby: frozenset[Release],
        station_format: int,
    ) -> list[str]:
        last = self._workspace.packages.last_export(release.inspection)
        running = self._workspace.packages.find_export(release.sha256)
        lost = "Its export was lost in a restore; the name may be another's now."
        export = running.event if running else None
        notes = old_rule_note(release, export.format, export.thresholds) if export else [lost]
        if (
            last
            and running
            and last.release.version > release.version
            and last.release not in standby
        ):
            changes = changes_as_text(running.event.thresholds, last.thresholds)
            fate = "was backed out here" if last.release.sha256 in backed_out else "is not applied"
            if last.format > station_format:
                fate += ", and needs `inspkg station upgrade` at the line PC"
            fate = "is revoked" if self._roster.revocation(last.release) else fate
            newer = "The newer " if "revoked" in fate else ""
            notes.append(f"{newer}{last.release}{f' ({changes})' if changes else ''} {fate}.")
        return notes + _unexported(self._workspace, release.inspection, last)


def _doubts(
    site: Site, view: StationView, heard: StationSnapshot | str | None, seen: Heartbeat | None
) -> Iterator[str]:
    if isinstance(heard, str) and not view.forks:
        yield f"This is the last that was heard from it. {heard}"
    elif site.link == "offline" and (last := view.journal.last):
        yield f"It has no network; its last receipt is from {when(last.time)}."
    elif site.link == "agent" and not seen:
        yield "Its agent has yet to call."
    elif seen and seen.is_silent:
        yield f"Its agent has been silent since {when(seen.time)}."
    if seen and seen.trouble:
        yield f"Its agent says: {seen.trouble}"
    if view.journal.gaps:
        yield f"Receipts are missing for its journal records {listing(view.journal.missing)}."


def _unplaced(workspace: Workspace, running: set[str]) -> Iterator[str]:
    known = workspace.inspections.names()
    for name in sorted(known - running):
        last = workspace.packages.last_export(name)
        waiting = _unexported(workspace, name, last) or [f"{last and last.release} is exported."]
        yield f"{name} runs at no site. {waiting[0]}"


def _unexported(workspace: Workspace, inspection: str, last: Exported | None) -> list[str]:
    now = workspace.inspections.thresholds(inspection)
    changes = changes_as_text(last.thresholds if last else {}, now)
    return [f"Changed but not yet exported: {changes}."] if changes else []
