"""The command feedback add."""

from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command
from inspkg.cli.registry import open_workspace
from inspkg.monitor.feedback import add_feedback
from inspkg_gates.tables.vocabulary import TableOptions
from inspkg_registry.ledger.entries import DatasetRole


@click.command(cls=Command)
@options.name
@click.argument("sheet", type=options.PATH)
@click.option(
    "--to", required=True, metavar="SET", help="The set to add to: golden, or another set's name."
)
@click.option("--role", type=options.DATASET_ROLE, help="If the set is new: what it is used for.")
@options.table_options
@options.reason
def feedback_add(
    name: str, sheet: Path, to: str, role: DatasetRole | None, table: TableOptions, reason: str
) -> None:
    """Add the judged images of a sheet to a set.

    SHEET can be any table that has the columns image and verdict.

    \b
    Example:
      inspkg feedback add cap-top feedback.xlsx --to golden --reason "Complaint 4471"
    """
    added = add_feedback(
        open_workspace(), name, sheet, to=to, role=role, reason=reason, options=table
    )
    output.result(added)
    text = f"Added {added.good} good and {added.defective} defective images to {added.set}."
    if added.known:
        text += f" The set already had {added.known} of the sheet's images."
    output.say(text, "green")
    for note in added.notes:
        output.say(note)
    if added.role == "golden" and (added.good or added.defective):
        output.say("If the model disagrees with one of these verdicts, the gate will refuse.")
        output.next_step("gate", name)
