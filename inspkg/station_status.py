"""What a station runs, from its folder alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from inspkg.reports.wording import when
from inspkg_packager.errors import Refused, listing
from inspkg_packager.station.folder import Station
from inspkg_packager.station.presence import running
from inspkg_packager.station.records import Declined, Order, Record, Restored, RolledBack
from inspkg_packager.thresholds import as_text


@dataclass(frozen=True)
class SiteStatus:
    site: str
    inspection: str
    version: int
    sha256: str
    since: datetime
    running: list[int] = field(default_factory=list)  # versions that line programs have loaded
    notes: list[str] = field(default_factory=list)


def rows_of(record: Record | None) -> list[SiteStatus]:
    if record is None:
        return []
    return [
        SiteStatus(record.site, a.release.inspection, a.release.version, a.release.sha256, a.since)
        for a in record.active
    ]


def station_rows(station: Station) -> list[SiteStatus]:
    last, programs = station.journal.records[-1], running(station.folder)
    rows = rows_of(last)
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
        if isinstance(last.act, Restored):
            row.notes.append(f"active.json did not match the journal until {when(last.time)}.")
        if isinstance(last.act, Declined):
            refused = last.act.order.unverified(Order).release
            row.notes.append(f"The station refused {refused}: {last.act.cause}")
    return rows


def for_the_next_shift(station: Station) -> Iterator[str]:
    """The thresholds in force, where a rollback would lead, and the last one that was made."""
    state = station.state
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
