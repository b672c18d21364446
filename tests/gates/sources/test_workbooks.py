"""Workbooks as people save them, and small files that would need all the memory."""

import zipfile
from pathlib import Path

import openpyxl
import pytest

from inspkg import BadInput
from inspkg_gates.sources.results import read_results
from inspkg_gates.tables.vocabulary import PLAIN
from inspkg_packager.base import limits

pytestmark = pytest.mark.usefixtures("own_folder")

ROWS = [("image", "label", "decision", "part"), ("a", "OK", "OK", "7"), ("b", "NG", "NG", "8")]


def workbook(name="t.xlsx", **cells):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.0"  # A format alone is no cell.
    for place, value in cells.items():
        book.active[place] = value
    book.save(name)
    return name


def parts(name):
    return [item.part for item in read_results(Path(name), PLAIN, None).items]


def test_the_content_says_what_a_file_is():
    Path("text.xls").write_text("\n".join(map("\t".join, ROWS)), encoding="utf-16")
    assert (
        parts("text.xls") == parts(workbook("book.xls")) == parts(workbook("b.csv")) == ["7", "8"]
    )
    Path("page.xls").write_text("<html><table><tr><td>label</td></tr></table>")
    with pytest.raises(BadInput, match="web page"):
        parts("page.xls")


@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#DIV/0!"])
def test_an_error_cell_is_never_a_blank_or_a_name(error):
    Path("t.csv").write_text(f"image,label,decision,part\na,OK,OK,{error}\n")
    for name in (workbook(D2=error), "t.csv"):
        with pytest.raises(BadInput, match=f"row 2: the part is the spreadsheet error {error}"):
            parts(name)
    assert parts(workbook(E1="lot", E2=error, D2="#7")) == ["#7", "8"]


def test_a_far_cell_is_read_or_named():
    assert parts(workbook(Z9000=" ")) == ["7", "8"]
    with pytest.raises(BadInput, match="column 16,384 and row 12,800"):
        parts(workbook(XFD12800=" "))


def test_cells_with_no_address_are_measured_too():
    with zipfile.ZipFile(workbook(), "a") as book:
        far = f'<row r="1048576">{"<c/>" * 90}<c><v>1</v></c></row>'
        book.writestr("xl/worksheets/sheet2.xml", far)
    with pytest.raises(BadInput, match="column 91 and row 1,048,576"):
        parts("t.xlsx")


def test_too_many_cells_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_CELLS", 11)
    with pytest.raises(BadInput, match="too many cells"):
        parts(workbook())


def test_a_workbook_that_unpacks_beyond_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 200_000)
    with pytest.raises(BadInput, match="when it is unpacked"):  # one text, shared by all cells
        parts(workbook(**{f"E{row}": "x" * 30_000 for row in range(1, 10)}))
    with zipfile.ZipFile(workbook(), "a", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet2.xml", " " * 200_000)
    with pytest.raises(BadInput, match="when it is unpacked"):
        parts("t.xlsx")
