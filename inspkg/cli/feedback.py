"""feedback sheet and feedback add."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspkg.cli import log_options, options, output
from inspkg.cli.base import CommandGroup, open_workspace
from inspkg.reports.targets import checked_target
from inspkg_packager.base import disk
from inspkg_packager.base.text import counted

if TYPE_CHECKING:
    from inspkg.monitor.line_results import Logs
    from inspkg_gates.tables.vocabulary import TableOptions


@click.group(cls=CommandGroup)
def feedback() -> None:
    """Turn operators' verdicts and customers' complaints into the next test."""


@feedback.command()
@options.name
@log_options.logs(required=True)
@log_options.days
@click.option("--part", "parts", multiple=True, help="List this part or file, even if it was OK.")
@click.option(
    "-o",
    "--output",
    "path",
    type=options.PATH,
    default="feedback.xlsx",
    help="An .xlsx or .csv file.",
)
def sheet(name: str, logs: "Logs", path: Path, **given: Any) -> None:
    """List what was NG or REVIEW, for people to judge.

    \b
    Example:
      inspkg feedback sheet cap-top //line2-pc/inspkg/cam1/logs --since 2026-03-14
    """
    from inspkg.monitor.feedback_sheet import feedback_sheet
    from inspkg.reports.sheets import sheet_bytes

    checked_target(path, (".xlsx", ".csv"))
    listed, notes = feedback_sheet(open_workspace(), name, logs, **given)
    output.result({"path": path if listed.rows else None, "images": len(listed.rows)})
    for note in notes:
        output.note(note)
    if not listed.rows:
        return output.say("There is no image to judge.")
    disk.write(path, sheet_bytes(path.suffix, listed, ""))
    output.say(f"Wrote {counted(len(listed.rows), 'image')} to {path}.", "green")
    output.say("Under verdict, write good, or defective beside each view that shows the defect.")
    return output.next_step("feedback", "add", name, path, "--to", "golden", reason=True)


@feedback.command()
@options.name
@click.argument("sheet", type=options.PATH)
@click.option("--to", required=True, metavar="SET", help="golden, or a named set.")
@click.option(
    "--role", type=click.Choice(["training", "tuning", "evaluation"]), help="Of a new set."
)
@options.table_options
@options.reason
def add(name: str, sheet: Path, table: "TableOptions", **given: Any) -> None:
    """Add the judged images of a sheet to a set.

    Any table with the columns image and verdict will do.

    \b
    Example:
      inspkg feedback add cap-top feedback.xlsx --to golden --reason "Complaint 4471"
    """
    from inspkg.monitor.feedback import add_feedback

    added = add_feedback(open_workspace(), name, sheet, options=table, **given)
    output.result(added)
    known = f" It had {added.known} already." if added.known else ""
    output.say(
        f"Added {added.good} good and {added.defective} defective images to {added.set}.{known}",
        "green",
    )
    for note in added.notes:
        output.say(note)
    if added.role == "golden" and added.good + added.defective:
        output.say("Nothing exports until they are decided as judged, or that is accepted.")
        output.next_step("gate", name)
