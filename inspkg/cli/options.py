"""Options and value types that several commands take."""

import re
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

import click

from inspkg_packager.errors import BadInput
from inspkg_packager.names import checked_reason

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)


def _reason(context: click.Context, _: click.Parameter, given: str | None) -> str:
    if context.resilient_parsing:
        return ""
    if given is None and not sys.stdin.isatty():
        raise BadInput("This goes on record, so it needs a reason.", 'Add --reason "...".')
    return checked_reason(click.prompt("Reason", err=True) if given is None else given)


reason = click.option("--reason", callback=_reason, help="Why. Asked for if left out.")
escapes = click.option(
    "--escapes",
    type=click.IntRange(0),
    metavar="N",
    help="The exact number of caught defects that you give up, in place of their names.",
)
key = click.option(
    "--key", type=PATH, metavar="PEM", help="Trust this public key, and use no registry."
)


def parse_time(text: str, *, end: bool) -> datetime:
    """With `end`, the last instant of the day, minute or second that the text names."""
    try:
        time = datetime.fromisoformat(re.sub(r" (?=[+-]\d\d:?\d\d$)", "", text.strip()))
        shown = re.match(r"[\d-]+(?:[T ](\d\d):?(\d\d)?:?(\d\d)?([.,]\d)?)?", text.strip())
        fields = sum(group is not None for group in shown.groups()) if shown else 4
        if end and fields < 4:
            time += timedelta(seconds=(86400, 3600, 60, 1)[fields], microseconds=-1)
        return time.astimezone(UTC)
    except (ValueError, OverflowError, OSError) as error:
        raise BadInput(
            f"{text!r} is not a time that can be read in only one way.",
            'Write 2026-03-14, "2026-03-14 03:00" (local time) or 2026-03-14T03:00+09:00.',
        ) from error


def time_option(name: str, text: str, *, end: bool) -> Callable[[F], F]:
    def parse(_: click.Context, __: click.Parameter, given: str | None) -> datetime | None:
        return None if given is None else parse_time(given, end=end)

    return click.option(name, callback=parse, metavar="TIME", help=text)


def history_filters(command: F) -> F:
    for option in (
        click.option("--by", metavar="PERSON", help="Only what this person did."),
        time_option("--until", "Up to and including this date or time.", end=True),
        time_option("--since", "From this date or time on.", end=False),
        click.option("--site", help="Only what reached this site."),
        click.argument("name", required=False),
    ):
        command = option(command)
    return command
