"""The commands station prune and station upgrade. They load no model library."""

from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command
from inspkg.cli.line.station_option import station_folder
from inspkg.line.operating.upgrade import upgrade_at_line_pc
from inspkg_packager.base.text import listing
from inspkg_packager.station.files.journal import FORMAT
from inspkg_packager.station.maintenance import prune as prune_station

_MOST_LISTED = 50


@click.command(cls=Command)
@station_folder
@click.option(
    "--keep",
    type=options.WholeNumber(1),
    default=2,
    show_default=True,
    help="How many rollbacks must still be possible.",
)
def prune(folder: Path, keep: int) -> None:
    """Delete old versions from a station.

    The versions that run now are kept, and so are those that a rollback or a changeover needs.

    \b
    Example:
      inspkg station prune --station C:/inspkg/cam1 --keep 3
    """
    pruned = prune_station(folder, keep)
    output.result({"pruned": [str(release) for release in pruned]})
    if pruned:
        output.say(f"Deleted {listing(pruned, _MOST_LISTED)}.")
    else:
        output.say("There is nothing to delete.")


@click.command(cls=Command)
@station_folder
@click.option(
    "--this-is-the-line-pc",
    "is_line_pc",
    is_flag=True,
    help="Confirm that you are at the line PC, although the folder is on a network share.",
)
def upgrade(folder: Path, is_line_pc: bool) -> None:
    """Record that this line PC can read the newest format, so that it can get new packages.

    First upgrade inspkg and every line program on the line PC. Then run this command at the line
    PC itself.

    \b
    Example:
      inspkg station upgrade --station C:/inspkg/cam1
    """
    upgraded = upgrade_at_line_pc(folder, is_line_pc=is_line_pc)
    output.result({"format": FORMAT, "upgraded": upgraded})
    if upgraded:
        output.say(f"The station now has format {FORMAT}.", "green")
        output.say("If the station has no network, carry its receipts to the registry.")
        output.say("To write the receipts, run: inspkg station receipts")
    else:
        output.say(f"The station already has format {FORMAT}.", "green")
