"""A table that has been read: its rows, its numbers and the files that it names."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from inspkg_packager.base.errors import BadInput

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")

_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Row:
    place: str  # for messages: "golden.csv, row 7"
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


@dataclass(frozen=True)
class Table:
    """Column names are in lower case, with underscores; cells are text, with no space around it."""

    path: Path
    columns: list[str]
    rows: list[Row]
    encoding: str | None  # set where a code page had to be guessed

    def numbers(self, column: str) -> list[float | None]:
        """A column of numbers with decimal points or decimal commas. Blank cells are None."""
        texts = [unicodedata.normalize("NFKC", r[column]).replace("\u2212", "-") for r in self.rows]
        sure = {m for t in texts if not _MAYBE_THOUSANDS.fullmatch(t) for m in ".," if m in t}
        numbers: list[float | None] = []
        for row, text in zip(self.rows, texts, strict=True):
            number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
            if text and not abs(number) < 1e100:
                raise BadInput(
                    f"{row.place}: the {column} {row[column]!r} is not a plain, finite number.",
                    "Write it as 0.25 or 0,25, with no unit, percent sign or thousands separator.",
                )
            if _MAYBE_THOUSANDS.fullmatch(text) and (sure or {"."}) != set(text) & set(".,"):
                raise BadInput(
                    f"{row.place}: the {column} {text!r} could have a decimal mark or a thousands "
                    "separator.",
                    "Use one decimal mark throughout, and no thousands separator.",
                )
            numbers.append(number if text else None)
        return numbers

    def file(self, row: Row, column: str) -> Path:
        """The file that a cell names, found as the Windows PC that saved the table would."""
        typed = self.path.parent / row[column].strip('"').replace("\\", "/")
        if "\0" not in str(typed) and (found := self._spelled_on_disk(typed)) and found.is_file():
            return found
        raise BadInput(
            f"{row.place}: the {column} '{row[column]}' does not exist.",
            f"Paths are relative to the table's folder, {self.path.parent.resolve()}.",
        )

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


def folded(text: str) -> str:
    """Text with letter case, full-width forms and spacing evened out."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def column_name(cell: str) -> str:
    return re.sub("[ -]", "_", folded(cell))
