"""The commands history and threshold history."""

from collections.abc import Callable, Sequence
from datetime import datetime
from operator import attrgetter
from pathlib import Path
from typing import Any

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command
from inspkg.cli.registry import open_workspace
from inspkg.fleet import questions
from inspkg.queries.history import sheet_heading
from inspkg.queries.overdue import overdue_thresholds
from inspkg.queries.status import recorded_status
from inspkg.reports import sheets
from inspkg.workspace.recipes import inspection_named
from inspkg_packager.base import disk
from inspkg_packager.base.sheets import Sheet
from inspkg_packager.base.text import counted, listing
from inspkg_packager.base.times import when
from inspkg_packager.recipe.thresholds import as_text, changes_as_text
from inspkg_packager.station.folder import Station
from inspkg_registry.views.history import HistoryItem, journal_history
from inspkg_registry.views.threshold_history import SiteEvent, ThresholdChange

_MOST_SITE_LINES = 10  # under one threshold change
_SITES_SHOWN = 3  # in one line


def _filters(command: options.Callback) -> options.Callback:
    """Add NAME, --site, --since, --until, --by and -o."""
    decorators: list[Callable[[options.Callback], options.Callback]] = [
        click.argument("name", required=False),
        options.site_filter,
        options.time_option("--since", end=False, help="Start at this date or time."),
        options.time_option("--until", end=True, help="End with this date or time."),
        click.option("--by", metavar="PERSON", help="Show only what this person did."),
        options.output_file(
            "-o",
            "--output",
            "path",
            suffixes=(".csv", ".xlsx", ".html"),
            help="Write the list to a .csv, .xlsx or .html file.",
        ),
    ]
    for decorate in reversed(decorators):
        command = decorate(command)
    return command


@click.command(cls=Command)
@_filters
@options.station
def history(
    name: str | None,
    site: str | None,
    since: datetime | None,
    until: datetime | None,
    by: str | None,
    path: Path | None,
    station: Path | None,
) -> None:
    """List everything that happened, with who did it, when and why.

    To list only one inspection, give its NAME.

    \b
    Example:
      inspkg history --site ulsan/line2/cam1 --since 2026-03-14
    """
    if station and any((name, site, since, until, by, path)):
        raise click.UsageError("--station lists the whole journal. Use it without filters or -o.")
    if station:
        items = journal_history(Station.recovered(station))
    else:
        items = questions.history(
            open_workspace(), name, site=site, since=since, until=until, by=by
        )
    output.result(items)
    if path:
        sheet = sheets.history_sheet(items)
        _write_sheet(path, sheet, name=name, site=site, since=since, until=until, by=by)
    elif items:
        for item in items:
            _show_item(item)
    else:
        output.say("No entry or record matches.")


@click.command(cls=Command)
@_filters
def threshold_history(
    name: str | None,
    site: str | None,
    since: datetime | None,
    until: datetime | None,
    by: str | None,
    path: Path | None,
) -> None:
    """List each threshold change: who made it, when and why, and where it was applied.

    \b
    Example:
      inspkg threshold history cap-top --site ulsan/line2/cam1 --since 2026-03-01
    """
    changes = questions.threshold_history(
        open_workspace(), name, site=site, since=since, until=until, by=by
    )
    output.result(changes)
    if path:
        sheet = sheets.threshold_sheet(changes)
        _write_sheet(path, sheet, name=name, site=site, since=since, until=until, by=by)
    elif changes:
        for change in changes:
            _show_threshold_change(change)
    else:
        output.say("No threshold change matches.")
    if not path:
        _show_values_in_force(name, site)


def _show_values_in_force(name: str | None, site: str | None) -> None:
    """Print what the chosen sites run now, and each threshold that is overdue."""
    workspace = open_workspace()
    inspection = inspection_named(workspace, name) if name else None
    for row in recorded_status(workspace, {}, site).rows if site else ():
        if inspection in (None, row.inspection):
            package = f"{row.inspection}@{row.version}"
            values = as_text(row.thresholds) or "thresholds that were lost in a restore"
            output.say(f"{row.site} runs {package} now, with {values}.")
    for overdue in overdue_thresholds(workspace, inspection):
        output.note(overdue.message)


def _write_sheet(path: Path, sheet: Sheet, **filters: Any) -> None:
    disk.write(
        path, sheets.sheet_bytes(path.suffix, sheet, sheet_heading(open_workspace(), filters))
    )
    output.say(f"Wrote {counted(len(sheet.rows), 'row')} to {path}.", "green")


def _show_item(item: HistoryItem) -> None:
    output.say(f"{when(item.time)}  {item.who}  [{item.entry}]", "cyan")
    output.say(f"    {item.what}", "yellow" if item.is_alarming else None)
    if item.reason:
        output.say(f'    "{item.reason}"')


def _show_threshold_change(change: ThresholdChange) -> None:
    details = [changes_as_text(change.old, change.new)]
    for name in change.names:
        if day := change.until.get(name):
            details.append(f"{name} until {day}")
        elif name in change.old_until and name in change.new:
            details.append(f"{name} with no end date")
    where = f"only for {change.site}: " if change.site else ""
    difference = where + ", ".join(filter(None, details))
    method = f", {change.tuning}" if change.tuning else ""
    output.say(f"{when(change.time)}  {change.inspection}  {difference}", "cyan")
    output.say(f'    {change.who}: "{change.reason}"{method}')
    versions = listing(f"{change.inspection}@{version}" for version in change.versions)
    if not versions:
        output.say("    Not exported")
    elif change.sites:
        output.say(f"    Exported in {versions}")
    else:
        output.say(f"    Exported in {versions}, but never applied")
    for events in _grouped(change.rollouts):
        first = events[0]
        sites = listing(dict.fromkeys(event.site for event in events), _SITES_SHOWN)
        output.say(
            f"    {when(first.time)}  {change.inspection}@{first.version} {first.kind} at {sites}",
            "yellow" if first.kind == "rolled back" else None,
        )


def _grouped(events: Sequence[SiteEvent]) -> list[list[SiteEvent]]:
    """Give each event its own line. If there are many, group them by version and kind."""
    is_few = len(events) <= _MOST_SITE_LINES
    groups: dict[object, list[SiteEvent]] = {}
    for event in sorted(events, key=attrgetter("time")):
        key = event if is_few else (event.version, event.kind)
        groups.setdefault(key, []).append(event)
    return list(groups.values())
