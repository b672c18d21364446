"""The status command. With --station, it loads no SQL."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import get_args

import click

from inspkg.cli import options, output, tables
from inspkg.cli.base import Command
from inspkg.line.operating.status import Condition, InspectionStatus, operator_notes, station_rows
from inspkg.reports.states import state_in_words
from inspkg_packager.base.text import counted, listing
from inspkg_packager.base.times import parse_time, when
from inspkg_packager.recipe.thresholds import as_text
from inspkg_packager.station.folder import Station

_SITES_SHOWN = 5  # beside one note


@click.command(cls=Command)
@options.site_filter
@options.station
@click.option("--at", metavar="TIME", help="Show what ran at this time, or on this whole day.")
def status(site: str | None, station: Path | None, at: str | None) -> None:
    """Show what each site runs, and which orders are still pending.

    \b
    Example:
      inspkg status --at "2026-03-14 03:00"
    """
    if station:
        if site or at:
            raise click.UsageError("You cannot use --station with --site or --at.")
        opened = Station.recovered(station)
        _show_status(station_rows(opened, opened.roster), list(operator_notes(opened)))
        return
    from inspkg.cli.registry import open_workspace  # noqa: PLC0415 (loads SQL)
    from inspkg.fleet.questions import status as fleet_status  # noqa: PLC0415 (loads SQL)

    end = parse_time(at, end=True) if at else None
    start = parse_time(at, end=False) if at else None
    is_day = bool(start and end and end - start > timedelta(hours=1))
    report = fleet_status(open_workspace(), site, end, since=start if is_day else None)
    if end:
        output.say(f"On {at}:" if is_day else f"At {when(end)}:")
    _show_status(report.rows, report.notes)
    _show_totals([each.state for each in report.sites])


def _show_status(rows: Sequence[InspectionStatus], notes: Sequence[str]) -> None:
    output.result(rows)
    if rows:
        state = "State" if rows[0].state else ""
        running = "Running" if any(row.running for row in rows) else ""
        thresholds = "Thresholds" if any(row.thresholds for row in rows) else ""
        approvers = "Approved by" if any(row.approved_by for row in rows) else ""
        until = "Until" if any(row.until for row in rows) else ""
        header = (
            "Site",
            "Active",
            "SHA-256",
            "Since",
            until,
            state,
            running,
            thresholds,
            approvers,
        )
        tables.show(header, map(_cells, rows))
        _show_site_notes(rows)
    else:
        output.say("No running package was found.")
    for note in notes:
        output.note(note)


def _cells(row: InspectionStatus) -> tuple[str, ...]:
    return (
        row.site,
        f"{row.inspection}@{row.version}" + (" (DECLINED)" if row.declined else ""),
        output.short_id(row.sha256),
        when(row.since),
        when(row.until) if row.until else "",
        state_in_words(row.state) if row.state else "",
        listing(f"{row.inspection}@{version}" for version in row.running),
        as_text(row.thresholds),
        listing(row.approved_by),
    )


def _show_site_notes(rows: Sequence[InspectionStatus]) -> None:
    """Print each note once, with the sites that have it."""
    sites_by_note: dict[str, list[str]] = {}
    for row in rows:
        for note in row.notes:
            sites_by_note.setdefault(note, []).append(row.site)
    for note, sites in sites_by_note.items():
        output.say(f"{listing(dict.fromkeys(sites), _SITES_SHOWN)}: {note}", "yellow")


def _show_totals(states: Sequence[Condition]) -> None:
    if len(states) > 1:
        counts = Counter(states)
        present = (state for state in get_args(Condition) if counts[state])
        totals = ", ".join(f"{counts[state]} {state_in_words(state)}" for state in present)
        output.say(f"{counted(len(states), 'site')}: {totals}.")
