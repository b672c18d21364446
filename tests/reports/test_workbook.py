"""An xlsx file keeps everything, also beyond Excel's limits for a cell and a sheet."""

import io

import openpyxl

from inspkg.reports import workbook
from inspkg_packager.base.sheets import Sheet


def read_back(rows):
    data = workbook.xlsx_bytes(Sheet("History", ("Sites", "Entry"), rows), "all")
    return {page.title: list(page.values) for page in openpyxl.load_workbook(io.BytesIO(data))}


def test_a_long_text_continues_in_more_columns():
    sites = ", ".join(f"ulsan/line{number}/camera-top" for number in range(3000))
    faces = "\U0001f600" * 20_000
    header, first, second = read_back([(sites, 1), (faces, 2)])["History"]
    assert header == ("Sites", "Entry", "Sites (part 2)", "Sites (part 3)")
    assert first[0] + first[2] + first[3] == sites
    assert first[0].endswith(", ")
    assert (len(second[0]), second[0] + second[2]) == (16_383, faces)


def test_a_long_table_continues_on_more_sheets(monkeypatch):
    monkeypatch.setattr(workbook, "_SHEET_ROWS", 2)
    assert read_back([("a", 1), ("b", 2), ("c", 3)]) == {
        "History 1 of 2": [("Sites", "Entry"), ("a", 1), ("b", 2)],
        "History 2 of 2": [("Sites", "Entry"), ("c", 3)],
    }
