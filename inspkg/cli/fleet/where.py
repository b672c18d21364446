"""The where command."""

from collections.abc import Sequence

import click

from inspkg.cli import options, output, tables
from inspkg.cli.base import Command
from inspkg.cli.registry import open_workspace
from inspkg.fleet import questions
from inspkg_packager.base.times import when
from inspkg_registry.views.stations.exposure import Window


@click.command(cls=Command)
@options.package
def where(package: str) -> None:
    """List each site where a package ran, and when it ran there.

    \b
    Example:
      inspkg where cap-top@3
    """
    _, windows = questions.where(open_workspace(), package)
    output.result(windows)
    show_windows(windows)


def show_windows(windows: Sequence[Window]) -> None:
    """Print where and when a package ran."""
    if not windows:
        output.say("The package has not run at any site, and no site is waiting for it.")
        return
    rows = (
        (
            window.site,
            window.package,
            when(window.start),
            when(window.end) if window.end else "now",
            "" if window.certain else "uncertain",
        )
        for window in windows
    )
    tables.show(("Site", "Package", "From", "Until", ""), rows)
    notes = (f"{window.site}: {note}" for window in windows for note in window.notes)
    for note in dict.fromkeys(notes):
        output.say(note, "yellow")
