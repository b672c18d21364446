"""Finds the header row of a table, and with it the correct delimiter or sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from inspkg_gates.errors import NoHeader
from inspkg_gates.tables.columns import ColumnNames
from inspkg_gates.tables.table import Lines
from inspkg_gates.tables.workbooks import is_workbook
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing

_SEARCHED_ROWS = 50  # Titles and notes may be above the header.


@dataclass(frozen=True)
class Header:
    """The header row of a table, and the lines below it."""

    cells: list[str]  # as they are written in the file
    names: list[str]  # as inspkg calls them, or "" for a column that is not used
    lines: Lines

    @property
    def width(self) -> int:
        """Count the columns, up to the last one that has a name."""
        return max(index for index, cell in enumerate(self.cells) if cell) + 1


def find_header(
    path: Path, readings: Mapping[str, Lines], required: Sequence[str], column_names: ColumnNames
) -> Header:
    """Return the first row that has the required columns.

    `readings` has the lines of the file for each delimiter, or for each sheet of a workbook.
    """

    def likeness(cells: list[str]) -> tuple[int, int]:
        names = set(column_names.of(cells))
        words = sum(not any(map(str.isdigit, cell)) for cell in cells if cell)
        return len(names & {*required, *column_names.known}), words

    found: dict[str, Header] = {}
    searched: list[list[str]] = [[]]
    for reading, lines in readings.items():
        for _, cells in islice(lines, _SEARCHED_ROWS):
            names = column_names.of(cells)
            if set(required) <= set(names):
                found[reading] = Header([cell.strip() for cell in cells], names, lines)
                break
            searched.append(cells)
    if not found:
        raise NoHeader(path, required, nearest=max(searched, key=likeness))
    if len(found) > 1 and is_workbook(path):
        raise BadInput(
            f"{path} has a table with the required columns on the sheets {listing(found)}.",
            "Keep only one of these sheets.",
        )
    header = next(iter(found.values()))
    _check_each_once(path, header)
    return header


def _check_each_once(path: Path, header: Header) -> None:
    first: dict[str, str] = {}
    for name, cell in zip(header.names, header.cells, strict=True):
        if name and name in first:
            raise BadInput(
                f"{path} has the column {name} twice, as {first[name]!r} and as {cell!r}.",
                "Remove or rename one of the two columns.",
            )
        first[name] = cell
