"""history and audit."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, open_unchecked, open_workspace, refuse
from inspkg_packager.base import disk
from inspkg_packager.base.text import counted
from inspkg_packager.base.times import when

if TYPE_CHECKING:
    from inspkg.workspace.workspace import Workspace
    from inspkg_packager.base.sheets import Sheet


@click.command(cls=Command)
@options.history_filters
@options.station
def history(name: str | None, sheet: Path | None, station: Path | None, **filters: Any) -> None:
    """List all that happened: who, when and why.

    \b
    Example:
      inspkg history --site ulsan/line2/cam1 --since 2026-03-14
    """
    from inspkg.fleet.questions import history
    from inspkg.reports import sheets
    from inspkg_packager.station.folder import Station
    from inspkg_registry.views.history import journal_history

    if station and (name or sheet or any(filters.values())):
        raise click.UsageError("--station lists that station's whole journal; give it alone.")
    workspace = None if station else open_workspace()
    items = (
        history(workspace, name, **filters)
        if workspace
        else journal_history(Station.recovered(Path(str(station))))
    )
    output.result(items)
    if sheet and workspace:
        save_sheet(sheet, sheets.history_sheet(items), workspace, {"name": name, **filters})
        return
    for each in items:
        output.say(f"{when(each.time)}  {each.who}  [{each.entry}]", "cyan")
        output.say(f"    {each.what}", "yellow" if each.is_alarming else None)
        if each.reason:
            output.say(f'    "{each.reason}"')
    if not items:
        output.say("Nothing on record matches.")


@click.command(cls=Command)
@click.option("--rebuild-index", is_flag=True, help="First derive the index from the entries anew.")
@click.option("--ledger", type=options.PATH, metavar="FILE", help="From `backup --ledger-only`.")
@click.option("--key", type=options.PATH, metavar="PEM", help="With --ledger: the first admin's.")
def audit(rebuild_index: bool, ledger: Path | None, key: Path | None) -> None:
    """Check every signature, stored file and reachable station.

    \b
    Example:
      inspkg audit
    """
    from inspkg.admin.audit import audit, audit_exported
    from inspkg.fleet.sync import sync_station
    from inspkg_packager.signing.keys import PublicKey
    from inspkg_registry.audit.signature_checks import ALL_CORES

    if bool(ledger) != bool(key) or (ledger and rebuild_index):
        raise click.UsageError("--ledger and --key go together, and with nothing else.")
    if ledger and key:
        found = audit_exported(ledger, PublicKey.read(key))
    else:
        workspace = open_unchecked()
        if rebuild_index:
            from inspkg_registry.ledger import writing

            writing.rebuild_index(workspace.ledger)
        found = audit(workspace, sync_station, ALL_CORES)
    output.result(found)
    scope = f"{found.entries:,} ledger entries, {counted(found.files, 'stored file')}"
    scope += f" and {counted(found.stations, 'station')}"
    if found.passed and found.head:
        partly = " Not everything could be checked." if found.unchecked else ""
        output.say(f"The audit passed: {scope} are sound.{partly}", "yellow" if partly else "green")
        output.say(f"The newest entry is {found.head.number}, with hash {found.head.hash}")
    else:
        output.say(f"The audit found {counted(len(found.problems), 'problem')} in {scope}:", "red")
    for problem in found.problems:
        output.say(f"  {problem}")
    for finding in found.findings:
        output.say(finding, "yellow")
    if found.in_doubt:
        output.say("Signed by a key while it was compromised:", "red")
    for each in found.in_doubt:
        output.say(f"  Entry {each.entry}, {when(each.time)}: {each.who} {each.what}")
    for unchecked in found.unchecked:
        output.say(f"Not checked: {unchecked}", "yellow")
    if not found.passed:
        refuse()


def save_sheet(path: Path, sheet: "Sheet", workspace: "Workspace", filters: dict[str, Any]) -> None:
    from inspkg.queries.history import scope
    from inspkg.reports.sheets import sheet_bytes

    disk.write(path, sheet_bytes(path.suffix, sheet, scope(workspace, filters)))
    output.say(f"Wrote {counted(len(sheet.rows), 'row')} to {path}.", "green")
