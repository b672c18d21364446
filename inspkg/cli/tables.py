"""Draws tables and progress bars. Users' text is never read as markup."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

import click
from rich.cells import cell_len
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table
from rich.text import Text

from inspkg.cli import output
from inspkg.reports.states import outcome_in_words, state_in_words

T = TypeVar("T")

_MOST_ROWS_TO_WRAP = 200  # rich needs half a second for a thousand rows.
_COLORS = {
    "OK": "green",
    "REVIEW": "yellow",
    "NG": "red",
    "ERROR": "bold red",
    "NEW ESCAPE": "bold red",
    "ok": "green",
    "done": "green",
    "pending": "yellow",
    state_in_words("held"): "yellow",
    state_in_words("silent"): "yellow",
    outcome_in_words("carry"): "yellow",
    outcome_in_words("stopped"): "yellow",
    "failed": "bold red",
    "revoked": "bold red",
}


def show(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table for a person. A header that has only empty titles is left out."""
    if output.wants_json():
        return
    texts = [["" if cell is None else output.printable(str(cell)) for cell in row] for row in rows]
    if sys.stdout.isatty() and len(texts) <= _MOST_ROWS_TO_WRAP:
        _show_wrapped(header, texts)
    elif any(header):
        _show_unwrapped([header, *texts])
    else:
        _show_unwrapped(texts)


def progress(items: Iterable[T], title: str, total: int) -> Iterable[T]:
    """Show a progress bar at a terminal while the items are used."""
    if not sys.stderr.isatty():
        return items
    return track(items, title, total, console=Console(stderr=True), transient=True)


def _show_wrapped(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    columns = (Column(Text(title), overflow="fold") for title in header)
    table = Table(*columns, box=None, pad_edge=False, show_header=any(header))
    for row in rows:
        table.add_row(*(Text(cell, _COLORS.get(cell, "")) for cell in row))
    Console().print(table)


def _show_unwrapped(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(_padded, row, widths)).rstrip() for row in rows)
    click.echo("\n".join(lines))


def _padded(cell: str, width: int) -> str:
    padding = " " * (width - cell_len(cell))
    if cell in _COLORS:
        return click.style(cell, _COLORS[cell].removeprefix("bold ")) + padding
    return cell + padding
