"""A table that has been read: its rows, its numbers and the files that it names."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from inspkg_gates.errors import ErrorInGuessedText
from inspkg_packager.base.errors import BadInput

Lines = Iterator[tuple[int, list[str]]]
"""The number and the cells of each row in a file."""

_LARGEST_NUMBER = 1e100

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")

_ONLY_DIGITS_AND_POINTS = re.compile(r"[0-9.eE+-]*")

_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Row:
    """One row of a table. A column that the table does not have reads as blank."""

    place: str  # for messages: "golden.csv, row 7"
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


@dataclass(frozen=True)
class Table:
    """The cells of a table. They are kept by column, because a long log is read faster that way.

    Column names are in lower case, with underscores. Cells are text, with no space around it.
    """

    path: Path
    header: dict[str, str]  # each header cell as it is written, with its column or ""
    guessed_encoding: str | None
    cells: dict[str, list[str]] = field(default_factory=dict)  # by column
    row_numbers: list[int] = field(default_factory=list)  # in the file
    # What each column of numbers has shown so far. The pieces of one log share this.
    _decimal_marks: dict[str, set[str]] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """Return the names of the columns."""
        return list(self.cells)

    @cached_property
    def rows(self) -> list[Row]:
        """Return the same cells by row."""
        rows = enumerate(zip(*self.cells.values(), strict=True))
        return [Row(self.place(at), dict(zip(self.cells, row, strict=True))) for at, row in rows]

    def column(self, name: str) -> list[str]:
        """Return the cells of one column. A column that the table does not have reads as blank."""
        return self.cells.get(name) or [""] * len(self.row_numbers)

    def place(self, index: int) -> str:
        """Name a row for a message, as in "golden.csv, row 7"."""
        return place_of(self.path, self.row_numbers[index])

    def only(self, indexes: Sequence[int]) -> Self:
        """Return the table with only these rows."""
        return replace(
            self,
            cells={name: [cells[at] for at in indexes] for name, cells in self.cells.items()},
            row_numbers=[self.row_numbers[at] for at in indexes],
        )

    @property
    def notes(self) -> list[str]:
        """Return a note that names the encoding, if the encoding was guessed."""
        if not self.guessed_encoding:
            return []
        return [
            f"{self.path} is not UTF-8, so its encoding was guessed as {self.guessed_encoding}. "
            "If any text looks wrong, give the correct encoding."
        ]

    @property
    def renamed(self) -> list[str]:
        """Return each column that was read under another name, as in "pred_score as score"."""
        pairs = self.header.items()
        return [f"{cell} as {name}" for cell, name in pairs if name not in ("", column_name(cell))]

    @property
    def unused(self) -> list[str]:
        """Return the columns that were left out, because another column has their meaning."""
        return [cell for cell, name in self.header.items() if cell and not name]

    def numbers(self, column: str) -> list[float | None]:
        """Read a column of numbers with decimal points or decimal commas. Blank cells give None."""
        cells = self.column(column)
        marks_seen = self._decimal_marks.setdefault(column, set())
        if marks_seen == {"."} and _ONLY_DIGITS_AND_POINTS.fullmatch("".join(cells)):
            with suppress(ValueError):  # Nothing here is unclear, so the quick way is enough.
                plain = [float(cell) if cell else None for cell in cells]
                if max(map(abs, filter(None, plain)), default=0) < _LARGEST_NUMBER:
                    return plain
        texts = [unicodedata.normalize("NFKC", cell).replace("\u2212", "-") for cell in cells]
        clear = (text for text in texts if not _MAYBE_THOUSANDS.fullmatch(text))
        marks_seen.update(mark for text in clear for mark in ".," if mark in text)
        decimal_marks = marks_seen or {"."}
        numbers: list[float | None] = []
        for at, text in enumerate(texts):
            number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
            if text and not abs(number) < _LARGEST_NUMBER:
                raise BadInput(
                    f"{self.place(at)}: the {column} {cells[at]!r} is not a plain, finite number.",
                    "Write it like 0.25 or 0,25, without a unit, % or thousands separator.",
                )
            if _MAYBE_THOUSANDS.fullmatch(text) and decimal_marks != set(text) & set(".,"):
                raise BadInput(
                    f"{self.place(at)}: the {column} {text!r} is unclear. It could have a decimal "
                    "mark or a thousands separator.",
                    "Use the same decimal mark in all rows, and no thousands separator.",
                )
            numbers.append(number if text else None)
        return numbers

    def file(self, row: Row, column: str, folder: Path | None = None) -> Path:
        """Return the file that a cell names. Paths start at `folder`, or at the table's folder."""
        folder = folder or self.path.parent
        if found := self.find_file(row[column], folder):
            return found
        raise BadInput(
            f"{row.place}: the {column} '{row[column]}' does not exist.",
            f"The paths in this table start at the folder {folder.resolve()}.",
        )

    def find_file(self, cell: str, folder: Path) -> Path | None:
        """Look for the file that a cell names. As on Windows, letter case does not matter."""
        typed = folder / cell.strip('"').replace("\\", "/")
        found = None if "\0" in str(typed) else self._spelled_on_disk(typed)
        return found if found and found.is_file() else None

    def _spelled_on_disk(self, path: Path) -> Path | None:
        if path.exists():
            return path
        folder = self._spelled_on_disk(path.parent) if path.parent != path else None
        if folder is None or not folder.is_dir():
            return None
        if folder not in self._folders:
            self._folders[folder] = {}
            for entry in folder.iterdir():
                self._folders[folder].setdefault(folded(entry.name), []).append(entry)
        matches = self._folders[folder].get(folded(path.name), [])
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _folders(self) -> dict[Path, dict[str, list[Path]]]:
        return {}


def place_of(path: Path, row_number: int) -> str:
    """Name a row of a file for a message."""
    return f"{path}, row {row_number}"


def folded(text: str) -> str:
    """Return text in lower case, with normal-width characters and single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def column_name(cell: str) -> str:
    """Return a header cell as a column name: in lower case, with underscores."""
    return folded(cell).replace(" ", "_").replace("-", "_")


@contextmanager
def naming_the_guess(guessed_encoding: str | None) -> Iterator[None]:
    """Add the guessed encoding, if there is one, to any error about a table's content."""
    try:
        yield
    except BadInput as error:
        if guessed_encoding is None:
            raise
        raise ErrorInGuessedText(error, guessed_encoding) from error
