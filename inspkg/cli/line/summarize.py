"""The command station summarize."""

from pathlib import Path

import click

from inspkg.cli import output
from inspkg.cli.base import Command
from inspkg.cli.line.station_option import logs_folder, station_folder
from inspkg.line.operating.daily_summary import summarize_station
from inspkg_packager.base.text import listing


@click.command(cls=Command)
@station_folder
@logs_folder
def summarize(folder: Path, logs: Path | None) -> None:
    """Record a summary of each finished day of the result log in the station's journal.

    An agent does this automatically.

    \b
    Example:
      inspkg station summarize --station C:/inspkg/cam1
    """
    days = sorted({str(summary.day) for summary in summarize_station(folder, logs)})
    output.result({"days": days})
    if days:
        output.say(f"Summarized {listing(days)}.")
    else:
        output.say("There is no finished day left to summarize.")
