"""Finds the header row of a table, and with it the correct delimiter or sheet."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from inspkg_gates.tables.table import Lines, column_name
from inspkg_gates.tables.workbooks import is_workbook
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing

_SEARCHED_ROWS = 50  # Titles and notes may be above the header.
_LONGEST_SHOWN_NAME = 40


@dataclass(frozen=True)
class ColumnNames:
    """Maps the column names in a file to the names that inspkg uses."""

    renamed: Mapping[str, str] = field(default_factory=dict)
    # A synonym is used only if the table has no column with the standard name.
    synonyms: Mapping[str, str] = field(default_factory=dict)

    def of(self, cells: Sequence[str]) -> list[str]:
        """Return the column names that a row would give as a header."""
        names = [self.renamed.get(name, name) for name in map(column_name, cells)]
        return [
            name if self.synonyms.get(name) in names else self.synonyms.get(name, name)
            for name in names
        ]


def find_header(
    path: Path, readings: Mapping[str, Lines], required: Sequence[str], column_names: ColumnNames
) -> tuple[list[str], Lines]:
    """Return the first row that has the required columns, and the lines below it.

    `readings` has the lines of the file for each delimiter, or for each sheet of a workbook.
    """

    def likeness(names: list[str]) -> tuple[int, int]:
        return len(set(names) & set(required)), len(set(names) - {""})

    found: dict[str, tuple[list[str], Lines]] = {}
    nearest: list[str] = []
    for reading, lines in readings.items():
        for _, cells in islice(lines, _SEARCHED_ROWS):
            names = column_names.of(cells)
            if set(required) <= set(names):
                found[reading] = (names, lines)
                break
            nearest = max(nearest, names, key=likeness)
    if not found:
        shown = listing(name[:_LONGEST_SHOWN_NAME] for name in nearest if name)
        raise BadInput(
            f"{path} has no header row with the columns {listing(required)}.",
            f"The most similar row is: {shown}. If it is the header, rename its columns."
            if nearest
            else "",
        )
    if len(found) > 1 and is_workbook(path):
        raise BadInput(
            f"{path} has a table with the required columns on the sheets {listing(found)}.",
            "Keep only one of these sheets.",
        )
    header, lines = next(iter(found.values()))
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise BadInput(f"{path} has the column {listing(twice)} twice.")
    return header, lines
