"""The summarize command."""

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command
from inspkg.cli.monitor import log_options
from inspkg.cli.registry import open_workspace
from inspkg.monitor.line_results import Logs
from inspkg.monitor.summary_import import import_summaries
from inspkg_packager.base.text import counted


@click.command(cls=Command)
@options.name
@log_options.logs(required=True)
@click.option(
    "--replace", is_flag=True, help="Replace a recorded summary even if it has more results."
)
def summarize(name: str, logs: Logs, replace: bool) -> None:
    """Record a summary of each day's results in the registry. The log's rows are not copied.

    \b
    Example:
      inspkg summarize cap-top results.csv --site ulsan/line2/cam1
    """
    new, notes = import_summaries(open_workspace(), name, logs, replace=replace)
    recorded = [{"site": each.site, "day": each.day, "package": each.package} for each in new]
    output.result({"recorded": recorded})
    if new:
        days = {(summary.site, summary.day) for summary in new}
        output.say(f"Recorded {counted(len(days), 'day')}.", "green")
    else:
        output.say("The registry already has all of these summaries.", "green")
    for note in notes:
        output.note(note)
