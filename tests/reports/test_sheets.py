"""Histories as CSV, xlsx and HTML."""

import csv
from pathlib import Path

import openpyxl
import pytest

from plant import SITE, does, says

FORMULA = '=HYPERLINK("x");+1 조명'
MARKUP = '</td><script>alert(1)</script><img src="x.png">'


@pytest.mark.parametrize("command", ["threshold history", f"history --site {SITE}"])
def test_histories_keep_text_as_text(running, open_page, command):
    for reject, reason in ((0.51, FORMULA), (0.52, MARKUP)):
        does(f"threshold set cap reject={reject}", why=reason)
        does(f"apply cap@1 --site {SITE}", why=reason)
    for suffix in ("csv", "xlsx", "html"):
        says(f"{command} -o h.{suffix}")

    with Path("h.csv").open(encoding="utf-8-sig", newline="") as file:
        reasons = [row["Reason"] for row in csv.DictReader(file)]
    assert {"'=HYPERLINK(\"x\");'+1 조명", MARKUP} <= set(reasons)

    cells = {c.value: c.data_type for row in openpyxl.load_workbook("h.xlsx").active for c in row}
    assert cells[FORMULA] == cells[MARKUP] == "s"

    assert {FORMULA, MARKUP} <= set(open_page("h.html").locator("td").all_inner_texts())


def test_thresholds_are_numbers_in_xlsx(prepared):
    does("threshold set cap reject=0.52")
    says("threshold history -o h.xlsx")
    header, *_, newest = openpyxl.load_workbook("h.xlsx").active
    cells = {name.value: (c.value, c.data_type) for name, c in zip(header, newest, strict=True)}
    assert (cells["Old"], cells["New"]) == ((0.5, "n"), (0.52, "n"))


def test_kinds_are_keywords_for_programs_and_words_for_people(prepared, open_page):
    for suffix in ("csv", "html"):
        says(f"history -o h.{suffix}")
    assert ",threshold-set," in Path("h.csv").read_text("utf-8-sig")
    assert "threshold changed" in open_page("h.html").locator("td").all_inner_texts()
