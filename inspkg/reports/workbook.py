"""Writes a table as an xlsx file, and loses nothing at Excel's limits for a cell and a sheet."""

import io
from collections.abc import Sequence

from xlsxwriter import Workbook

from inspkg_packager.base.sheets import Cell, Sheet

_CELL_LENGTH = 32_767  # in UTF-16 units, so an emoji counts twice
_SHEET_ROWS = 1_048_575  # below the header
_WIDEST_COLUMN = 500  # pixels


def xlsx_bytes(sheet: Sheet, scope: str) -> bytes:
    """Return the file. Long texts continue in more columns, and long tables on more sheets."""
    sheet = _with_short_cells(sheet)
    buffer = io.BytesIO()
    with Workbook(buffer, {"in_memory": True}) as book:
        book.set_properties({"title": sheet.title, "comments": scope})
        starts = range(0, max(1, len(sheet.rows)), _SHEET_ROWS)
        for number, start in enumerate(starts, start=1):
            name = sheet.title if len(starts) == 1 else f"{sheet.title} {number} of {len(starts)}"
            _add_sheet(book, name, sheet.header, sheet.rows[start : start + _SHEET_ROWS])
    return buffer.getvalue()


def _add_sheet(
    book: Workbook, name: str, header: Sequence[str], rows: Sequence[Sequence[Cell]]
) -> None:
    page = book.add_worksheet(name)
    page.write_row(0, 0, header, book.add_format({"bold": True}))
    for row, cells in enumerate(rows, start=1):
        for column, cell in enumerate(cells):
            if isinstance(cell, str):
                page.write_string(row, column, cell)
            elif cell is not None:
                page.write_number(row, column, cell)
    page.freeze_panes(1, 0)
    page.autofilter(0, 0, len(rows), len(header) - 1)
    page.autofit(_WIDEST_COLUMN)


def _with_short_cells(sheet: Sheet) -> Sheet:
    """Continue a long text in new columns at the right, so that no other column moves."""
    header = list(sheet.header)
    rows = [list(row) for row in sheet.rows]
    for row in rows:
        for column, cell in enumerate(row[: len(sheet.header)]):
            if not isinstance(cell, str) or 2 * len(cell) <= _CELL_LENGTH:
                continue
            row[column], *rest = _pieces(cell)
            for number, piece in enumerate(rest, start=2):
                name = f"{sheet.header[column]} (part {number})"
                if name not in header:
                    header.append(name)
                row.extend([None] * (len(header) - len(row)))
                row[header.index(name)] = piece
    return Sheet(sheet.title, header, rows)


def _pieces(text: str) -> list[str]:
    """Divide a text after a space, so that a search still finds each name in a list."""
    pieces = []
    while len(units := text.encode("utf-16-le")) > 2 * _CELL_LENGTH:
        most = units[: 2 * _CELL_LENGTH].decode("utf-16-le", "ignore")
        pieces.append(most[: most.rfind(" ") + 1] or most)
        text = text[len(pieces[-1]) :]
    return [*pieces, text]
