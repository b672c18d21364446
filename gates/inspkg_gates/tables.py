"""The one reader for tables: CSV, TSV and Excel, as people really save them."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from inspkg_packager import limits
from inspkg_packager.errors import BadInput, listing

_WORKBOOKS = (".xlsx", ".xlsm", ".xls")
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp949", "cp932"]
_DELIMITERS = ",;\t|"
_FOREIGN_WORD = re.compile(r"[A-Za-z]*[^\0-\x7f][^\s,;]{0,12}")
_HEADER_WITHIN = 50  # rows: titles and notes may stand above it
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")

Lines = Iterator[tuple[int, list[str]]]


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


def read_table(path: Path, required: Sequence[str], encoding: str | None = None) -> Table:
    """The `required` columns must be ones whose every cell the caller checks."""
    if path.stat().st_size > limits.TABLE_BYTES:
        raise BadInput(f"{path} has more than {limits.TABLE_BYTES:,} bytes, the limit for a table.")
    guesses: dict[str, str] = {}
    try:
        if path.suffix.lower() in _WORKBOOKS:
            readings = _sheets(path)
        else:
            text, guesses = _text(path, encoding)
            readings = {mark: _lines(text, mark) for mark in _DELIMITERS}
        header, lines = _find_header(path, readings, required)
        guessed = next(iter(guesses), None)
        rows = list(_rows(path, header, lines, guessed))
    except (csv.Error, CalamineError) as error:
        raise BadInput(f"{path} is not a readable table: {error}.") from error
    if not rows:
        raise BadInput(f"{path} has no rows below its header.")
    # A wrong code page shows in a label or a file's name. In free text alone it would not.
    foreign = {name for row in rows for name, cell in row.cells.items() if not cell.isascii()}
    if len(guesses) > 1 and foreign and foreign.isdisjoint(required):
        samples = (f"{name} ({_FOREIGN_WORD.findall(text)[-1]})" for name, text in guesses.items())
        raise BadInput(
            f"{path} can be read in several encodings: {listing(samples)}.",
            "Give the right one with --encoding, or save the table as CSV UTF-8 or xlsx.",
        )
    return Table(path, [name for name in header if name], rows, guessed)


def _text(path: Path, encoding: str | None) -> tuple[str, dict[str, str]]:
    """The text and, unless it is Unicode, its reading in each likely code page, best first."""
    if encoding:
        try:
            return path.read_bytes().decode(encoding).removeprefix("\ufeff"), {}
        except (LookupError, UnicodeError) as error:
            raise BadInput(f"{path} cannot be read as {encoding}: {error}.") from error
    # At its default threshold, the library drops some right readings of Japanese.
    matches = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=0.3)
    if (best := matches.best()) is None:
        raise BadInput(f"{path} is not text in a known encoding.", "Give one with --encoding.")
    return str(best), {m.encoding: str(m) for m in matches if best.encoding.startswith("cp")}


def _lines(text: str, delimiter: str) -> Lines:
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    return enumerate(reader, start=1)


def _sheets(path: Path) -> dict[str, Lines]:
    with CalamineWorkbook.from_path(path) as workbook:
        return {
            name: _sheet_lines(workbook.get_sheet_by_name(name, load_merged_cells=True))
            for name in workbook.sheet_names
        }


def _sheet_lines(sheet: CalamineSheet) -> Lines:
    rows = [[_cell(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged down, such as a part's name beside its views, holds for each of its rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return enumerate(rows, start=1)


def _column(cell: str) -> str:
    return re.sub("[ -]", "_", folded(cell))


def _cell(value: object) -> str:
    # Excel holds part number 7 as 7.0.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _find_header(
    path: Path, readings: dict[str, Lines], required: Sequence[str]
) -> tuple[list[str], Lines]:
    """The delimiter or sheet under which a row has the required columns."""
    found: dict[str, tuple[list[str], Lines]] = {}
    nearest: list[str] = []
    for reading, lines in readings.items():
        for _, cells in islice(lines, _HEADER_WITHIN):
            names = [_column(cell) for cell in cells]
            if set(required) <= set(names):
                found[reading] = names, lines
                break
            nearest = max(nearest, names, key=lambda n: (len({*n} & {*required}), len({*n} - {""})))
    if not found:
        raise BadInput(
            f"{path} has no header row with the columns {listing(required)}.",
            f"The nearest is: {listing(name[:40] for name in nearest if name)}." if nearest else "",
        )
    if len(found) > 1 and path.suffix.lower() in _WORKBOOKS:
        raise BadInput(f"{path} has such a table on the sheets {listing(found)}.", "Keep one.")
    header, lines = next(iter(found.values()))
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise BadInput(f"{path} has the column {listing(twice)} twice.")
    return header, lines


def _rows(path: Path, header: list[str], lines: Lines, guessed: str | None) -> Iterator[Row]:
    width = max(index for index, name in enumerate(header) if name) + 1
    count = 0
    for number, raw in lines:
        cells = [cell.strip() for cell in raw]
        if not any(cells) or (_column(cells[0]) == header[0] and [*map(_column, cells)] == header):
            continue
        place = f"{path}, row {number}"
        if guessed and not "".join(cells).isascii():
            place += f" (read as {guessed}; --encoding overrides that)"
        if any(cells[width:]):
            raise BadInput(
                f"{place} has more cells than the header has columns.",
                "A decimal comma or a comma in a name needs quotes around its cell.",
            )
        if any(_holds_a_row(cell, width) for cell in cells):
            raise BadInput(f"{place} has a quote that is never closed, and swallows later rows.")
        if (count := count + 1) > limits.TABLE_ROWS:
            raise BadInput(f"{path} has more than {limits.TABLE_ROWS:,} rows, the limit.")
        yield Row(place, {name: cell for name, cell in zip(header, cells, strict=False) if name})


def _holds_a_row(cell: str, width: int) -> bool:
    later = cell.splitlines()[1:]
    return any(line.count(mark) >= width - 1 for line in later for mark in _DELIMITERS)
