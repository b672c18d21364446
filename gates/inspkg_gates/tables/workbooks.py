"""Reads the rows of an Excel workbook as text."""

from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook

from inspkg_gates.tables.table import Lines


def is_workbook(path: Path) -> bool:
    """Return whether a file has the name of an Excel workbook."""
    return path.suffix.lower() in (".xlsx", ".xlsm", ".xls")


def sheets_of(path: Path) -> dict[str, Lines]:
    """Return the rows of each sheet, by the sheet's name."""
    with CalamineWorkbook.from_path(path) as workbook:
        return {
            name: _sheet_lines(workbook.get_sheet_by_name(name, load_merged_cells=True))
            for name in workbook.sheet_names
        }


def _sheet_lines(sheet: CalamineSheet) -> Lines:
    rows = [[_cell(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged down, such as a part's name beside its views, applies to each of its rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return enumerate(rows, start=1)


def _cell(value: object) -> str:
    # Excel stores part number 7 as 7.0.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
