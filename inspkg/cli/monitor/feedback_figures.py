"""The command feedback figures."""

from datetime import date
from pathlib import Path

import click

from inspkg.cli import options, output, tables
from inspkg.cli.base import Command
from inspkg.cli.monitor import log_options
from inspkg.cli.registry import open_workspace
from inspkg.monitor.line_results import Logs
from inspkg.monitor.verdict_figures import verdict_figures
from inspkg.reports.wording import percent, rate_text
from inspkg_packager.base.text import counted


@click.command(cls=Command)
@options.name
@click.argument("sheet", type=options.EXISTING_FILE)
@log_options.logs(required=True)
@log_options.since
@log_options.until
def feedback_figures(
    name: str, sheet: Path, logs: Logs, since: date | None, until: date | None
) -> None:
    """Show how people judged the REVIEW and NG parts, and the line's real false rejects.

    SHEET is a feedback sheet with verdicts. Give the same logs and days as for that sheet.

    \b
    Example:
      inspkg feedback figures cap-top feedback.xlsx logs --since 2026-03-14
    """
    found = verdict_figures(open_workspace(), name, sheet, logs, since=since, until=until)
    output.result(found)
    header = ("At the line", "Parts", "Not judged", "Good / judged", "Defective / judged")
    rows = (
        (decision, each.parts, each.not_judged, rate_text(each.good), rate_text(each.defective))
        for decision, each in found.by_decision.items()
    )
    tables.show(header, rows)
    output.say(
        f"False rejects / all inspected parts: {found.false_rejects:,} / {found.parts:,} = "
        f"{percent(found.false_rejects / found.parts)}."
    )
    if open_parts := found.most_false_rejects - found.false_rejects:
        output.note(
            f"There is no verdict for {counted(open_parts, 'NG part')}, so the real share may be "
            f"up to {percent(found.most_false_rejects / found.parts)}."
        )
    for note in found.notes:
        output.note(note)
