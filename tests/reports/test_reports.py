import csv
from pathlib import Path

import openpyxl
import pytest

from plant import SITE, append, does, edit, says

FORMULA = '=HYPERLINK("x");+1 조명'
MARKUP = '</td><script>alert(1)</script><img src="x.png">'


def test_a_refused_gate_shows_each_changed_image(prepared, open_page):
    Path("images/d140.png").rename("images/a&amp;b'.png")
    edit("golden.csv", "d140.png", "a&amp;b'.png")
    does("golden set cap golden.csv")
    does("threshold set cap reject=0.6")
    says("gate cap --report gate.html", code=1)
    page = open_page("gate.html")
    assert page.inner_text(".verdict") == "Gate refused"
    (caption,) = page.locator("figcaption").all_inner_texts()
    assert caption == "New escape: defective, NG → OK at 0.549\nimages/a&amp;b'.png"
    assert page.locator(".pictures image").count() == 1
    assert page.locator(".chart").count() == 5
    assert page.locator(".chart circle").count() == 3


def test_a_packages_report_states_what_is_signed_for(prepared, open_page):
    append("cap.toml", f"[gate]\nmax_escape_rate = 0.01\n[metadata]\nnote = '{MARKUP}'\n")
    does("export cap --report exported.html", why=MARKUP)
    says("show cap-1.inspkg --key key.pem --report shown.html")
    for name in ("exported.html", "shown.html"):
        page = open_page(name)
        text = " ".join(page.inner_text("body").split())
        assert text.count(MARKUP) == 2
        for phrase in (
            "The anomaly inspection cap@1 was judged",
            "3 good and 3 defective",
            "too small to show that",
            "Not covered",
            "not a calibrated probability",
        ):
            assert phrase in text
    assert page.pdf().startswith(b"%PDF")


@pytest.mark.parametrize(
    "table",
    [
        "label,decision\nOK,OK",
        "label,decision,score\nOK,OK,0.9999999999999999\nOK,NG,1",
        "label,decision,score\nOK,OK,0\nNG,OK,0",
        "label,decision,score\nOK,NG,-3e9\nNG,ERROR,",
    ],
)
def test_a_report_copes_with_next_to_no_data(table, open_page):
    Path("t.csv").write_text(table)
    says("evaluate --results t.csv --volume 10 --defect-rate 1% --report r.html")
    text = open_page("r.html").inner_text("body")
    assert "cannot be calculated" in text
    assert "nan" not in text.split()


def test_only_our_own_pages_are_overwritten(prepared):
    says("gate cap --report r.html")
    says("gate cap --report r.html")
    assert "already exists" in says("history -o golden.csv", code=2)
    assert "must end in" in says("history -o h.pdf", code=2)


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
    assert cells.get(0.52, "n") == "n"

    assert {FORMULA, MARKUP} <= set(open_page("h.html").locator("td").all_inner_texts())
