"""Says what a station runs and what is wrong there, using only the station's folder."""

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

# The most serious comes first. People see "silent" as "no contact", and "held" as "rolled back".
Condition = Literal["revoked", "failed", "silent", "held", "pending", "invited", "idle", "ok"]


@dataclass
class InspectionStatus:
    """One inspection that runs at one site."""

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
    thresholds: dict[str, float] = field(default_factory=dict)  # at this site, from the registry
    approved_by: list[str] = field(default_factory=list)
    declined: bool = False
    until: datetime | None = None  # when it stopped, if that was in the period that was asked for


def rows_of(site: str, running: Iterable[Active], roster: Roster) -> list[InspectionStatus]:
    """Return a row for each active package, with a note if the package is revoked."""
    rows = []
    for active in running:
        release = active.release
        revocation = roster.revocation(release)
        row = InspectionStatus(
            site=site,
            inspection=release.inspection,
            version=release.version,
            sha256=release.sha256,
            since=active.since,
            revoked=bool(revocation),
        )
        if revocation:
            row.notes.append(f'{release} is REVOKED: "{revocation}".')
        rows.append(row)
    return rows


def station_rows(station: StationSnapshot, roster: Roster) -> list[InspectionStatus]:
    """Return a station's rows, with its packages on standby and what line programs have loaded."""
    state = station.state
    rows = rows_of(state.site, state.active.values(), roster)
    programs = running(station.folder)
    active = {row.sha256 for row in rows}
    for row in rows:
        row.standby = [str(spare) for spare in state.spares if spare in state.standby.values()]
        loaded = (program.release for program in programs)
        row.running = sorted({each.version for each in loaded if each.inspection == row.inspection})
        row.notes.extend(
            f"A line program (process {program.pid} on {program.host}) still has "
            f"{program.release} loaded. The program switches before it inspects the next part."
            for program in programs
            if program.release.sha256 not in active
        )
    return rows


def operator_notes(station: StationSnapshot) -> Iterator[str]:
    """Yield notes for an operator: faults, thresholds, possible switches and the last rollback."""
    state = station.state
    records = station.journal.records
    if station.unrecorded_damage:
        yield str(station.journal_damage)
    yield from fault_notes(reduce(Faults.after, records, Faults()))
    for release in state.releases:
        try:
            package = station.verify(release)
            whose = f", with the own values of {package.pattern}" if package.pattern else ""
            yield f"{release} has {as_text(package.thresholds)}{whose}."
            yield from old_rule_note(release, package.manifest.format, package.thresholds)
        except Refused as error:
            yield error.cause
        if earlier := state.rollback_target(release.inspection):
            yield f"A rollback of {release.inspection} would go back to {earlier}."
    for spare in state.spares:
        yield f"A changeover to {spare.inspection} would start {spare}."
    if state.format < FORMAT:
        yield (
            f"The station has the old format {state.format}. "
            "Before it can install new packages, run: inspkg station upgrade"
        )
    for record in reversed(records):
        if isinstance(record.act, RolledBack):
            act = record.act
            time = when(record.time)
            yield f'{record.who} rolled back {act.inspection} on {time}: "{act.reason}"'
            break


def fault_notes(faults: Faults) -> Iterator[str]:
    """Yield a note for each fault of a station."""
    check = faults.check
    if check and isinstance(check.act, Checked):
        yield f"The station check of {when(check.time)} FAILED: {' '.join(check.act.problems)}"
    for refusal in (faults.refused_withdrawal, faults.declined):
        if refusal and isinstance(refusal.act, Declined):
            order = refusal.act.order.unverified(Order)
            yield f"The station refused {order}. {refusal.act.cause}"
    if faults.restored:
        yield f"The file active.json did not match the journal until {when(faults.restored.time)}."


def old_rule_note(release: Release, package_format: int, thresholds: Thresholds) -> list[str]:
    """Return a warning if a format 1 package has thresholds for single classes."""
    if package_format > 1 or not per_class(thresholds):
        return []
    return [
        f"{release} is a format 1 package with the old rule for class thresholds. With that rule, "
        "a defect can pass if its score is split between classes. Export and apply a new version."
    ]
