"""The rows of an Excel workbook, as text."""

from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook

Lines = Iterator[tuple[int, list[str]]]
"""Each row's number and cells."""


def sheets_of(path: Path) -> dict[str, Lines]:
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


def _cell(value: object) -> str:
    # Excel holds part number 7 as 7.0.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
