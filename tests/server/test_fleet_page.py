"""The fleet page and the searches, for the people who look at them all day."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect

from agents import get
from inspkg.server.console.views import fleet
from plant import SITE, ask, does, enroll, overwrite_stored, release, says

LINE10 = "ulsan/line10/cam1"
PHONE = {"width": 390, "height": 844}
LOWEST_CONTRAST = """() => {
    const canvas = document.createElement("canvas").getContext("2d", {willReadFrequently: true});
    const luminance = (color) => {
        canvas.fillStyle = color;
        canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(
            (v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    return Math.min(...["pass", "stop", "held", "silent", "pending", "plain"].map((tone) => {
        const pill = document.body.appendChild(document.createElement("span"));
        pill.className = `pill ${tone}`;
        const {color, backgroundColor} = getComputedStyle(pill);
        const ratio = luminance(color) / luminance(backgroundColor);
        return Math.max(ratio, 1 / ratio);
    }));
}"""


@pytest.fixture
def token(running):
    does(f"site add {LINE10} --dir other")
    does(f"apply cap@1 --site {LINE10}")
    return ask("viewer add screen", why="for the wall")["token"]


@pytest.fixture
def visit(server, token, new_page):
    def visited(path, **options):
        page = new_page(extra_http_headers={"Authorization": f"Bearer {token}"}, **options)
        page.clock.install()
        page.goto(server + path)
        return page

    return visited


def test_a_drift_alarm_needs_attention_and_a_refresh_keeps_the_focus(visit):
    page = visit("/")
    expect(page.locator(".line > a")).to_have_text(["ulsan/line2", "ulsan/line10"])
    expect(page.locator("#headline")).to_contain_text("No site needs attention")
    page.get_by_label("Site").fill("half typed")
    page.locator(".tile").first.focus()
    today = datetime.now(UTC).astimezone().date()
    Path("log.csv").write_text(
        "time,site,score,decision\n" + f"{today} 23:59:59,{SITE},,ERROR\n" * 300
    )
    says("summarize cap log.csv")
    page.clock.fast_forward(15_000)
    expect(page.locator("#attention")).to_contain_text("300 of 300 images were ERROR")
    expect(page.locator(".tile.drift")).to_be_focused()
    expect(page.get_by_label("Site")).to_have_value("half typed")

    for site, state, tiles in (("LINE10", "All", 1), ("", "Drift alarm", 1), ("gumi", "All", 0)):
        page.get_by_label("Site").fill(site)
        page.get_by_label("State").select_option(label=state)
        page.get_by_role("button", name="Filter").click()
        expect(page.locator(".tile")).to_have_count(tiles)
    expect(page.get_by_role("alert").last).to_contain_text("gumi")


def test_a_halls_latest_changes_are_its_own(visit, monkeypatch):
    monkeypatch.setattr(fleet, "_LATEST_SEARCHED", 3)
    release(0.52)
    does(f"rollback --site {SITE}")
    enroll("kim")
    text = visit("/?site=ulsan/line10").inner_text("#latest")
    assert f"applied cap@1 to {LINE10}" in text
    assert "line2" not in text
    assert "kim" not in text


def test_many_screens_share_one_survey_until_the_ledger_changes(server, token, monkeypatch):
    monkeypatch.setattr(fleet, "_FEW_SITES", 2)
    surveys, collect = [], fleet.collect_receipts
    monkeypatch.setattr(fleet, "collect_receipts", lambda *a: surveys.append(1) or collect(*a))
    for path in ("/", "/?state=ok", "/"):
        assert get(server + path, token).status == 200
    assert len(surveys) == 1
    release(0.52)
    assert b"cap@2" in get(server, token).data
    does("rollback --station station")
    monkeypatch.setattr(fleet, "REFRESH_SECONDS", 0)
    assert b"1 site needs attention" in get(server, token).data


def test_the_history_takes_a_part_of_a_name_and_keeps_a_slip(visit):
    release(0.52)
    does("rollback --station station --by", "Park Jimin")
    page = visit("/history?by=jim&site=LINE2&inspection=ca")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("From").fill("14.3.")
    page.get_by_role("button", name="Search").click()
    expect(page.get_by_role("alert").last).to_contain_text("is not a date")
    expect(page.get_by_label("Person")).to_have_value("jim")
    Path("other").rename("gone")
    assert f"The newest records of {LINE10} may be missing" in visit("/history").inner_text("main")


def test_what_ran_at_a_moment(visit):
    moment = datetime.now(UTC).astimezone().isoformat()
    release(0.52)
    page = visit(f"/sites/{SITE}")
    page.get_by_label("What ran here").fill(moment)
    page.get_by_role("button", name="Show").click()
    expect(page.locator("tbody tr")).to_contain_text(["cap@1"])
    assert len(page.inner_text("tbody time")) == len("2026-03-14 03:00:15")


def test_a_damaged_package_is_not_handed_out(server, token):
    digest = ask("show cap@1")["sha256"]
    overwrite_stored(digest, Path("cap-1.inspkg").read_bytes()[:-1] + b"x")
    assert get(f"{server}/packages/{digest}/file", token).status == 503
    page = get(f"{server}/packages/{digest}", token).data.decode()
    assert ("missing or damaged" in page, "Download package" in page) == (True, False)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_phone_shows_what_matters_first_and_nothing_off_the_edge(visit, server, scheme):
    release(0.52)
    reason = "A long reason " * 20 + "with its cause at the end"
    does("rollback --station station", why=reason)
    page = visit("/", viewport=PHONE, color_scheme=scheme)
    assert page.locator("#attention li").bounding_box()["y"] < 300
    assert reason in page.inner_text("#attention")
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    package = f"/packages/{ask('show cap@2')['sha256']}"
    for path in ("/", f"/sites/{SITE}", "/packages", package, "/thresholds", "/history"):
        page.goto(server + path)
        too_wide = page.locator("html, .card").evaluate_all(
            "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText)"
        )
        assert (path, too_wide, page.locator("[title]").count()) == (path, [], 0)
        for label in page.locator(".chart:visible text").all():
            assert label.bounding_box()["height"] >= 11
