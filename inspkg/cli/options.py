"""Options and value types that several commands take."""

import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from inspkg.reports.targets import checked_target
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.names import checked_reason
from inspkg_packager.base.times import parse_time

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)


def ask_reason(given: str | None, what: str = "reason") -> str:
    if given is None and not sys.stdin.isatty():
        raise BadInput(f"This goes on record, so it needs a {what}.", f'Add --{what} "...".')
    if given is None:
        return ask_until_valid(what.capitalize(), checked_reason)
    return checked_reason(given)


def ask_until_valid(question: str, checked: Callable[[str], str]) -> str:
    while True:
        try:
            return checked(click.prompt(question, err=True))
        except BadInput as error:
            click.echo(str(error), err=True)


def station_here(or_else: str = "") -> Path:
    from inspkg_packager.station.snapshot import station_around

    if (found := station_around(Path.cwd())) is None:
        raise BadInput(
            "There is no station in this folder or above it.",
            f"Give --station DIR (the folder with active.json){or_else}.",
        )
    return found


def expanded(_: click.Context, __: click.Parameter, typed: Sequence[Any]) -> tuple[Path, ...]:
    """Files for `*` and `?`, which a Windows shell leaves to the program. Only paths get this."""
    paths: list[Path] = []
    for text in map(str, typed):
        is_pattern = not Path(text).exists() and ("*" in text or "?" in text)
        pattern = Path(text.replace("[", "[[]"))  # Brackets are ordinary on Windows.
        root = Path(pattern.anchor)
        found = sorted(root.glob(str(pattern.relative_to(root)))) if is_pattern else []
        paths += found or [Path(text)]
    return tuple(paths)


def _reason(context: click.Context, _: click.Parameter, given: str | None) -> str:
    return "" if context.resilient_parsing else ask_reason(given)


class _Number(click.ParamType[float]):
    """A finite number in a range. A share may also be written as a percentage."""

    def __init__(self, name: str, holds: Callable[[float], bool], wanted: str) -> None:
        self.name, self._holds, self._wanted = name, holds, wanted

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        text = str(value).replace("_", " ")
        with suppress(ValueError, ArithmeticError):
            is_percent = self is SHARE and text.endswith("%")
            number = float(Decimal(text[:-1]) / 100 if is_percent else text)
            if math.isfinite(number) and self._holds(number):
                return number
        return self.fail(f"{value!r} is not {self._wanted}.", param, ctx)


NUMBER = _Number("number", lambda _: True, "a number such as 0.45")
AMOUNT = _Number("number", lambda n: n >= 0, "a number from 0 up")
POSITIVE = _Number("number", lambda n: n > 0, "a number above 0")
SHARE = _Number("rate", lambda n: 0 <= n <= 1, "a rate such as 0.05 or 5%")


def _target(name: str, suffixes: tuple[str, ...], text: str, *flags: str) -> Callable[[F], F]:
    def check(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
        return path and checked_target(path, suffixes)

    return click.option(*flags, name, type=PATH, callback=check, metavar="FILE", help=text)


report = _target("report", (".html",), "Write an HTML report to sign off.", "--report")
sheet = _target(
    "sheet", (".csv", ".xlsx", ".html"), "Write it as .csv, .xlsx or .html.", "-o", "--output"
)


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --good, --defective and --encoding, and hands them over as `table`."""

    @click.option("--good", multiple=True, metavar="WORD", help="A label that means good.")
    @click.option(
        "--defective", multiple=True, metavar="WORD", help="A label that means defective."
    )
    @click.option("--encoding", help="The table's encoding, such as cp949. Default: detected.")
    @wraps(command)
    def gathered(good: list[str], defective: list[str], encoding: str | None, **rest: Any) -> None:
        from inspkg_gates.tables.vocabulary import TableOptions

        command(table=TableOptions(good, defective, encoding), **rest)

    return gathered


def changeover(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --replace and --add, and hands them over as `changeover`."""

    @click.option("--replace", is_flag=True, help="Stop the station's other inspections.")
    @click.option("--add", is_flag=True, help="Run beside the station's other inspections.")
    @wraps(command)
    def gathered(replace: bool, add: bool, **rest: Any) -> None:
        if replace + add + rest.get("standby", False) > 1:
            raise click.UsageError("Give only one of --replace, --add and --standby.")
        command(changeover="replace" if replace else "add" if add else None, **rest)

    return gathered


dry_run = click.option("--dry-run", is_flag=True, help="Show what would happen, and do nothing.")
later_reason = click.option("--reason", help="Why. Asked for if left out.")
wait = click.option(
    "--wait",
    type=AMOUNT,
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for agents to answer.",
)
carry_to = click.option(
    "-o", "--output", metavar="PATH", help="With no network: where to write what is carried."
)
provider = click.option(
    "--provider", metavar="NAME", help="onnxruntime's execution provider: cpu, cuda, openvino..."
)


def _recipes_and_files(_: click.Context, __: click.Parameter, typed: str) -> "list[CompletionItem]":
    """Not the registry's names: a key press must not wait for a database."""
    from click.shell_completion import CompletionItem

    names = (path.stem for path in Path().glob("*.toml") if path.stem.startswith(typed))
    return [*map(CompletionItem, sorted(names))] or [CompletionItem(typed, type="file")]


name = click.argument("name", shell_complete=_recipes_and_files)
package = click.argument("package", shell_complete=_recipes_and_files)
reason = click.option("--reason", callback=_reason, help="Why. Asked for if left out.")
escapes = click.option(
    "--escapes",
    type=click.IntRange(0),
    metavar="N",
    help="The exact number of caught defects that you give up, in place of their names.",
)
sign_with = click.option(
    "--sign-with", type=PATH, metavar="PEM", help="Sign with the recovery key, or an old one."
)
station = click.option(
    "--station", type=PATH, metavar="DIR", help="A station's folder; needs no registry."
)
key = click.option(
    "--key", type=PATH, metavar="PEM", help="Trust this public key, and use no registry."
)


def time_option(name: str, text: str, *, end: bool) -> Callable[[F], F]:
    def parse(_: click.Context, __: click.Parameter, given: str | None) -> datetime | None:
        return None if given is None else parse_time(given, end=end)

    return click.option(name, callback=parse, metavar="TIME", help=text)


def history_filters(command: F) -> F:
    for option in (
        sheet,
        click.option("--by", metavar="PERSON", help="Only what this person did."),
        time_option("--until", "Up to and including this date or time.", end=True),
        time_option("--since", "From this date or time on.", end=False),
        click.option("--site", help="Only these: a name, a prefix or a pattern."),
        click.argument("name", required=False),
    ):
        command = option(command)
    return command
