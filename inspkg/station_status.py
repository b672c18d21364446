"""What a station runs, from its folder alone."""

from dataclasses import dataclass, field
from datetime import datetime

from inspkg_packager.station.folder import Station
from inspkg_packager.station.presence import running
from inspkg_packager.station.records import Declined, Order, Record


@dataclass(frozen=True)
class SiteStatus:
    site: str
    inspection: str
    version: int
    sha256: str
    since: datetime
    running: list[int] = field(default_factory=list)  # versions that line programs have loaded
    backed_out: list[int] = field(default_factory=list)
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
        marked = (r for r in station.state.backed_out if r.inspection == row.inspection)
        row.backed_out.extend(sorted(release.version for release in marked))
        row.notes.extend(
            f"A line program (process {p.pid} on {p.host}) still has {p.release} loaded; "
            "it switches at its next part."
            for p in programs
            if p.release.sha256 not in active
        )
        if station.pointer_restored:
            row.notes.append("active.json did not match the journal, and was put right.")
        if isinstance(last.act, Declined):
            refused = last.act.order.unverified(Order).release
            row.notes.append(f"The station refused {refused}: {last.act.cause}")
    return rows
