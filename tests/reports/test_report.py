"""The report that a person signs, as a browser shows it."""

import re
from io import BytesIO
from pathlib import Path

import pytest
from pypdf import PdfReader

from plant import append, does, edit, save_gray, says, write_inspection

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
    assert caption == "New escape: defective, NG → OK, score\xa00.549\nimages/a&amp;b'.png"
    assert page.locator(".pictures image").count() == 1
    assert page.locator(".chart:visible").count() == 5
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
            "The anomaly inspection cap@1 was tested",
            "3 good and 3 defective",
            "too small to show this result",
            "Not covered",
            "not a calibrated probability",
        ):
            assert phrase in text
    assert page.pdf().startswith(b"%PDF")


def test_an_escaped_part_stands_out_from_views_that_only_missed_a_defect(registry, open_page):
    write_inspection()
    does("threshold set cap reject=0.5")
    append("cap.toml", "[part]\npattern = '(?P<part>.+)_(?P<view>.+)[.]png'\n")
    levels = {"a_top": 100, "a_side": 200, "b_top": 90, "b_side": 80, "c_top": 10, "c_side": 20}
    for name, level in levels.items():
        save_gray(f"parts/{'good' if name[0] == 'c' else 'defective'}/{name}.png", level)
    says("evaluate cap --set parts --report r.html")
    page = open_page("r.html")
    assert "pass in all their views: b." in page.inner_text("body")
    captions = page.locator(".pictures figcaption").all_inner_texts()
    assert ["The part passes" in each for each in captions] == [True, True, False]
    assert captions[2].startswith("Escape in this view only")
    assert "Part a, view top. The part is NG." in captions[2]


def test_each_printed_page_has_the_package_the_date_and_its_number(prepared, open_page):
    does("export cap --report r.html")
    pages = PdfReader(BytesIO(open_page("r.html").pdf())).pages
    assert len(pages) > 1
    for number, page in enumerate(pages, start=1):
        text = " ".join(page.extract_text().split())
        assert "Package: cap@1" in text
        assert f"Page {number} of {len(pages)}" in text
        assert re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d", text)


@pytest.mark.parametrize(
    "table",
    [
        "label,decision\nOK,OK",
        "label,decision,score\nOK,OK,0.9999999999999999\nOK,NG,1",
        "label,decision,score\nOK,OK,0\nNG,OK,0",
        "label,decision,score\nOK,NG,-3e9\nNG,ERROR,",
    ],
)
def test_a_report_works_with_almost_no_data(table, open_page):
    Path("t.csv").write_text(table)
    says("evaluate --results t.csv --volume 10 --defect-rate 1% --report r.html")
    text = open_page("r.html").inner_text("body")
    assert "cannot be calculated" in text
    assert "nan" not in text.split()
