"""Defines the options and value types that commands of several folders take."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click
from click.shell_completion import CompletionItem

from inspkg.cli import prompts
from inspkg.reports.targets import checked_target
from inspkg_gates.tables.vocabulary import TableOptions
from inspkg_packager.base.disk import in_name_order
from inspkg_packager.base.times import parse_time
from inspkg_packager.protocol.network import LOOPBACK

F = TypeVar("F", bound=Callable[..., Any])
Callback = Callable[..., None]


class _Number(click.ParamType[float]):
    """A finite number in a range. A rate may also be written as a percentage."""

    def __init__(self, name: str, is_allowed: Callable[[float], bool], expected: str) -> None:
        self.name = name
        self._is_allowed = is_allowed
        self._expected = expected

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        text = str(value).replace("_", " ")  # Python would read 0_5 as 5.
        with suppress(ValueError, ArithmeticError):
            is_percentage = self is RATE and text.endswith("%")
            number = float(Decimal(text[:-1]) / 100 if is_percentage else text)
            if math.isfinite(number) and self._is_allowed(number):
                return number
        return self.fail(f"{value!r} is not {self._expected}.", param, ctx)


class WholeNumber(click.IntRange):
    """An integer in a range, with a name that reads well in an error."""

    name = "whole number"


NUMBER = _Number("number", lambda _: True, "a number such as 0.45")
AMOUNT = _Number("number", lambda number: number >= 0, "a number that is 0 or more")
POSITIVE = _Number("number", lambda number: number > 0, "a number above 0")
RATE = _Number("rate", lambda number: 0 <= number <= 1, "a rate such as 0.05 or 5%")
PATH = click.Path(path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
DATASET_ROLE = click.Choice(["training", "tuning", "evaluation"])


def paths(name: str, metavar: str, *, required: bool) -> Callable[[F], F]:
    """Return an argument for any number of paths, in which * and ? match files."""
    return click.argument(
        name,
        metavar=f"{metavar}..." if required else f"[{metavar}]...",
        type=PATH,
        nargs=-1,
        required=required,
        callback=_expand_patterns,
    )


def _expand_patterns(
    _: click.Context, __: click.Parameter, typed: Sequence[Path]
) -> tuple[Path, ...]:
    """Expand * and ?, because a Windows shell leaves that to the program."""
    expanded: list[Path] = []
    for path in typed:
        text = str(path)
        matches = []
        if not path.exists() and ("*" in text or "?" in text):
            pattern = Path(text.replace("[", "[[]"))  # Brackets are normal characters on Windows.
            root = Path(pattern.anchor)
            matches = in_name_order(root.glob(str(pattern.relative_to(root))))
        expanded += matches or [path]
    return tuple(expanded)


def output_file(*names: str, suffixes: tuple[str, ...], help: str) -> Callable[[F], F]:
    """Return an option for a file to write. The path is checked before any work is done."""

    def check(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
        return checked_target(path, suffixes) if path else None

    return click.option(*names, type=PATH, callback=check, metavar="FILE", help=help)


def time_option(flag: str, *, end: bool, help: str) -> Callable[[F], F]:
    """Return an option for a time. With `end`, a date alone means the end of that day."""

    def parse(_: click.Context, __: click.Parameter, given: str | None) -> datetime | None:
        return None if given is None else parse_time(given, end=end)

    return click.option(flag, callback=parse, metavar="TIME", help=help)


def one_pattern(help: str) -> Callable[[F], F]:
    """Return --site for a change. click would use only the last of several, without a word."""

    def only(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> str | None:
        if len(given) > 1:
            raise click.UsageError("Give --site only once. Repeat the command for each pattern.")
        return given[0] if given else None

    return click.option("--site", multiple=True, callback=only, metavar="PATTERN", help=help)


def table_options(command: Callback) -> Callback:
    """Add --good, --defective and --encoding, and pass them to the command as `table`."""

    @click.option("--good", multiple=True, metavar="WORD", help="A label that means good.")
    @click.option(
        "--defective", multiple=True, metavar="WORD", help="A label that means defective."
    )
    @click.option("--encoding", help="The table's encoding, such as cp949. Default: detected.")
    @wraps(command)
    def gathered(good: list[str], defective: list[str], encoding: str | None, **rest: Any) -> None:
        command(table=TableOptions(good=good, defective=defective, encoding=encoding), **rest)

    return gathered


def _complete_name(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    """Offer recipes and files. A key press must not wait for the registry's database."""
    names = sorted(path.stem for path in Path().glob("*.toml") if path.stem.startswith(typed))
    return [CompletionItem(name) for name in names] or [CompletionItem(typed, type="file")]


def _ask_reason(context: click.Context, _: click.Parameter, given: str | None) -> str:
    is_completing = context.resilient_parsing
    return "" if is_completing else prompts.ask_reason(given)


_REASON_HELP = "Why you do this. The reason is recorded. If you leave it out, you are asked."

name = click.argument("name", shell_complete=_complete_name)
package = click.argument("package", shell_complete=_complete_name)
optional_package = click.argument("package", required=False, shell_complete=_complete_name)
reason = click.option("--reason", callback=_ask_reason, help=_REASON_HELP)
# For a command that does not always need a reason, or that shows something before it asks.
later_reason = click.option("--reason", help=_REASON_HELP)
report = output_file(
    "--report", suffixes=(".html",), help="Write an HTML report, for review and signature."
)
provider = click.option(
    "--provider",
    metavar="NAME",
    help="The onnxruntime execution provider, such as cpu, cuda, directml or openvino.",
)
site_filter = click.option("--site", help="Show only these sites: a name, a prefix or a pattern.")
station = click.option(
    "--station", type=PATH, metavar="DIR", help="Use this station's folder, and no registry."
)
key = click.option(
    "--key", type=PATH, metavar="PEM", help="Trust this public key, and use no registry."
)
sign_with = click.option(
    "--sign-with", type=PATH, metavar="PEM", help="Sign with the recovery key, or with an old key."
)


def saved_frames(command: F) -> F:
    """Add the options that save frames beside a result log."""
    command = click.option(
        "--quota-gb",
        type=POSITIVE,
        help="Delete the oldest frames and logs above this size. "
        "Default: 10 GB of frames, all logs.",
    )(command)
    command = click.option(
        "--ok-share", type=RATE, help="The share of OK frames to save. Default: 1%."
    )(command)
    return click.option(
        "--save-frames",
        is_flag=True,
        help="In the log's folder, save each frame that is not OK, and some OK frames.",
    )(command)


def port(default: int) -> Callable[[F], F]:
    """Return the option for the port of a server."""
    return click.option(
        "--port",
        type=WholeNumber(0, 65535),
        default=default,
        show_default=True,
        help="The port to listen on. 0 means any free port.",
    )


def listening(command: F) -> F:
    """Add the options that let other computers reach a server."""
    command = click.option(
        "--cert-key", type=EXISTING_FILE, metavar="PEM", help="The certificate's private key."
    )(command)
    command = click.option(
        "--cert", type=EXISTING_FILE, metavar="PEM", help="The TLS certificate, with its chain."
    )(command)
    return click.option(
        "--host", default=LOOPBACK, show_default=True, help="The address to listen on."
    )(command)


def certificate(cert: Path | None, cert_key: Path | None) -> tuple[Path, Path] | None:
    """Return the values of --cert and --cert-key, which must be given together."""
    if bool(cert) != bool(cert_key):
        raise click.UsageError("Give --cert and --cert-key together.")
    return (cert, cert_key) if cert and cert_key else None
