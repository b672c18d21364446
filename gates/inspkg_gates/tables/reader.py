"""Reads a CSV, TSV or Excel file into a Table. Every table and log is read here."""

import csv
import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError

from inspkg_gates.tables.cell_checks import (
    first_non_ascii,
    refuse_spreadsheet_faults,
    refuse_uncertain_text,
)
from inspkg_gates.tables.columns import AS_WRITTEN, ColumnNames
from inspkg_gates.tables.header import Header, find_header
from inspkg_gates.tables.table import Lines, Table, column_name, naming_the_guess, place_of
from inspkg_gates.tables.text import CUT_ROW, DELIMITERS, Encoding, encoding_of, lines_by_delimiter
from inspkg_gates.tables.workbooks import is_workbook, sheets_of
from inspkg_packager.base import lfs, limits
from inspkg_packager.base.errors import BadInput

log = logging.getLogger(__name__)

_FIRST_PIECE_ROWS = 5000  # of a log. They show how its dates and numbers are written.
_LATER_PIECE_ROWS = 400  # A small piece stays in the processor's cache.
# Of a log, only these columns keep their text. Of another table, every column may be recorded.
_LOG_NAME_COLUMNS = ("image", "part", "view", "site", "package", "defect", "lot", "batch")


def read_table(
    path: Path,
    required: Sequence[str],
    encoding: str | None = None,
    column_names: ColumnNames = AS_WRITTEN,
) -> Table:
    """Read a whole table. The caller must check every cell of the `required` columns."""
    _check_size(path)
    pieces = list(_pieces(path, required, encoding, column_names, is_log=False))
    if not pieces:
        raise BadInput(f"{path} has no rows below its header.")
    return pieces[0]


def read_in_pieces(
    path: Path, required: Sequence[str], encoding: str | None, column_names: ColumnNames
) -> Iterator[Table]:
    """Read a log of any length, one piece at a time. Skip an incomplete last row."""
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
    piece_rows = _FIRST_PIECE_ROWS if is_log else limits.TABLE_ROWS + 1
    # The caller refuses a wrong word or file name in these columns, so they confirm an encoding.
    checked = (*required, "decision") if is_log else required
    try:
        opened, guess = _open(path, given_encoding, is_log)
        with opened as readings, naming_the_guess(guess):
            header = find_header(path, readings, required, column_names)
            rows = _data_rows(path, header, column_names)
            is_certain = guess is None
            empty = Table(path, dict(zip(header.cells, header.names, strict=True)), guess)
            while table := _with_rows(empty, header, islice(rows, piece_rows)):
                if len(table.row_numbers) > limits.TABLE_ROWS:
                    raise BadInput(
                        f"{path} has more than {limits.TABLE_ROWS:,} rows, the limit for a table."
                    )
                refuse_spreadsheet_faults(table, column_names.known or table.columns)
                is_certain = is_certain or first_non_ascii(table, checked) is not None
                if not is_certain:
                    refuse_uncertain_text(table, _LOG_NAME_COLUMNS if is_log else table.columns)
                yield table
                piece_rows = _LATER_PIECE_ROWS
    except (csv.Error, CalamineError) as error:
        raise BadInput(f"{path} is not a readable table: {error}.") from error


def _open(
    path: Path, given_encoding: str | None, is_log: bool
) -> tuple[AbstractContextManager[dict[str, Lines]], str | None]:
    """Return the lines for each sheet or delimiter, and the encoding if it had to be guessed."""
    lfs.refuse_pointer(path)
    if is_workbook(path):
        return nullcontext(sheets_of(path)), None
    encoding = encoding_of(path) if given_encoding is None else Encoding(given_encoding)
    guess = encoding.name if encoding.is_guess else None
    return lines_by_delimiter(path, encoding.name, is_log=is_log), guess


def _data_rows(path: Path, header: Header, column_names: ColumnNames) -> Lines:
    """Yield the rows with data, each with one cell for each column.

    Skip empty rows, and rows that repeat the header.
    """
    width = header.width
    first_name = column_name(header.cells[0])
    for number, cells in header.lines:
        first = cells[0].strip() if cells else ""
        if not first[:1].isdigit():  # Most rows of a log start with their time.
            if not any(map(str.strip, cells)):
                continue
            if column_name(first) == first_name and column_names.of(cells) == header.names:
                continue
            if first == CUT_ROW:
                log.warning("%s is not complete, so it was left out.", place_of(path, number))
                continue
        if len(cells) != width:
            if any(map(str.strip, cells[width:])):
                raise BadInput(
                    f"{place_of(path, number)} has more cells than the header has columns.",
                    "If a cell contains a comma, such as a decimal comma, put quotes around the "
                    "cell.",
                )
            cells = cells[:width] + [""] * (width - len(cells))
        yield number, cells


def _with_rows(empty: Table, header: Header, rows: Lines) -> Table | None:
    """Return a copy of an empty table with these rows, or None if there are no rows."""
    numbers = []
    cells: list[str] = []
    for number, row in rows:
        numbers.append(number)
        cells += row
    if not numbers:
        return None
    cells = list(map(str.strip, cells))
    width = header.width
    if len("".join(cells).splitlines()) > 1:
        for at, cell in enumerate(cells):
            if _contains_row(cell, width):
                raise BadInput(
                    f"{place_of(empty.path, numbers[at // width])} has a quote that is never "
                    "closed, so later rows are read as one cell.",
                    "Close the quote, or remove it.",
                )
    by_column = {name: cells[at::width] for at, name in enumerate(header.names) if name}
    return replace(empty, cells=by_column, row_numbers=numbers)


def _contains_row(cell: str, width: int) -> bool:
    later_lines = cell.splitlines()[1:]
    return any(line.count(mark) >= width - 1 for line in later_lines for mark in DELIMITERS)
