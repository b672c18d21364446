"""The options of commands that read result logs."""

from collections.abc import Callable
from datetime import date, datetime
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from inspkg.cli import options

if TYPE_CHECKING:
    from inspkg.monitor.line_results import Logs

Callback = Callable[..., None]


class _Day(click.DateTime):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not 1980 < (day := super().convert(value, param, ctx)).year < 2990:
            self.fail(f"{value} is out of range.", param, ctx)
        return day


DAY = _Day(["%Y-%m-%d"])


def logs(*, required: bool) -> Callable[[Callback], Callback]:
    """Adds LOG... and how to read them, and hands them over as `logs`."""

    def decorate(command: Callback) -> Callback:
        @click.argument(
            "paths",
            metavar="LOG..." if required else "[LOG]...",
            nargs=-1,
            required=required,
            type=options.PATH,
            callback=options.expanded,
        )
        @click.option("--site", help="Only this site; and the site of rows that name none.")
        @click.option("--package", metavar="NAME@VERSION", help="What scored rows that name none.")
        @click.option("--column", multiple=True, metavar="OURS=THEIRS", help="Such as score=Wert.")
        @click.option("--time-format", metavar="FORMAT", help='Such as "%m/%d/%Y %H:%M".')
        @options.table_options
        @wraps(command)
        def gathered(column: list[str], time_format: str | None, table: Any, **rest: Any) -> None:
            from inspkg.monitor.line_results import Logs
            from inspkg_gates.drift.logs import LogOptions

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


def as_typed(logs: "Logs") -> list[str]:
    """The words that give another command the same logs, but for the site."""
    reading, table = logs.options, logs.options.table
    given = [
        *(
            ("--package", logs.package),
            ("--time-format", reading.time_format),
            ("--encoding", table.encoding),
        ),
        *(("--column", f"{ours}={theirs}") for ours, theirs in reading.columns.items()),
        *(("--good", word) for word in table.good),
        *(("--defective", word) for word in table.defective),
    ]
    return [*map(str, logs.paths), *(word for flag, text in given if text for word in (flag, text))]


def days(command: Callback) -> Callback:
    def day(_: click.Context, __: click.Parameter, given: datetime | None) -> date | None:
        return given.date() if given else None

    for name, text in (
        ("--until", "Up to and including this day."),
        ("--since", "From this day on."),
    ):
        command = click.option(name, type=DAY, callback=day, metavar="DATE", help=text)(command)
    return command
