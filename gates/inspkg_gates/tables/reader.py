"""Reads a CSV, TSV or Excel file into a Table. Every table and log is read here."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError

from inspkg_gates.tables.header import ColumnNames, find_header
from inspkg_gates.tables.table import Lines, Row, Table, naming_the_guess
from inspkg_gates.tables.text import DELIMITERS, Encoding, encoding_of, lines_by_delimiter
from inspkg_gates.tables.workbooks import is_workbook, sheets_of
from inspkg_packager.base import limits
from inspkg_packager.base.errors import BadInput

_LOG_PIECE_ROWS = 5000
# Of a log, only these columns keep their text. Of another table, every column may be recorded.
_LOG_NAME_COLUMNS = ("image", "part", "view", "site", "package", "defect", "lot", "batch")


def read_table(path: Path, required: Sequence[str], encoding: str | None = None) -> Table:
    """Read a whole table. The caller must check every cell of the `required` columns."""
    _check_size(path)
    pieces = list(_pieces(path, required, encoding, ColumnNames(), is_log=False))
    if not pieces:
        raise BadInput(f"{path} has no rows below its header.")
    return pieces[0]


def read_in_pieces(
    path: Path, required: Sequence[str], encoding: str | None, column_names: ColumnNames
) -> Iterator[Table]:
    """Read a log of any length, some thousand rows at a time. Skip an incomplete last row."""
    if is_workbook(path):
        _check_size(path)
    return _pieces(path, required, encoding, column_names, is_log=True)


def _check_size(path: Path) -> None:
    if path.stat().st_size > limits.TABLE_BYTES:
        raise BadInput(f"{path} has more than {limits.TABLE_BYTES:,} bytes, the limit for a table.")


def _pieces(
    path: Path,
    required: Sequence[str],
    given_encoding: str | None,
    column_names: ColumnNames,
    *,
    is_log: bool,
) -> Iterator[Table]:
    piece_rows = _LOG_PIECE_ROWS if is_log else limits.TABLE_ROWS + 1
    # The caller refuses a wrong word or file name in these columns, so they confirm an encoding.
    checked = (*required, "decision") if is_log else required
    try:
        opened, guess = _open(path, given_encoding, is_log)
        with opened as readings, naming_the_guess(guess):
            header, lines = find_header(path, readings, required, column_names)
            columns = [name for name in header if name]
            rows = _rows(path, header, lines, column_names)
            is_certain = guess is None
            while piece := list(islice(rows, piece_rows)):
                if len(piece) > limits.TABLE_ROWS:
                    raise BadInput(
                        f"{path} has more than {limits.TABLE_ROWS:,} rows, the limit for a table."
                    )
                is_certain = is_certain or _first_non_ascii(piece, checked) is not None
                if not is_certain:
                    _refuse_uncertain_text(piece, _LOG_NAME_COLUMNS if is_log else columns)
                yield Table(path=path, columns=columns, rows=piece, guessed_encoding=guess)
    except (csv.Error, CalamineError) as error:
        raise BadInput(f"{path} is not a readable table: {error}.") from error


def _open(
    path: Path, given_encoding: str | None, is_log: bool
) -> tuple[AbstractContextManager[dict[str, Lines]], str | None]:
    """Return the lines for each sheet or delimiter, and the encoding if it had to be guessed."""
    if is_workbook(path):
        return nullcontext(sheets_of(path)), None
    encoding = encoding_of(path) if given_encoding is None else Encoding(given_encoding)
    guess = encoding.name if encoding.is_guess else None
    return lines_by_delimiter(path, encoding.name, is_log=is_log), guess


def _first_non_ascii(rows: Sequence[Row], columns: Sequence[str]) -> tuple[Row, str] | None:
    cells = ((row, column) for row in rows for column in columns)
    return next(((row, column) for row, column in cells if not row[column].isascii()), None)


def _refuse_uncertain_text(rows: Sequence[Row], columns: Sequence[str]) -> None:
    """Refuse text that depends on a guessed encoding. No later check would find a wrong guess."""
    if found := _first_non_ascii(rows, columns):
        row, column = found
        raise BadInput(
            f"{row.place}: the {column} was read as {row[column]!r}, which may be wrong.",
            "The encoding must be given for such text, even if the text looks correct.",
        )


def _rows(path: Path, header: list[str], lines: Lines, column_names: ColumnNames) -> Iterator[Row]:
    """Yield the rows with data. Skip empty rows, and rows that repeat the header."""
    width = max(index for index, name in enumerate(header) if name) + 1
    for number, raw in lines:
        cells = [cell.strip() for cell in raw]
        if not any(cells):
            continue
        # The first cell is tested alone, because that is much faster for a long log.
        may_be_header = not cells[0][:1].isdigit() and column_names.of(cells[:1]) == header[:1]
        if may_be_header and column_names.of(cells) == header:
            continue
        place = f"{path}, row {number}"
        if any(cells[width:]):
            raise BadInput(
                f"{place} has more cells than the header has columns.",
                "If a cell contains a comma, such as a decimal comma, put quotes around the cell.",
            )
        if not "".join(cells).isprintable() and any(_contains_row(cell, width) for cell in cells):
            raise BadInput(
                f"{place} has a quote that is never closed, so later rows are read as one cell.",
                "Close the quote, or remove it.",
            )
        yield Row(place, {name: cell for name, cell in zip(header, cells, strict=False) if name})


def _contains_row(cell: str, width: int) -> bool:
    later_lines = cell.splitlines()[1:]
    return any(line.count(mark) >= width - 1 for line in later_lines for mark in DELIMITERS)
