"""What a station runs, from its folder alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from typing import Literal

from inspkg.reports.wording import when
from inspkg_packager.errors import Refused, listing
from inspkg_packager.station.folder import Station
from inspkg_packager.station.presence import running
from inspkg_packager.station.records import (
    Active,
    Checked,
    Declined,
    Order,
    RolledBack,
)
from inspkg_packager.station.troubles import Troubles
from inspkg_packager.thresholds import as_text
from inspkg_packager.trust import Roster

# Gravest first. docs/fleet.md says what each one means.
State = Literal["revoked", "failed", "silent", "held", "pending", "invited", "idle", "ok"]


@dataclass
class SiteStatus:
    site: str
    inspection: str
    version: int
    sha256: str
    since: datetime
    revoked: bool
    state: State | None = None  # of its site, as the registry sees it now
    pending: list[str] = field(default_factory=list)  # ordered, with no receipt yet
    running: list[int] = field(default_factory=list)  # versions that line programs have loaded
    notes: list[str] = field(default_factory=list)


def rows_of(site: str, running: Iterable[Active], roster: Roster) -> list[SiteStatus]:
    rows = []
    for active in running:
        release, revoked = active.release, roster.revoked.get(active.release)
        notes = [f'{release} is REVOKED: "{revoked.reason}".'] if revoked else []
        named = (release.inspection, release.version, release.sha256)
        rows.append(SiteStatus(site, *named, active.since, bool(revoked), notes=notes))
    return rows


def station_rows(station: Station, roster: Roster) -> list[SiteStatus]:
    rows, programs = (
        rows_of(station.state.site, station.journal.records[-1].active, roster),
        running(station.folder),
    )
    active = {row.sha256 for row in rows}
    for row in rows:
        own = [p.release for p in programs if p.release.inspection == row.inspection]
        row.running.extend(sorted({release.version for release in own}))
        row.notes.extend(
            f"A line program (process {p.pid} on {p.host}) still has {p.release} loaded; "
            "it switches at its next part."
            for p in programs
            if p.release.sha256 not in active
        )
    return rows


def notes_of(troubles: Troubles) -> Iterator[str]:
    if (record := troubles.check) and isinstance(record.act, Checked):
        yield f"Its check of {when(record.time)} FAILED: {' '.join(record.act.problems)}"
    for record in (troubles.unrecalled, troubles.declined):
        if record and isinstance(record.act, Declined):
            yield f"It refused {record.act.order.unverified(Order)}. {record.act.cause}"
    if record := troubles.restored:
        yield f"active.json did not match the journal until {when(record.time)}."


def for_the_next_shift(station: Station) -> Iterator[str]:
    """The thresholds in force, where a rollback would lead, and the last one that was made."""
    state = station.state
    yield from notes_of(reduce(Troubles.after, station.journal.records, Troubles()))
    for name, slot in state.active.items():
        try:
            yield f"{slot.release} has {as_text(station.verify(slot.release).thresholds)}."
        except Refused as error:
            yield error.cause
        if earlier := state.restorable(name):
            yield f"A rollback of {name} would bring back {listing(earlier)}."
    if state.last_rollback:
        record = station.journal.records[state.last_rollback - 1]
        assert isinstance(record.act, RolledBack)
        yield f'{record.who} rolled back on {when(record.time)}: "{record.act.reason}"'
