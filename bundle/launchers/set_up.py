"""Adds a station to the list that the operator's launcher opens."""

from pathlib import Path

import click

from inspkg.cli.line.service import serve
from inspkg_packager.base.errors import BadInput, InspkgError
from inspkg_packager.station.snapshot import StationSnapshot

from . import stations


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("folder", type=Path, required=False)
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def set_up(folder: Path | None, options: tuple[str, ...]) -> None:
    r"""Let operator-page.cmd open the station in FOLDER, for all users of this PC.

    The OPTIONS are those of `inspkg station serve`, such as --watch D:\camera or --port 8751.
    """
    if folder is None:
        typed = click.prompt("Type the station's folder, or drag that folder into this window")
        folder = Path(typed.strip().strip('"'))
    try:
        station = _checked(folder.absolute(), options)
        file = stations.add(station)
    except (InspkgError, OSError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"operator-page.cmd now opens the page of {station.site}.")
    click.echo(f"To undo this, delete {file}")


def _checked(folder: Path, options: tuple[str, ...]) -> stations.ListedStation:
    """Find each mistake now, so that the operator does not find it at night."""
    site = StationSnapshot(folder).state.site
    options = (*options, "--station", str(folder))
    values = serve.make_context("inspkg station serve", list(options)).params
    for value in values.values():
        if isinstance(value, Path) and not value.is_absolute():
            raise BadInput(f"{value} is not a full path.", "Start the path with its drive.")
    port = values["port"]
    if port == 0:
        raise BadInput("With port 0, each start would add a service.", "Choose a fixed port.")
    for other in stations.listed():
        if other.port == port and other.site != site:
            raise BadInput(
                f"{other.site} already uses the port {port}.", "Choose another port with --port."
            )
    return stations.ListedStation(site=site, port=port, options=options)


if __name__ == "__main__":
    set_up(prog_name="set-up-operator-page.cmd", windows_expand_args=False)
