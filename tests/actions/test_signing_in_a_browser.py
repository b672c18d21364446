"""People sign in their own consoles, in a real browser."""

from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest
import urllib3
from playwright.sync_api import expect
from starlette.responses import HTMLResponse

import agents
from plant import (
    SITE,
    active,
    ask,
    does,
    enroll,
    failure,
    inspkg,
    kinds,
    release,
    save_brightness_model,
)

ELSEWHERE = "ulsan/line10/cam1"
MARKUP = '<img src=x onerror="alert(1)"> & "so on"'


@pytest.fixture
def open_console(new_page):
    with ExitStack() as consoles:

        def opened(home=None):
            page = new_page()
            page.goto(consoles.enter_context(agents.console(home)))
            return page

        yield opened


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def sign(page, button, reason=None):
    form = page.locator("form.signs", has=page.get_by_role("button", name=button)).first
    if reason:
        form.get_by_label("Reason").fill(reason)
    form.get_by_role("button", name=button).click()


def shows(page, *texts):
    for text in texts:
        expect(page.locator("main")).to_contain_text(text, timeout=20_000)


def open_threshold_page(page):
    follow(page, "Thresholds")
    follow(page, "Try other thresholds")
    sign(page, "Use this set for tuning")
    shows(page, "0 images with another decision")


def drag(page, handle, score):
    plot = page.locator("#plot").bounding_box()
    page.get_by_role("slider", name=handle).locator("b").hover()
    page.mouse.down()
    page.mouse.move(plot["x"] + score * plot["width"], plot["y"], steps=5)
    page.mouse.up()


def is_drawn(image):
    return image.evaluate("image => image.decode().then(() => image.naturalWidth > 0)")


def test_from_a_slider_to_a_rollback(running, open_console):
    does(f"site add {ELSEWHERE} --dir other")
    does(f"apply cap@1 --site {ELSEWHERE}")
    does("policy --approval on")
    engineer = open_console(enroll("kim"))
    quality = open_console(enroll("lee", "approver"))

    open_threshold_page(engineer)
    assert kinds()[-1] == "dataset-use"
    drag(engineer, "reject", 0.6)
    shows(engineer, "1 image with another decision", "New escape", "reject 0.5 -> 0.6", "2 sites")
    assert is_drawn(engineer.locator("#flips img"))
    measured = ask("evaluate cap --reject 0.6")
    shows(engineer, f"at most {100 * measured['escapes']['upper']:.2f} %")
    sign(engineer, "Record the thresholds", "Fewer false rejects")

    sign(engineer, "Run the gate")
    expect(engineer.get_by_label("Accept this escape")).not_to_be_checked()
    assert is_drawn(engineer.locator(".pictures img"))
    engineer.get_by_label("Accept this escape").check()
    sign(engineer, "Accept the selected decisions", MARKUP)
    sign(engineer, "Export cap@2", "For the new supplier")
    shows(engineer, "You have exported cap@2", "kim exported cap@2, so someone else must approve")

    follow(quality, "Packages")
    expect(quality.get_by_role("link", name="Export a new version")).to_have_count(0)
    quality.locator("#waiting").get_by_role("link", name="cap@2").click()
    shows(quality, "cap@1, which 2 sites run now", "1 NEW ESCAPE: images/d140.png. kim", MARKUP)
    sign(quality, "Decline cap@2", "This is a crack")
    expect(quality.locator(".title .pill").first).to_have_text("declined")
    assert failure(f"apply cap@2 --site {SITE}", why="anyway") == "PackageIsDeclined"
    sign(quality, "Approve cap@2", "NOT approved")
    shows(quality, "first select the box")
    quality.get_by_label("with 1 new escape, although it was declined").check()
    sign(quality, "Approve cap@2")
    shows(quality, "your text says no")
    sign(quality, "Approve cap@2", "The customer allows this mark")
    expect(quality.locator(".title .pill").first).to_have_text("approved")

    engineer.reload()
    follow(engineer, "Roll out")
    expect(engineer.locator("#dry-run tbody tr")).to_have_count(2)
    assert active() == {"cap": 1}
    sign(engineer, "Roll out cap@2 to 2 sites", "Agreed with quality")
    expect(engineer.locator("tbody .pill")).to_have_text(["done", "done"], timeout=20_000)
    follow(engineer, SITE)
    follow(engineer, "Roll back")
    sign(engineer, "Roll back to cap@1", "Cracks passed")
    shows(engineer, f"{SITE} now runs cap@1")

    assert (active(), active("other")) == ({"cap": 1}, {"cap": 2})
    who = {each["kind"]: each["who"] for each in ask("history")}
    by_kim = ("threshold-set", "golden-accept", "export", "rollback")
    assert [who[kind] for kind in (*by_kim, "decline", "approve")] == ["kim"] * 4 + ["lee"] * 2
    audit = ask("audit")
    assert (audit["problems"], audit["findings"]) == ([], [])


def test_a_policy_is_one_click_and_a_zone_can_be_for_one_site(running, open_console):
    page = open_console()
    open_threshold_page(page)
    page.locator("#policy-f1").click()
    expect(page.locator("#policy-f1")).to_have_attribute("aria-pressed", "true")
    sign(page, "Record the thresholds", "Best F1")
    shows(page, "The thresholds are recorded")
    (change,) = ask("threshold history cap")[1:]
    assert change["new"]["reject"] == ask("tune cap --policy f1")["threshold"]
    assert change["tuning"]["policy"] == "f1"

    open_threshold_page(page)
    page.get_by_label("For which sites").fill("ulsan/line3")
    shows(page, "These values cannot be recorded")
    page.get_by_label("For which sites").fill("ulsan/line2")
    drag(page, "review", 0.4)
    expect(page.locator("#confusion tbody tr").first.locator("td")).to_have_text(list("2100"))
    sign(page, "Record the thresholds", "A person looks at these")
    shows(page, "For ulsan/line2: reject", "review none -> 0.4")
    sign(page, "Run the gate")
    shows(page, "1 changed decision for ulsan/line2")


