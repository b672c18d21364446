"""Finds the station that a command at a line PC works on."""

from pathlib import Path

import click

from inspkg.cli import options
from inspkg_packager.base.errors import BadInput
from inspkg_packager.station.snapshot import station_around


def station_here(alternative: str | None = None) -> Path:
    """Return the station that contains the current folder.

    If there is none, the error suggests --station, and also the option in `alternative`.
    """
    if found := station_around(Path.cwd()):
        return found
    advice = "Add --station DIR, where DIR is the folder that contains active.json."
    if alternative:
        advice += f" Or add {alternative}."
    raise BadInput("There is no station in this folder or in a folder above it.", advice)


def _given_or_here(context: click.Context, _: click.Parameter, given: Path | None) -> Path | None:
    is_completing = context.resilient_parsing
    return given if given or is_completing else station_here()


station_folder = click.option(
    "--station",
    "folder",
    type=options.PATH,
    callback=_given_or_here,
    metavar="DIR",
    help="The station's folder. Default: the station that contains the current folder.",
)
required_station_folder = click.option(
    "--station",
    "folder",
    type=options.PATH,
    required=True,
    metavar="DIR",
    help="The station's folder.",
)
logs_folder = click.option(
    "--logs",
    type=options.PATH,
    metavar="DIR",
    help="The folder of result logs. Default: logs, in the station's folder.",
)
