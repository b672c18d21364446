"""Opens the operator's page of each listed station, and starts its service if it does not run."""

import ctypes
import subprocess
import sys

import click

from inspkg_packager.base.errors import InspkgError

from . import stations

_STANDARD_INPUT = -10
_CTRL_C_BUT_NO_SELECTION = 0x81  # ENABLE_PROCESSED_INPUT and ENABLE_EXTENDED_FLAGS


@click.command()
def open_pages() -> None:
    """Open the operator's page of each station that was set up on this PC."""
    try:
        listed = stations.listed()
    except InspkgError as error:
        raise click.ClickException(f"{error.cause} Ask an engineer for help.") from error
    if not listed:
        raise click.ClickException(
            "No station is set up on this PC. Ask an engineer to run set-up-operator-page.cmd."
        )
    _prevent_selection()
    click.echo("Keep this window open. If you close it, the inspection can stop.", err=True)
    serve = [sys.executable, "-m", "inspkg", "station", "serve", "--open"]
    services = [subprocess.Popen([*serve, *station.options]) for station in listed]
    exit_codes = [service.wait() for service in services]
    sys.exit(any(exit_codes))


def _prevent_selection() -> None:
    """A touch in the window would select text, and Windows then pauses each program that prints."""
    if sys.platform == "win32":
        kernel = ctypes.windll.kernel32
        kernel.SetConsoleMode(kernel.GetStdHandle(_STANDARD_INPUT), _CTRL_C_BUT_NO_SELECTION)


if __name__ == "__main__":
    open_pages(prog_name="operator-page.cmd")
