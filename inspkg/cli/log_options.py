"""The options of commands that read result logs."""

from collections.abc import Callable
from datetime import date, datetime
from functools import wraps
from typing import Any

import click

from inspkg.cli import options

Callback = Callable[..., None]

DAY = click.DateTime(["%Y-%m-%d"])


def logs(*, required: bool) -> Callable[[Callback], Callback]:
    """Adds LOG... and how to read them, and hands them over as `logs`."""

    def decorate(command: Callback) -> Callback:
        @click.argument(
            "paths", metavar="LOG..." if required else "[LOG]...", nargs=-1, required=required
        )
        @click.option("--site", help="Only this site; and the site of rows that name none.")
        @click.option("--package", metavar="NAME@VERSION", help="What scored rows that name none.")
        @click.option("--column", multiple=True, metavar="OURS=THEIRS", help="Such as score=Wert.")
        @click.option("--time-format", metavar="FORMAT", help='Such as "%m/%d/%Y %H:%M".')
        @options.table_options
        @wraps(command)
        def gathered(column: list[str], time_format: str | None, table: Any, **rest: Any) -> None:
            from inspkg.workflows.line_results import Logs
            from inspkg_gates.line.logs import LogOptions

            if any("=" not in pair for pair in column):
                raise click.UsageError("Write --column like score=Wert.")
            columns = {
                ours.strip(): theirs for ours, _, theirs in (pair.partition("=") for pair in column)
            }
            reading = LogOptions(table, columns, time_format)
            command(
                logs=Logs(rest.pop("paths"), reading, rest.pop("site"), rest.pop("package")), **rest
            )

        return gathered

    return decorate


def days(command: Callback) -> Callback:
    def day(_: click.Context, __: click.Parameter, given: datetime | None) -> date | None:
        return given.date() if given else None

    for name, text in (
        ("--until", "Up to and including this day."),
        ("--since", "From this day on."),
    ):
        command = click.option(name, type=DAY, callback=day, metavar="DATE", help=text)(command)
    return command
