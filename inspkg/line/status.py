"""What a station runs, from its folder alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce
from typing import Literal

from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.times import when
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Active, Checked, Declined, RolledBack
from inspkg_packager.recipe.thresholds import Thresholds, as_text, per_class
from inspkg_packager.signing.trust import Roster
from inspkg_packager.station.files.journal import FORMAT
from inspkg_packager.station.files.presence import running
from inspkg_packager.station.rules.faults import Faults
from inspkg_packager.station.snapshot import StationSnapshot

# Gravest first. docs/fleet.md says what each one means.
Condition = Literal["revoked", "failed", "silent", "held", "pending", "invited", "idle", "ok"]


@dataclass
class InspectionStatus:
    site: str
    inspection: str
    version: int
    sha256: str
    since: datetime
    revoked: bool
    state: Condition | None = None  # of its site, as the registry sees it now
    pending: list[str] = field(default_factory=list)  # ordered, with no receipt yet
    running: list[int] = field(default_factory=list)  # versions that line programs have loaded
    standby: list[str] = field(default_factory=list)  # installed, and waiting for a changeover
    notes: list[str] = field(default_factory=list)


def rows_of(site: str, running: Iterable[Active], roster: Roster) -> list[InspectionStatus]:
    rows = []
    for active in running:
        release, revoked = active.release, roster.revocation(active.release)
        notes = [f'{release} is REVOKED: "{revoked}".'] if revoked else []
        named = (release.inspection, release.version, release.sha256)
        rows.append(InspectionStatus(site, *named, active.since, bool(revoked), notes=notes))
    return rows


def station_rows(station: StationSnapshot, roster: Roster) -> list[InspectionStatus]:
    rows, programs = (
        rows_of(station.state.site, station.state.active.values(), roster),
        running(station.folder),
    )
    active = {row.sha256 for row in rows}
    for row in rows:
        row.standby = [str(r) for r in station.state.spares if r in station.state.standby.values()]
        own = [p.release for p in programs if p.release.inspection == row.inspection]
        row.running.extend(sorted({release.version for release in own}))
        row.notes.extend(
            f"A line program (process {p.pid} on {p.host}) still has {p.release} loaded; "
            "it switches at its next part."
            for p in programs
            if p.release.sha256 not in active
        )
    return rows


def notes_of(faults: Faults) -> Iterator[str]:
    if (record := faults.check) and isinstance(record.act, Checked):
        yield f"Its check of {when(record.time)} FAILED: {' '.join(record.act.problems)}"
    for record in (faults.refused_withdrawal, faults.declined):
        if record and isinstance(record.act, Declined):
            yield f"It refused {record.act.order.unverified(Order)}. {record.act.cause}"
    if record := faults.restored:
        yield f"active.json did not match the journal until {when(record.time)}."


def old_rule_note(release: Release, package_format: int, thresholds: Thresholds) -> list[str]:
    if package_format > 1 or not per_class(thresholds):
        return []
    return [
        f"{release} is a format 1 package with the old rule for class thresholds, which can pass "
        "a defect whose score is split between classes. Export and apply a new version."
    ]


def for_the_next_shift(station: StationSnapshot) -> Iterator[str]:
    """The thresholds in force, where a switch would lead, and the last rollback that was made."""
    state, records = station.state, station.journal.records
    if station.unrecorded_damage:
        yield str(station.journal_damage)
    yield from notes_of(reduce(Faults.after, records, Faults()))
    for release in state.releases:
        try:
            package = station.verify(release)
            yield f"{release} has {as_text(package.thresholds)}."
            yield from old_rule_note(release, package.manifest.format, package.thresholds)
        except Refused as error:
            yield error.cause
        if earlier := state.rollback_target(release.inspection):
            yield f"A rollback of {release.inspection} would bring back {earlier}."
    for spare in state.spares:
        yield f"A changeover to {spare.inspection} would start {spare}."
    if state.format < FORMAT:
        yield f"The station has format {state.format}. For new packages: inspkg station upgrade"
    for record in reversed(records):
        if isinstance(record.act, RolledBack):
            yield f'{record.who} rolled back on {when(record.time)}: "{record.act.reason}"'
            break
