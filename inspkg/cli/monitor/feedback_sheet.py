"""The command feedback sheet. Unlike feedback add, it does not load onnxruntime."""

from datetime import date
from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command
from inspkg.cli.monitor import log_options
from inspkg.cli.registry import open_workspace
from inspkg.monitor.feedback_sheet import feedback_sheet as make_sheet
from inspkg.monitor.line_results import Logs
from inspkg.reports.sheets import sheet_bytes
from inspkg.reports.targets import checked_target
from inspkg_packager.base import disk
from inspkg_packager.base.text import counted


@click.command(cls=Command)
@options.name
@log_options.logs(required=True)
@log_options.since
@log_options.until
@click.option("--part", "parts", multiple=True, help="List this part or file, even if it was OK.")
@click.option(
    "-o",
    "--output",
    "path",
    type=options.PATH,
    default="feedback.xlsx",
    help="The .xlsx or .csv file to write. Default: feedback.xlsx.",
)
def feedback_sheet(
    name: str,
    logs: Logs,
    since: date | None,
    until: date | None,
    parts: tuple[str, ...],
    path: Path,
) -> None:
    """Write a sheet of the images that were NG or REVIEW, for people to judge.

    \b
    Example:
      inspkg feedback sheet cap-top //line2-pc/inspkg/cam1/logs --since 2026-03-14
    """
    checked_target(path, (".xlsx", ".csv"))
    sheet, notes = make_sheet(open_workspace(), name, logs, since=since, until=until, parts=parts)
    output.result({"path": path if sheet.rows else None, "images": len(sheet.rows)})
    for note in notes:
        output.note(note)
    if not sheet.rows:
        output.say("There is no image to judge.")
        return
    disk.write(path, sheet_bytes(path.suffix, sheet, ""))
    output.say(f"Wrote {counted(len(sheet.rows), 'image')} to {path}.", "green")
    output.say("In the column verdict, write good or defective.")
    output.say("If a part has several views, write defective for each view that shows the defect.")
    output.next_step("feedback", "add", name, path, "--to", "golden", reason=True)
