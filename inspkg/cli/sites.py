"""site, apply, rollback and status."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, Group, open_workspace
from inspkg.reports.wording import when
from inspkg_packager.errors import listing

if TYPE_CHECKING:
    from inspkg.station_status import SiteStatus
    from inspkg_packager.station.records import Changeover, Record


_carry_to = click.option(
    "-o", "--output", "path", metavar="FILE", help="With no network: the file or folder to write."
)


@click.group(cls=Group)
def site() -> None:
    """Add or remove a place where packages run."""


@site.command("add")
@click.argument("name", metavar="SITE")
@click.option("--dir", "folder", type=options.PATH, metavar="DIR", help="The station's folder.")
@click.option("--offline", is_flag=True, help="It has no network; write an invitation to carry.")
@_carry_to
@options.reason
def add_site(name: str, folder: Path | None, offline: bool, path: str | None, reason: str) -> None:
    """Make a station in an empty folder of the line PC, or say where one has moved to.

    \b
    Example:
      inspkg site add ulsan/line2/cam1 --dir //line2-pc/inspkg/cam1 --reason "New camera"
    """
    from inspkg.workflows.sites import add_site, invite_site

    if bool(folder) == offline or (path and folder):
        raise click.UsageError("Give either --dir, or --offline and perhaps -o.")
    workspace = open_workspace()
    if folder is None:
        written = invite_site(workspace, name, path, reason=reason)
        output.result({"site": name, "invitation": written, "registry": workspace.id})
        output.say(f"Wrote an invitation to registry {workspace.id[:16]}.", "green")
        _say_carry("enroll", written)
        return
    added = add_site(workspace, name, folder, reason=reason)
    output.result({"site": added.name, "dir": added.folder, "key": added.key.id})
    output.say(f"Added {added.name}, with its station at {added.folder}", "green")
    output.next_step("apply", "PACKAGE", "--site", added.name, reason=True)


@site.command("update")
@click.argument("name", metavar="SITE")
@_carry_to
def update_site(name: str, path: str | None) -> None:
    """Write a file that tells a station with no network of key changes and revocations.

    \b
    Example:
      inspkg site update ulsan/line2/cam1 -o E:/
    """
    from inspkg.workflows.deploy import write_updates

    written = write_updates(open_workspace(), name, path)
    output.result({"site": name, "path": written})
    _say_carry("install", written)


@site.command("remove")
@click.argument("name", metavar="SITE")
@options.reason
def remove_site(name: str, reason: str) -> None:
    """Stop tracking a site. Its history stays, and its station's folder is not touched.

    \b
    Example:
      inspkg site remove ulsan/line2/cam1 --reason "Line dismantled"
    """
    from inspkg.workflows.sites import remove_site

    last = remove_site(open_workspace(), name, reason=reason)
    output.result({"site": name, "removed": True})
    output.say(f"Removed {name}. Its history stays on record.", "green")
    if last and last.active:
        output.note(f"When last heard, it ran {listing(last.releases)}. This does not stop a line.")


@click.command(cls=Command)
@click.argument("package")
@click.option("--site", required=True, help="Where it is to run.")
@click.option("--replace", is_flag=True, help="Stop the site's other inspections.")
@click.option("--add", is_flag=True, help="Run beside the site's other inspections.")
@click.option("--again", is_flag=True, help="Apply what this site once backed out.")
@_carry_to
@options.reason
def apply(
    package: str, site: str, replace: bool, add: bool, path: str | None, **given: Any
) -> None:
    """Install a package at a site, after a self-test, and switch to it.

    PACKAGE is a file or NAME@VERSION. For a site with no network, it writes one file to carry.

    \b
    Example:
      inspkg apply cap-top@3 --site ulsan/line2/cam1 --reason "Change order 1182"
    """
    from inspkg.workflows.deploy import apply

    if replace and add:
        raise click.UsageError("Give --replace or --add, not both.")
    changeover: Changeover | None = "replace" if replace else "add" if add else None
    done = apply(open_workspace(), package, site, changeover=changeover, output=path, **given)
    if isinstance(done, Path):
        output.result({"site": site, "pending": True, "path": done})
        output.say(f"Ordered. {site} is pending until its receipts come back.", "green")
        _say_carry("install", done)
    else:
        show_switch(done, "Verified and self-tested.")


@click.command(cls=Command)
@click.argument("name", required=False)
@click.option("--site", help="The site, by way of the registry.")
@options.station
@click.option("--to", type=click.IntRange(1), metavar="VERSION", help="Go back this far.")
@click.option("--by", metavar="PERSON", help="Your name, for the record.")
@options.reason
def rollback(name: str | None, site: str | None, station: Path | None, **given: Any) -> None:
    """Switch a site back to the model and thresholds that it ran before.

    With --station it needs no registry, network or key. Give NAME if the site runs several
    inspections.

    \b
    Example:
      inspkg rollback --station C:/inspkg/cam1 --by "Night shift" --reason "Too many rejects"
    """
    from inspkg_packager.station.records import RolledBack
    from inspkg_packager.station.rollback import rollback_station

    if (site is None) == (station is None):
        raise click.UsageError("Give either --station DIR (the folder with active.json) or --site.")
    if station:
        record = rollback_station(station, name, **given)
    else:
        from inspkg.workflows.deploy import rollback

        record = rollback(open_workspace(), str(site), name, **given)
    assert isinstance(record.act, RolledBack)
    undone = listing(record.act.undone) or "the changeover"
    show_switch(record, f"Rolled back from {undone}.", backed_out=[*map(str, record.act.undone)])
    if station:
        output.say("The station has recorded it; the registry picks it up when it next looks.")


@click.command(cls=Command)
@click.option("--site", help="Only this site.")
@options.station
@options.time_option("--at", "What ran at this time; a date alone means that day's end.", end=True)
def status(site: str | None, station: Path | None, at: datetime | None) -> None:
    """Show what each site runs, and what has yet to reach it.

    \b
    Example:
      inspkg status --at "2026-03-14 03:00"
    """
    if station and (site or at):
        raise click.UsageError("--station shows that station as it is now; give it alone.")
    if station:
        from inspkg.station_status import for_the_next_shift, station_rows
        from inspkg_packager.station.folder import Station

        opened = Station.recovered(station)
        rows, notes = station_rows(opened, opened.roster), list(for_the_next_shift(opened))
    else:
        from inspkg.workflows.status import status

        report = status(open_workspace(), site, at)
        rows, notes = report.rows, report.notes
    output.result(rows)
    if at:
        output.say(f"At {when(at)}:")
    _show_status(rows)
    for note in notes:
        output.note(note)


def _show_status(rows: Sequence["SiteStatus"]) -> None:
    if not rows:
        output.say("No site runs a package.")
        return
    loaded = "Running" if any(row.running for row in rows) else ""
    output.table(
        ("Site", "Active", "SHA-256", "Since", loaded),
        (
            (
                *(row.site, f"{row.inspection}@{row.version}", row.sha256[:12]),
                *(when(row.since), listing(f"{row.inspection}@{v}" for v in row.running)),
            )
            for row in rows
        ),
    )
    for site, note in dict.fromkeys((row.site, note) for row in rows for note in row.notes):
        output.say(f"{site}: {note}", "yellow")


def show_switch(record: "Record", done: str, **more: object) -> None:
    active = [
        {
            "inspection": a.release.inspection,
            "version": a.release.version,
            "sha256": a.release.sha256,
            "since": a.since,
        }
        for a in record.active
    ]
    output.result({"site": record.site, "active": active, "stopped": record.stopped, **more})
    output.say(f"{done} {record.site} now runs {listing(record.releases) or 'nothing'}.", "green")
    if record.stopped:
        output.note(f"{listing(record.stopped)} is no longer inspected at {record.site}.")


def _say_carry(command: str, file: Path) -> None:
    output.say(f"Carry {file} to the line PC, and run there:")
    output.say(f"  inspkg station {command} {file.name} --station DIR")
