"""status."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, open_workspace
from inspkg_packager.base.text import counted, listing
from inspkg_packager.base.times import when

if TYPE_CHECKING:
    from inspkg.line.status import InspectionStatus


@click.command(cls=Command)
@click.option("--site", help="Only these: a name, a prefix or a pattern.")
@options.station
@options.time_option("--at", "What ran at this time; a date alone means that day's end.", end=True)
def status(site: str | None, station: Path | None, at: datetime | None) -> None:
    """Show what each site runs, and what has yet to reach it.

    \b
    Example:
      inspkg status --at "2026-03-14 03:00"
    """
    from inspkg.line.status import Condition, for_the_next_shift, station_rows

    if station and (site or at):
        raise click.UsageError("--station shows that station as it is now; give it alone.")
    states: Counter[Condition] = Counter()
    if station:
        from inspkg_packager.station.folder import Station

        opened = Station.recovered(station)
        rows, notes = station_rows(opened, opened.roster), list(for_the_next_shift(opened))
    else:
        from inspkg.fleet.questions import status

        report = status(open_workspace(), site, at)
        rows, notes = report.rows, report.notes
        states.update(each.state for each in report.sites)
    output.result(rows)
    if at:
        output.say(f"At {when(at)}:")
    _show_status(rows)
    for note in notes:
        output.note(note)
    if states.total() > 1:
        counts = ", ".join(
            f"{states[state]} {state}" for state in get_args(Condition) if states[state]
        )
        output.say(f"{counted(states.total(), 'site')}: {counts}.")


def _show_status(rows: Sequence["InspectionStatus"]) -> None:
    if not rows:
        output.say("No site runs a package.")
        return
    loaded = "Running" if any(row.running for row in rows) else ""
    output.table(
        ("Site", "Active", "SHA-256", "Since", "State" if rows[0].state else "", loaded),
        (
            (
                *(row.site, f"{row.inspection}@{row.version}", row.sha256[:12]),
                *(
                    when(row.since),
                    row.state,
                    listing(f"{row.inspection}@{v}" for v in row.running),
                ),
            )
            for row in rows
        ),
    )
    sites_by_note: dict[str, dict[str, None]] = {}
    for row in rows:
        for note in row.notes:
            sites_by_note.setdefault(note, {})[row.site] = None
    for note, sites in sites_by_note.items():
        output.say(f"{listing(sites, 5)}: {note}", "yellow")