def test_an_action_refuses_if_its_page_is_no_longer_true(updated, open_console):
    page = open_console()
    home = page.url

    def is_refused(button):
        before = ask("audit")["entries"]
        sign(page, button, "As shown")
        expect(page.locator(".failure:visible")).to_contain_text("changed since")
        assert ask("audit")["entries"] == before

    open_threshold_page(page)
    page.get_by_label("reject", exact=True).fill("0.51")
    shows(page, "reject 0.52 -> 0.51")
    does("threshold set cap reject=0.53")
    is_refused("Record the thresholds")
    page.get_by_label("reject", exact=True).fill("0.515")
    shows(page, "reject 0.53 -> 0.515")
    save_brightness_model(Path("model.onnx"), gain=1.001)
    is_refused("Record the thresholds")

    page.goto(f"{home}release/cap")
    sign(page, "Run the gate")
    page.get_by_label("Export it as a new model").check()
    save_brightness_model(Path("model.onnx"), gain=1.002)
    is_refused("Export cap@3")
    save_brightness_model(Path("model.onnx"))

    page.goto(f"{home}rollback/{SITE}")
    release(0.54)
    is_refused("Roll back to cap@1")

    page.goto(f"{home}rollout/{ask('show cap@2')['sha256']}?sites=ulsan")
    does(f"site add {ELSEWHERE} --dir other")
    is_refused("Roll out cap@2 to 1 site")

    lee = enroll("lee", "approver")
    page = open_console(lee)
    page.goto(f"{page.url}packages/{ask('show cap@3')['sha256']}")
    does("decline cap@3", home=lee)
    is_refused("Approve cap@3")


def test_a_protected_key_is_asked_for_at_each_signature(updated, open_console):
    inspkg("key passphrase", typed="열쇠 1\n열쇠 1\n")
    page = open_console()
    page.get_by_text("Your key has a passphrase").click()
    page.get_by_label("Passphrase").fill("열쇠 1")
    sign(page, "Unlock")
    expect(page.locator("header")).to_contain_text("admin (admin)")
    page.locator(".tile").click()
    follow(page, "Roll back")
    for passphrase, then in (("wrong", "passphrase"), ("열쇠 1", "now runs cap@1")):
        page.get_by_label("Passphrase").fill(passphrase)
        sign(page, "Roll back to cap@1", "Cracks passed")
        expect(page.locator(".failure:visible, #notes p")).to_contain_text(then)
    assert ask("history")[-1]["who"] == "admin"


def test_nobody_else_can_sign(updated, browser):
    digest = ask("show cap@2")["sha256"]
    viewer = ask("viewer add screen", why="for the wall")["token"]
    with agents.console(enroll("lee")) as link, agents.serving() as server:
        url = link.partition("/sign-in")[0]
        entries = ask("audit")["entries"]
        decline = f"/actions/decline/{digest}"
        body = urlencode({"reason": "from elsewhere"})

        # The other page is on this computer, so the browser gives it the console's cookie.
        script = f"""<form method="post" action="{url}{decline}"><input name="reason" value="abc">
            </form><script>
            const options = {{method: "POST", body: "{body}", credentials: "include"}};
            const headers = {{"X-Signing-Secret": Object.values(localStorage)[0]}};
            Promise.allSettled([
                fetch("{url}{decline}", {{...options, mode: "no-cors"}}),
                fetch("{url}{decline}", {{...options, headers}}),
            ]).then(() => document.forms[0].submit());</script>"""
        cookies = []

        async def other_site(scope, receive, send):
            if scope["type"] == "http":
                cookies.append(dict(scope["headers"])[b"cookie"].decode())
                await HTMLResponse(script)(scope, receive, send)

        with agents.running(other_site) as elsewhere, browser.new_context() as context:
            page = context.new_page()
            page.goto(link)
            secret = page.wait_for_function("Object.values(localStorage)[0]").json_value()
            page.goto(f"{url}/packages#secret=other")
            page.wait_for_url(f"{url}/packages")
            assert page.evaluate("Object.values(localStorage)") == [secret]
            page.goto(elsewhere)
            expect(page.locator("body")).to_contain_text("This browser may not sign")

        def post(address, **headers):
            return urllib3.request("POST", address + decline, body=body, headers=headers).status

        as_viewer = {"Authorization": f"Bearer {viewer}", "X-Signing-Secret": secret}
        assert post(url, Cookie=cookies[0], Origin=url) == 403
        assert (post(url, **as_viewer), post(server, **as_viewer), post(url)) == (403, 404, 401)
        assert urllib3.request("GET", link, redirect=False).headers["Location"] == "/"
        for address in (url, server):
            assert (
                b'<form class="signs' not in agents.get(f"{address}/packages/{digest}", viewer).data
            )
            assert agents.get(f"{address}/rollout/{digest}", viewer).status in (403, 404)
        assert ask("audit")["entries"] == entries
        assert post(url, Cookie=cookies[0], **{"X-Signing-Secret": secret}) == 202
