"""What each site runs, what has yet to reach it, and whether it needs someone."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from inspkg.fleet.receipts import hear_from_all
from inspkg.line.status import (
    Condition,
    InspectionStatus,
    notes_of,
    old_rule_note,
    rows_of,
    station_rows,
)
from inspkg.queries.exposure import ran_at
from inspkg.queries.sites import sites_like
from inspkg.workspace import lookup
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.base.times import when
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import RolledBack
from inspkg_packager.recipe.thresholds import changes_as_text
from inspkg_packager.station.folder import Station
from inspkg_packager.station.rules.rolled_back import same_behavior
from inspkg_registry.ledger.entries import Exported, SiteInvited, ThresholdsSet
from inspkg_registry.storage.heartbeats import Heartbeat, heartbeats
from inspkg_registry.storage.pending_receipts import pending_receipts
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


def status(workspace: Workspace, site: str | None = None, at: datetime | None = None) -> Status:
    """`site` may be a prefix or a pattern."""
    names = sites_like(workspace, site)
    heard, report = hear_from_all(workspace, names), Status()
    if at:
        for found in ran_at(workspace, names, at.astimezone(), heard):
            report.add(*found)
        return report
    survey, overview = _Survey(workspace), workspace.overview
    for name, each in overview.sites.items():
        if name in names:
            state, rows = survey.of_site(each, heard.get(name))
            report.sites.append(state)
            report.add(name, rows, state.notes)
    for name, invited in overview.invitations.items():
        if name in names and name not in overview.sites:
            report.sites.append(state := survey.of_invitation(invited))
            report.notes.append(f"{name}: pending. {state.notes[0]}")
    if site is None:
        report.notes.extend(_unplaced(workspace, {row.inspection for row in report.rows}))
    report.sites.sort(key=lambda state: state.site)
    return report


class _Survey:
    """What is the same for all sites is looked up once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._overview = workspace, workspace.overview
        self._roster, self._seen = workspace.ledger.roster(), heartbeats(workspace.ledger.database)
        self._answered = {each.invitation for each in pending_receipts(workspace.ledger.database)}
        self._yet_to_arrive = cache(self._look_ahead)

    def of_site(
        self, site: Site, heard: Station | str | None
    ) -> tuple[SiteStatus, list[InspectionStatus]]:
        tracked, roster = self._overview.tracked(site), self._roster
        journal, marks = tracked.journal, self._overview.marks(site.name)
        seen = self._seen.get(site.station) if site.link == "agent" else None
        newest = journal.last
        if isinstance(heard, Station):
            rows, releases = station_rows(heard, roster), heard.state.releases
        else:
            if tracked.forks and newest:
                newest = max(newest, *tracked.forks, key=lambda record: record.clock)
            rows = rows_of(site.name, newest.active if newest else (), roster)
            releases = newest.releases if newest else []
        pending = [str(signed.unverified(Order)) for signed in tracked.due(roster)]
        notes = [*_doubts(site, tracked, heard, seen), *self._outstanding(site, tracked)]
        unheard = isinstance(heard, str) or (site.link == "agent" and (not seen or seen.is_silent))
        facts: dict[Condition, object] = {
            "revoked": any(row.revoked for row in rows),
            "failed": journal.troubles.check
            or (journal.troubles.declined and not pending)
            or tracked.unrecalled(roster)
            or (seen and seen.trouble),
            "silent": unheard,
            "pending": pending,
            "held": journal.held_by,
            "ok": rows,
        }
        state: Condition = next((state for state, holds in facts.items() if holds), "idle")
        state = "failed" if tracked.forks else state  # Nobody can say what each copy runs.
        own = [note for row in rows for note in row.notes]
        for row, release in zip(rows, releases, strict=True):
            row.state, row.pending = state, pending
            row.standby = [*map(str, self._waiting(site, tracked))]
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

    def _waiting(self, site: Site, tracked: StationView) -> list[Release]:
        """What is on standby, and may still be started."""
        marks, journal = self._overview.marks(site.name), tracked.journal
        waiting = (r for r in journal.standby.values() if r not in journal.releases)
        return [
            r for r in waiting if not same_behavior(marks, r) and not self._roster.revocation(r)
        ]

    def _outstanding(self, site: Site, tracked: StationView) -> Iterator[str]:
        if tracked.forks:
            copy = max(tracked.forks, key=lambda record: record.number)
            yield (
                f"Its folder was restored from an old copy, cloned or edited. That copy ran "
                f"{listing(copy.releases) or 'nothing'} on {when(copy.clock)}. Switch off any "
                f"clone, and then run: inspkg site reset {site.name}"
            )
        if invited := self._overview.invitations.get(site.name):
            yield f"It is being reset. {self.of_invitation(invited).notes[0]}"
        if waiting := self._waiting(site, tracked):
            yield f"It has {listing(waiting)} on standby."
        due = tracked.due(self._roster)
        for signed in tracked.pending:
            order, why = signed.unverified(Order), tracked.void(signed, self._roster)
            if why and (order.recall or signed == tracked.pending[-1]):
                yield f"The order for {order} is void: {why}."
            elif signed in due and site.folder:
                yield f"An order for {order} was not carried out; give it again."
            elif signed in due:
                yield f"The order for {order} is pending since {when(order.time)}."
        if provider := tracked.journal.provider:
            yield f"It was set at the line to use {provider}, whatever the gate ran on."
        if tracked.lacking:
            how = "; see `inspkg site update`" * (site.link != "agent")
            yield f"It is not known to have the newest keys and revocations{how}."
        if (record := tracked.journal.held_by) and isinstance(record.act, RolledBack):
            yield f'{record.who} rolled it back on {when(record.time)}: "{record.act.reason}"'
        yield from notes_of(tracked.journal.troubles)

    def _look_ahead(
        self,
        release: Release,
        backed_out: frozenset[str],
        standby: frozenset[Release],
        station_format: int,
    ) -> list[str]:
        last = lookup.last_export(self._workspace, release.inspection)
        running = self._workspace.ledger.latest(Exported, package=release.sha256)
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
    site: Site, tracked: StationView, heard: Station | str | None, seen: Heartbeat | None
) -> Iterator[str]:
    if isinstance(heard, str) and not tracked.forks:
        yield f"This is the last that was heard from it. {heard}"
    elif site.link == "offline" and (last := tracked.journal.last):
        yield f"It has no network; its last receipt is from {when(last.time)}."
    elif site.link == "agent" and not seen:
        yield "Its agent has yet to call."
    elif seen and seen.is_silent:
        yield f"Its agent has been silent since {when(seen.time)}."
    if seen and seen.trouble:
        yield f"Its agent says: {seen.trouble}"
    if tracked.journal.gaps:
        yield f"Receipts are missing for its journal records {listing(tracked.journal.missing)}."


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
