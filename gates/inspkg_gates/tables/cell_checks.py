"""Refuses cells that a spreadsheet or a guessed encoding may have changed."""

import re
from collections.abc import Iterable, Iterator

from inspkg_gates.tables.table import Table
from inspkg_packager.base.errors import BadInput

# What Excel shows for a failed formula, such as #N/A, #DIV/0! or #WERT!, or for a narrow column.
_SPREADSHEET_ERROR = re.compile(r"#(N/[ABD]|NV|GETTING_DATA|[^\s#]+[!?]|##+)")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")


def refuse_spreadsheet_faults(table: Table, columns: Iterable[str]) -> None:
    """Refuse a failed formula in these columns, and a name that Excel has rounded as a number."""
    for place, column, cell in _cells_with("E+", table, ("part", "image")):
        if _ROUNDED.fullmatch(cell):  # Different parts then have one name.
            raise BadInput(
                f"{place}: the {column} {cell} is a number that Excel has rounded.",
                "Save the table again from its source, and format this column as text.",
            )
    for place, column, cell in _cells_with("#", table, columns):
        if _SPREADSHEET_ERROR.fullmatch(cell):
            raise BadInput(
                f"{place}: the {column} is the spreadsheet error {cell}.",
                "Correct the formula, or type the value.",
            )


def first_non_ascii(table: Table, columns: Iterable[str]) -> tuple[int, str] | None:
    """Return the row index and the column of the first cell that is not plain ASCII."""
    found = (
        (at, column)
        for column in columns
        for at, cell in enumerate(table.column(column))
        if not cell.isascii()
    )
    return min(found, key=lambda place: place[0], default=None)


def refuse_uncertain_text(table: Table, columns: Iterable[str]) -> None:
    """Refuse text that depends on a guessed encoding. No later check would find a wrong guess."""
    if found := first_non_ascii(table, columns):
        at, column = found
        cell = table.column(column)[at]
        raise BadInput(
            f"{table.place(at)}: the {column} was read as {cell!r}, which may be wrong.",
            "The encoding must be given for such text, even if the text looks correct.",
        )


def _cells_with(text: str, table: Table, columns: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    """Yield the place, the column and the content of each cell that contains a text."""
    for column in columns:
        cells = table.column(column)
        if text in "".join(cells):
            yield from (
                (table.place(at), column, cell) for at, cell in enumerate(cells) if text in cell
            )
