"""Reads a CSV, TSV or Excel file into a Table. Every table and log is read here."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError

from inspkg_gates.tables.columns import AS_WRITTEN, ColumnNames
from inspkg_gates.tables.header import Header, find_header
from inspkg_gates.tables.table import Lines, Row, Table, column_name, naming_the_guess
from inspkg_gates.tables.text import CUT_ROW, DELIMITERS, Encoding, encoding_of, lines_by_delimiter
from inspkg_gates.tables.workbooks import is_workbook, sheets_of
from inspkg_packager.base import lfs, limits
from inspkg_packager.base.errors import BadInput

log = logging.getLogger(__name__)

_LOG_PIECE_ROWS = 5000
# Of a log, only these columns keep their text. Of another table, every column may be recorded.
_LOG_NAME_COLUMNS = ("image", "part", "view", "site", "package", "defect", "lot", "batch")
# What Excel shows for a failed formula, such as #N/A, #DIV/0! or #WERT!, or for a narrow column.
_SPREADSHEET_ERROR = re.compile(r"#(N/[ABD]|NV|GETTING_DATA|[^\s#]+[!?]|##+)")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")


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
            header = find_header(path, readings, required, column_names)
            columns = [name for name in header.names if name]
            rows = _rows(path, header, column_names)
            is_certain = guess is None
            while piece := list(islice(rows, piece_rows)):
                if len(piece) > limits.TABLE_ROWS:
                    raise BadInput(
                        f"{path} has more than {limits.TABLE_ROWS:,} rows, the limit for a table."
                    )
                is_certain = is_certain or _first_non_ascii(piece, checked) is not None
                if not is_certain:
                    _refuse_uncertain_text(piece, _LOG_NAME_COLUMNS if is_log else columns)
                yield Table(
                    path=path,
                    columns=columns,
                    header=dict(zip(header.cells, header.names, strict=True)),
                    rows=piece,
                    guessed_encoding=guess,
                )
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


def _rows(path: Path, header: Header, column_names: ColumnNames) -> Iterator[Row]:
    """Yield the rows with data. Skip empty rows, and rows that repeat the header."""
    names = header.names
    width = max(index for index, cell in enumerate(header.cells) if cell) + 1
    first_name = column_name(header.cells[0])
    for number, raw in header.lines:
        cells = [cell.strip() for cell in raw]
        if not any(cells):
            continue
        # The first cell is tested alone, because that is much faster for a long log.
        may_be_header = not cells[0][:1].isdigit() and column_name(cells[0]) == first_name
        if may_be_header and column_names.of(cells) == names:
            continue
        place = f"{path}, row {number}"
        if cells[0] == CUT_ROW:
            log.warning("%s is not complete, so it was left out.", place)
            continue
        if any(cells[width:]):
            raise BadInput(
                f"{place} has more cells than the header has columns.",
                "If a cell contains a comma, such as a decimal comma, put quotes around the cell.",
            )
        text = "".join(cells)
        if not text.isprintable() and any(_contains_row(cell, width) for cell in cells):
            raise BadInput(
                f"{place} has a quote that is never closed, so later rows are read as one cell.",
                "Close the quote, or remove it.",
            )
        row = Row(place, {name: cell for name, cell in zip(names, cells, strict=False) if name})
        if "E+" in text:
            _refuse_rounded_names(row)
        if "#" in text:
            _refuse_spreadsheet_errors(row, column_names.known or names)
        yield row


def _refuse_spreadsheet_errors(row: Row, columns: Iterable[str]) -> None:
    for column in columns:
        if _SPREADSHEET_ERROR.fullmatch(row[column]):
            raise BadInput(
                f"{row.place}: the {column} is the spreadsheet error {row[column]}.",
                "Correct the formula, or type the value.",
            )


def _refuse_rounded_names(row: Row) -> None:
    """Refuse a serial number that Excel has rounded, because different parts then have one name."""
    for column in ("part", "image"):
        if _ROUNDED.fullmatch(row[column]):
            raise BadInput(
                f"{row.place}: the {column} {row[column]} is a number that Excel has rounded.",
                "Save the table again from its source, and format this column as text.",
            )


def _contains_row(cell: str, width: int) -> bool:
    later_lines = cell.splitlines()[1:]
    return any(line.count(mark) >= width - 1 for line in later_lines for mark in DELIMITERS)
