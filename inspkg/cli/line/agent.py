"""The agent command."""

import logging
from contextlib import suppress
from pathlib import Path

import click

from inspkg.cli import hints, options, output
from inspkg.cli.base import Command, log_with_times
from inspkg.cli.line.station_option import logs_folder, required_station_folder
from inspkg.line.agent.client import Client
from inspkg.line.agent.polling import Agent
from inspkg_packager.base.text import listing

_SECONDS_IN_A_DAY = 86_400


@click.command(cls=Command)
@required_station_folder
@click.option("--server", required=True, metavar="URL", help="The address of `inspkg serve`.")
@click.option(
    "--invitation", type=options.PATH, metavar="FILE", help="The file from `site add --agent`."
)
@click.option(
    "--ca",
    type=options.EXISTING_FILE,
    metavar="PEM",
    help="Trust this certificate authority, instead of those that the system trusts.",
)
@click.option(
    "--interval",
    type=click.FloatRange(0.1, _SECONDS_IN_A_DAY),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="The time between two calls to the server.",
)
@logs_folder
@click.option("--once", is_flag=True, help="Do all pending work and exit. Use it in a scheduler.")
@click.option("--allow-http", is_flag=True, help="Connect to another computer without TLS.")
def agent(
    folder: Path,
    server: str,
    invitation: Path | None,
    ca: Path | None,
    interval: float,
    logs: Path | None,
    once: bool,
    allow_http: bool,
) -> None:
    """Receive orders from the server, complete them, and send receipts. Run it at the line PC.

    \b
    Example:
      inspkg agent --station C:/inspkg/cam1 --server https://inspkg.example.com:8443
    """
    client = Client(server, ca=ca, allow_http=allow_http)
    running = Agent(folder.absolute(), client, interval, invitation, logs, describe=hints.describe)
    state = running.station.state
    log_with_times(logging.INFO)
    output.say(
        f"This is the agent of {state.site}, with key {output.short_id(state.station)}, "
        f"for registry {output.short_registry_id(state.registry)}."
    )
    with running.alone(), suppress(KeyboardInterrupt):
        if once:
            running.run_once()
        else:
            running.run()
    releases = running.station.state.releases
    output.result({"site": state.site, "active": [str(release) for release in releases]})
    output.say(f"The station runs {listing(releases) or 'nothing'}.")
