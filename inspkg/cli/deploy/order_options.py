"""Defines the options of the commands that change what a site runs."""

from functools import wraps
from typing import Any

import click

from inspkg.cli.options import AMOUNT, Callback

dry_run = click.option(
    "--dry-run", is_flag=True, help="Show what would happen, and change nothing."
)
wait = click.option(
    "--wait",
    type=AMOUNT,
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for agents to answer.",
)
carry_to = click.option(
    "-o",
    "--output",
    "carry_to",
    metavar="PATH",
    help="For a site with no network: where to write the file that you carry there.",
)


def mode(command: Callback) -> Callback:
    """Add --replace and --add, and pass the choice to the command as `mode`."""

    @click.option("--replace", is_flag=True, help="Stop the station's other inspections.")
    @click.option("--add", is_flag=True, help="Keep the station's other inspections running.")
    @wraps(command)
    def gathered(replace: bool, add: bool, **rest: Any) -> None:
        if [replace, add, rest.get("standby")].count(True) > 1:
            raise click.UsageError("Give only one of --replace, --add and --standby.")
        if replace:
            command(mode="replace", **rest)
        elif add:
            command(mode="add", **rest)
        else:
            command(mode=None, **rest)

    return gathered
