"""Reads the rows of an Excel workbook as text."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, CellError

from inspkg_gates.tables.table import Lines
from inspkg_gates.tables.workbook_size import check_unpacked_size

_XLSX = b"PK\x03\x04"
_XLS = b"\xd0\xcf\x11\xe0"


def is_workbook(path: Path) -> bool:
    """Return whether a file is an Excel workbook. Many programs give text the name .xls too."""
    with path.open("rb") as file:
        return file.read(4) in (_XLSX, _XLS)


def sheets_of(path: Path) -> dict[str, Lines]:
    """Return the rows of each sheet, by the sheet's name."""
    if zipfile.is_zipfile(path):
        check_unpacked_size(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        return {
            name: _sheet_lines(workbook.get_sheet_by_name(name, load_merged_cells=True))
            for name in workbook.sheet_names
        }


def _sheet_lines(sheet: CalamineSheet) -> Lines:
    if sheet.start is None:
        return
    # A cell merged down, such as a part's name beside its views, applies to each of its rows.
    merged_from: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        if 0 <= (column := left - sheet.start[1]) < sheet.width:
            merged_from.setdefault(top, []).append((column, bottom))
    repeated: list[tuple[int, int, str]] = []
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for index, values in enumerate(rows):
        repeated = [merge for merge in repeated if merge[1] >= index]
        is_empty = not repeated and values.count("") == len(values)
        cells = [] if is_empty else [_cell(value) for value in values]
        for column, _, text in repeated:
            cells[column] = text
        if cells:
            repeated += [(at, bottom, cells[at]) for at, bottom in merged_from.get(index, ())]
        yield index + 1, cells


def _cell(value: object) -> str:
    if isinstance(value, CellError):
        return value.value
    # Excel stores part number 7 as 7.0.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
