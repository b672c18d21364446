"""The operator's page in a real browser, with a touch screen."""

import shutil
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from inspkg.line.service.station_service import StationService
from inspkg_packager.station.snapshot import StationSnapshot
from plant import SITE, active, does, release_folder, rows, second_product
from station_service import png, serving_station

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def visit(browser):
    """Opens the page. A script error, a dialog or a request to another address fails the test."""
    complaints = []
    with ExitStack() as stack:

        def opened(url, locale="en"):
            size = {"width": 1024, "height": 768}
            context = browser.new_context(viewport=size, locale=locale, has_touch=True)
            stack.callback(context.close)
            page = context.new_page()
            for event in ("pageerror", "dialog"):
                page.on(event, complaints.append)
            page.on("console", lambda m: "Security Policy" in m.text and complaints.append(m.text))
            page.on("request", lambda r: r.url.startswith(url) or complaints.append(r.url))
            page.goto(url)
            return page

        expect.set_options(timeout=60_000)
        yield opened
    assert complaints == []


def tap(page, name):
    page.get_by_role("button", name=name).tap()


def last_act():
    return StationSnapshot(Path("station")).journal.records[-1].act


def test_an_operator_judges_rolls_back_and_changes_over_without_the_registry(running, visit):
    does("threshold set cap reject=0.54 review=0.45")
    does("export cap")
    does(f"apply cap@2 --site {SITE}")
    second_product("--standby")
    shutil.rmtree(".inspkg")
    with serving_station() as service:
        service.inspect(png(200), f"part={MARKUP.replace(' ', '+').replace('=', '%3D')}")
        service.inspect(png(120), "part=first")
        service.inspect(png(125), "part=second")
        page = visit(service.url)
        expect(page.locator("header")).to_have_text(f"{SITE} cap Version 2 READY")
        expect(page.locator("dd")).to_have_text(["0", "1", "2", "0"])
        tap(page, MARKUP)
        expect(page.locator("#picture image")).to_be_visible()
        expect(page.locator("#facts")).to_contain_text(MARKUP)
        tap(page, "Close")

        tap(page, "Judge REVIEW")
        page.get_by_label("Who are you?").tap()
        page.keyboard.insert_text("김민수")
        tap(page, "Continue")
        page.locator("#good").dblclick()
        expect(page.locator("#facts")).to_contain_text("second")
        tap(page, "Undo Good · first")
        expect(page.locator("#facts")).to_contain_text("first")
        page.locator("#defective").tap()
        expect(page.locator("#review-hint")).to_contain_text("Waiting: 1")
        tap(page, "Close")

        tap(page, "Roll back")
        expect(page.locator("#starts")).to_have_text("cap Version 1reject=0.5")
        expect(page.locator("#confirm")).to_be_disabled()
        tap(page, "김민수")
        tap(page, "Good parts are rejected")
        page.locator("#confirm").dblclick()
        expect(page.locator("#message")).to_contain_text("This runs now: cap, version 1")
        assert (last_act().by, last_act().reason) == ("김민수", "Good parts are rejected")
        page.reload()
        tap(page, "Roll back")
        expect(page.locator("#message")).to_contain_text("no earlier version")
        tap(page, "Close")
        assert active() == {"cap": 1}

        tap(page, "Change product")
        tap(page, "lid")
        tap(page, "김민수")
        page.locator("#why-changeover").fill("Order 7731")
        service.inspect(png(10))
        expect(page.locator("#count-OK")).to_have_text("1")  # A refresh keeps what was typed.
        tap(page, "Change product now")
        expect(page.locator("#message")).to_contain_text("This runs now: lid, version 1")
        assert (active(), last_act().reason) == ({"lid": 1}, "Order 7731")
    (row,) = rows(Path("station/review/cap/feedback.csv"))
    assert (row["serial"], row["verdict"], row["by"]) == ("first", "defective", "김민수")
    expect(page.locator("#state")).to_have_text("NO CONNECTION")


def test_the_page_speaks_korean_about_a_late_rollback_and_a_silent_service(
    service, visit, monkeypatch
):
    page = visit(service.url, locale="de-AT")
    expect(page.locator("#state")).to_have_text("BEREIT")
    tap(page, "한국어")
    expect(page.locator("#state")).to_have_text("검사 가능")
    page.goto(service.url)
    page.locator("#open-rollback").tap()
    page.locator("#why-rollback-choices button").first.tap()
    page.locator("#who").fill("Kim")
    service.switch("rollback", by="Lee")
    page.locator("#confirm").tap()
    expect(page.locator("#message")).to_contain_text("다른 사람이")
    assert (active(), last_act().by) == ({"cap": 1}, "Lee")

    answers_again = threading.Event()
    status = StationService.status
    monkeypatch.setattr(StationService, "status", lambda s: answers_again.wait(90) and status(s))
    expect(page.locator("#state")).to_have_text("연결 끊김")
    answers_again.set()
    expect(page.locator("#state")).to_have_text("검사 가능")


def test_a_damaged_package_is_explained_and_can_be_rolled_back(updated, visit):
    model = next(release_folder().rglob("model.onnx"))
    model.chmod(0o644)
    model.write_bytes(b"damaged")
    with serving_station() as service:
        page = visit(service.url)
        expect(page.locator("header")).to_have_text(f"{SITE} cap Version 2 NOT READY")
        expect(page.locator("#notices")).to_contain_text("cannot be loaded")
        tap(page, "Roll back")
        tap(page, "Errors or slow inspection")
        page.locator("#who").fill("Kim")
        tap(page, "Roll back now")
        expect(page.locator("header")).to_have_text(f"{SITE} cap Version 1 READY")


def test_a_request_that_arrives_twice_switches_once(service):
    state = service.call("GET", "/page/state")
    asked = {"seen": state["seen"], "by": "Kim", "reason": "too strict"}

    def roll_back(expect, starting):
        return service.call("POST", "/page/rollback", expect, json=asked | {"starting": starting})

    assert roll_back(409, state["status"]["sha256"])["type"] == "StationChanged"
    assert roll_back(200, state["status"]["rollback"]["to"]["sha256"])["version"] == 1
    assert roll_back(409, state["status"]["rollback"]["to"]["sha256"])["type"] == "StationChanged"
    assert service.call("POST", "/page/changeover", 400, body=b"{")["type"] == "DecodeError"
