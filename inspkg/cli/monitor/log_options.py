"""Defines the options of the commands that read result logs."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import wraps
from pathlib import Path
from typing import Any

import click

from inspkg.cli import options
from inspkg.cli.options import Callback
from inspkg.monitor.line_results import Logs
from inspkg_gates.logs.rows import LogOptions
from inspkg_gates.tables.vocabulary import TableOptions

_YEARS = range(1981, 2990)  # Date arithmetic fails near the ends of Python's calendar.


class _Day(click.DateTime):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        day: date = super().convert(value, param, ctx).date()
        if day.year not in _YEARS:
            self.fail(f"The year of {value} is out of range.", param, ctx)
        return day


DAY = _Day(["%Y-%m-%d"])

since = click.option("--since", type=DAY, metavar="DATE", help="Start at this day.")
until = click.option("--until", type=DAY, metavar="DATE", help="End with this day.")


def logs(*, required: bool) -> Callable[[Callback], Callback]:
    """Add LOG... and the options for reading logs, and pass them to the command as `logs`."""

    def decorate(command: Callback) -> Callback:
        @options.paths("paths", "LOG", required=required)
        @click.option("--site", help="Use only this site. Rows that name no site belong to it.")
        @click.option(
            "--package", metavar="NAME@VERSION", help="The package for rows that name no package."
        )
        @click.option(
            "--column",
            "columns",
            multiple=True,
            metavar="NAME=YOURS",
            help="The name that a column has in your log, such as score=Wert.",
        )
        @click.option(
            "--time-format",
            metavar="FORMAT",
            help='How your log writes times, such as "%m/%d/%Y %H:%M".',
        )
        @options.table_options
        @wraps(command)
        def gathered(
            paths: tuple[Path, ...],
            site: str | None,
            package: str | None,
            columns: tuple[str, ...],
            time_format: str | None,
            table: TableOptions,
            **rest: Any,
        ) -> None:
            reading = LogOptions(table, _parse_columns(columns), time_format)
            command(logs=Logs(paths=paths, options=reading, site=site, package=package), **rest)

        return gathered

    return decorate


def as_typed(logs: Logs) -> list[str]:
    """Return the arguments that give the same logs to another command, except for --site."""
    reading = logs.options
    given = [
        ("--package", logs.package),
        ("--time-format", reading.time_format),
        ("--encoding", reading.table.encoding),
        *(("--column", f"{ours}={theirs}") for ours, theirs in reading.columns.items()),
        *(("--good", word) for word in reading.table.good),
        *(("--defective", word) for word in reading.table.defective),
    ]
    words = [str(path) for path in logs.paths]
    for flag, value in given:
        if value:
            words += [flag, value]
    return words


def _parse_columns(pairs: Sequence[str]) -> dict[str, str]:
    columns = {}
    for pair in pairs:
        ours, equals, theirs = pair.partition("=")
        if not equals:
            raise click.UsageError("Write --column like score=Wert.")
        columns[ours.strip()] = theirs
    return columns
