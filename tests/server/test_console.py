"""The console, in a browser and over plain HTTP."""

import re
from pathlib import Path

import pytest
import urllib3

from agents import get, serving
from plant import SITE, ask, does, edit_entry, enroll, fails_with, release, says, sql, start_case
from services import until

MARKUP = '<img src=x onerror="alert(1)"><b>bold</b> & =1+1'
ELSEWHERE = "구미/line1/cam1"


@pytest.fixture
def token(exported):
    return ask("viewer add screen", why="for the wall")["token"]


@pytest.fixture
def page(new_page):
    return new_page()


def test_a_walk_through_every_page(server, token, page):
    quality = enroll("quality")
    for site, folder in ((SITE, "station"), (ELSEWHERE, "other")):
        does(f"site add {site} --dir {folder}")
    does("rollout cap@1 --site *")
    does("threshold set cap reject=0.52 review=0.45", why=MARKUP, home=enroll("kim"))
    does("export cap", why=MARKUP)
    says("approve cap@2 --meaning", MARKUP, home=quality)
    does("rollout cap@2 --site *")
    does("rollback --station station --by night", why=MARKUP)

    def shows(*texts):
        text = page.locator("body").inner_text()
        assert [each for each in texts if each not in text] == []
        assert page.locator("main img[src=x], b:text-is('bold')").count() == 0

    def follow(name):
        page.get_by_role("link", name=name).first.click()

    def download(name):
        with page.expect_download() as started:
            follow(name)
        return Path(started.value.path())

    page.goto(f"{server}/thresholds")
    for typed, then in (("inspkg_wrong", "not valid"), (f" {token} ", "reject 0.5 → 0.52")):
        page.get_by_label("Token").fill(typed)
        page.get_by_role("button", name="Sign in").click()
        shows(then)
    shows(MARKUP, "kim", "rolled back at 1 site")
    assert page.locator("svg:visible circle").count() == 3
    assert MARKUP.replace('"', '""') in download("Download CSV").read_text("utf-8-sig")

    follow("Fleet")
    shows("1 site needs attention", MARKUP)
    assert (
        page.locator("#count-held b").inner_text()
        == page.locator("#count-ok b").inner_text()
        == "1"
    )
    assert page.locator(".tile.held i").inner_text() == "rolled back"
    page.locator(".tile.ok").click()
    shows(ELSEWHERE, "reject=0.52 review=0.45")
    follow("cap@2")
    shows(MARKUP, "quality", SITE, ELSEWHERE, "0 / 3")
    assert download("Download package").read_bytes() == Path("cap-2.inspkg").read_bytes()
    follow(SITE)
    shows(MARKUP, "rolled back cap@2 at ulsan/line2/cam1")
    assert page.locator(".title .pill.held").inner_text() == "rolled back"
    assert page.locator("svg:visible .box").count() == 3

    follow("Packages")
    shows("approved", MARKUP)
    follow("cap@2")
    follow("Report")
    shows("Acceptance statement", MARKUP)
    page.go_back()

    follow("History")
    for label, typed, rows in (
        ("Site", "ulsan", 9),
        ("Person", "night", 1),
        ("Until", "2001-01-01", 0),
    ):
        page.get_by_label(label).fill(typed)
        page.get_by_role("button", name="Search").click()
        assert page.locator("tbody tr").count() == rows

    until(lambda: b"Passed" in get(f"{server}/audit", token).data)
    follow("Audit")
    shows("Passed", ask("audit")["head"]["hash"])
    says("audit --key key.pem --ledger", download("Download the signed ledger"))

    does("viewer remove screen")
    page.reload()
    shows("an admin has removed it")


def test_only_the_health_check_is_open(server, token):
    described = get(f"{server}/openapi.json", token).json()
    assert {"Poll", "Briefing"} <= described["components"]["schemas"].keys()
    values = {"digest": ask("show cap@1")["sha256"], "name": SITE, "what": "history", "kind": "csv"}
    values["image"] = values["digest"]
    found = {
        (method, path): urllib3.request(method.upper(), server + path.format(**values)).status
        for path, methods in described["paths"].items()
        for method in methods
    }
    assert found.pop(("get", "/health")) == 200
    assert (len(found) > 15, set(found.values())) == (True, {401})
    assert get(f"{server}/sign-in?token={token}").status == 401
    assert "needs the admin role" in fails_with(
        "MissingRole", "viewer add friend", why="for a test", home=enroll("engineer")
    )
    assert token not in says("history --json")


@pytest.mark.backends("default", "postgresql+s3")
def test_a_mistake_gets_a_page_with_the_right_status(server, token):
    digest = ask("show cap@1")["sha256"]
    assert get(f"{server}/packages/{digest}/report", token).status == 200
    does("revoke cap@1")
    for path, status in {
        "/sites/nowhere": 404,
        "/packages/%00": 404,
        "/thresholds?inspection=%00": 404,
        "/history?since=soon": 400,
        "/ran?at=soon": 400,
        f"/packages/{digest}/pictures/{digest}": 404,
        "/history?site=%00": 400,
        "/history?before=99999999999": 400,
        "/sheets/history.csv?inspection=cap.toml": 400,
        "/sheets/thresholds.xlsx": 200,
        f"/packages/{digest}/file": 403,
    }.items():
        assert (path, get(server + path, token).status) == (path, status)
    form = {"token": token, "next": "//elsewhere.invalid"}
    signed_in = urllib3.PoolManager().request_encode_body(
        "POST", f"{server}/sign-in", form, encode_multipart=False, redirect=False
    )
    assert (signed_in.headers["Location"], "HttpOnly" in signed_in.headers["Set-Cookie"]) == (
        "/",
        True,
    )


def test_a_picture_zooms_and_its_overlay_can_be_switched_off(registry, data, new_page):
    start_case(data, "pcb-detector", only=range(0, 80, 5))
    does("export pcb-detector")
    does("threshold set pcb-detector reject=0.05")
    says("gate pcb-detector", code=1)
    does("golden accept pcb-detector --all")
    digest = ask("export pcb-detector", why="Stricter")["sha256"]
    token = ask("viewer add screen", why="for the wall")["token"]
    page = new_page(extra_http_headers={"Authorization": f"Bearer {token}"})

    def has_boxes(image):
        image.evaluate("image => image.decode()")
        return b'class="found"' in get(image.evaluate("image => image.src"), token).data

    with serving() as url:
        page.goto(f"{url}/packages/{digest}")
        small, large = page.locator(".pictures img").first, page.locator("#zoom img")
        small.click()
        assert has_boxes(small) and has_boxes(large)
        width = large.bounding_box()["width"]
        page.get_by_role("button", name="Zoom in").click()
        assert large.bounding_box()["width"] == pytest.approx(2 * width, rel=0.05)
        page.locator("#zoom").get_by_label("Show the overlay").uncheck()
        assert not has_boxes(small) and not has_boxes(large)
        assert b"<image" in get(f"{url}/packages/{digest}/report", token).data


def test_a_tampered_ledger_shows(server, token):
    release(0.52, apply=False)
    assert get(f"{server}/health").status == 200
    does("threshold set cap reject=0.53")
    sql(edit_entry(ask("audit")["entries"], b"0.53", b"0.99"))
    for response in (get(f"{server}/health"), get(server, token)):
        assert (response.status, b"integrity check" in response.data) == (503, True)


def test_one_command_shows_a_local_registry(running, processes, page):
    _, link = processes.serve("console")
    assert get(re.sub("/sign-in.*", "/", link)).status == 401
    page.goto(link)
    assert page.locator(".tile").inner_text().split() == ["cam1", "ok", "cap@1"]
