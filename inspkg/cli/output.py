"""Prints for people, or JSON for programs. Users' text is never read as markup or escape codes."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TypeVar

import click
import msgspec

from inspkg.cli import hints
from inspkg_packager.base.errors import InspkgError, Refused

T = TypeVar("T")

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WORTH_WRAPPING = 200  # rows
_COLORS = {
    "OK": "green",
    "REVIEW": "yellow",
    "NG": "red",
    "ERROR": "bold red",
    "NEW ESCAPE": "bold red",
    **dict.fromkeys(("ok", "done"), "green"),
    **dict.fromkeys(("held", "pending", "silent", "carry", "stopped"), "yellow"),
    **dict.fromkeys(("failed", "revoked"), "bold red"),
}


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def result(value: object) -> None:
    """The one JSON value of a command. Without --json, `say` and `table` speak instead."""
    if wants_json():
        plain = msgspec.to_builtins(value, enc_hook=_as_json, builtin_types=[datetime, msgspec.Raw])
        click.echo(json.dumps(plain, indent=2, default=_as_json))


def say(text: str = "", color: str | None = None) -> None:
    if not wants_json():
        click.secho(_plain(text), fg=color)


def note(text: str) -> None:
    """For a person, even while standard output is for a program."""
    click.secho(_plain(text), fg="yellow", err=wants_json())


def next_step(*words: str | Path, reason: bool = False) -> None:
    say(f"Next: {command(*words, reason=reason)}")


def command(*words: str | Path, reason: bool = False) -> str:
    """A command line that can be pasted into this system's shell."""
    registry = click.get_current_context().meta.get("registry")
    parts = ["inspkg", *map(str, words)]
    if registry:
        from inspkg_registry.storage.address import without_password

        parts += ["--registry", without_password(registry)]
    line = subprocess.list2cmdline(parts) if os.name == "nt" else shlex.join(parts)
    return line + (' --reason "..."' if reason else "")


def failure(error: InspkgError) -> None:
    advice = hints.next_step(error)
    result({"error": error.cause, "next_step": advice, "type": hints.type_name(error)})
    label = click.style("Refused:" if isinstance(error, Refused) else "Error:", fg="red", bold=True)
    click.echo(f"{label} {_plain(error.cause)}", err=True)
    if advice:
        click.echo(_plain(advice), err=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if wants_json():
        return None
    texts = [["" if cell is None else _plain(str(cell)) for cell in row] for row in rows]
    if not sys.stdout.isatty() or len(texts) > _WORTH_WRAPPING:
        return _unwrapped([list(header)] * any(header) + texts)
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(name), overflow="fold") for name in header)
    grid = Table(*columns, box=None, pad_edge=False, show_header=any(header))
    for row in texts:
        grid.add_row(*(Text(cell, _COLORS.get(cell, "")) for cell in row))
    return Console().print(grid)


def _unwrapped(rows: Sequence[Sequence[str]]) -> None:
    """rich takes half a second for a thousand rows."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int) -> str:
        shown = click.style(cell, _COLORS[cell].split()[-1]) if cell in _COLORS else cell
        return shown + " " * (width - cell_len(cell))

    click.echo("\n".join("  ".join(map(padded, row, widths)).rstrip() for row in rows))


def progress(items: Iterable[T], title: str, total: int) -> Iterable[T]:
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, title, total, console=Console(stderr=True), transient=True)


def score(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"


def _plain(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _as_json(value: object) -> object:
    if isinstance(value, msgspec.Raw):  # a signed payload
        return msgspec.json.decode(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Path):
        return str(value)
    raise NotImplementedError
