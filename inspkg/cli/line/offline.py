"""The commands station enroll, install and receipts, for a line PC with no network."""

from contextlib import suppress
from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command
from inspkg.cli.deploy.switch_report import show_switch
from inspkg.cli.line.station_option import required_station_folder, station_folder
from inspkg.line.operating import offline
from inspkg_packager.base.errors import InspkgError


@click.command(cls=Command)
@click.argument("file", type=options.PATH)
@required_station_folder
def enroll(file: Path, folder: Path) -> None:
    """Create a station from the invitation file that `site add --offline` wrote.

    \b
    Example:
      inspkg station enroll E:/cam1.invitation --station C:/inspkg/cam1
    """
    state = offline.enroll(file, folder).state
    key = output.short_id(state.station)
    output.say(f"{folder} is now the station of {state.site}, with key {key}.", "green")
    output.say(f"The station trusts registry {output.short_registry_id(state.registry)}.")
    output.say("Check that `site add` showed the same registry.")
    written = _leave_receipts(folder, beside=file)
    output.result({"site": state.site, "key": state.station, "receipts": written})


@click.command(cls=Command)
@click.argument("file", type=options.PATH)
@station_folder
def install(file: Path, folder: Path) -> None:
    """Install the file that `apply` or `site update` wrote, and write receipts next to it.

    \b
    Example:
      inspkg station install E:/cam1-000812-cap-top-3.delivery --station C:/inspkg/cam1
    """
    try:
        record, had_order = offline.install_delivery(file, folder)
    except InspkgError:
        with suppress(InspkgError):  # The registry should also receive the record of a refusal.
            _leave_receipts(folder, beside=file)
        raise
    if had_order:
        headline = "The order is completed."
    else:
        headline = "The station has the newest keys and revocations."
    show_switch(record, headline, receipts=_leave_receipts(folder, beside=file))


@click.command(cls=Command)
@station_folder
@click.option(
    "-o",
    "--output",
    "path",
    default=".",
    metavar="PATH",
    help="The file or folder to write to. Default: the current folder.",
)
@click.option(
    "--from",
    "first",
    type=options.WholeNumber(1),
    default=1,
    metavar="N",
    help="Start at this record of the journal. Default: 1.",
)
def receipts(folder: Path, path: str, first: int) -> None:
    """Write the station's journal to a file that you carry to the registry.

    \b
    Example:
      inspkg station receipts --station C:/inspkg/cam1 -o E:/
    """
    written = offline.write_receipts(folder, path, first)
    output.result({"path": written})
    _show_carry_back(written)


def _leave_receipts(folder: Path, *, beside: Path) -> Path | None:
    try:
        written = offline.write_receipts(folder, beside.parent)
    except OSError as error:  # The station has changed, even if the USB drive is read-only.
        output.note(
            f"The receipts could not be written: {error.strerror}. "
            "To write them to another place, run: inspkg station receipts"
        )
        return None
    _show_carry_back(written)
    return written


def _show_carry_back(file: Path) -> None:
    output.say(f"Carry this file to the registry, and import it with `inspkg receipts`: {file}")
