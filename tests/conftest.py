import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from plant import SITE, does, inspkg, prepare, release

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test sees the developer's key or registry."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("INSPKG_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("INSPKG_REGISTRY", raising=False)


@pytest.fixture
def registry():
    inspkg("init --name admin")
    inspkg("key show -o key.pem")


@pytest.fixture
def prepared(registry):
    """The inspection `cap` has a golden set and reject=0.5."""
    prepare()


@pytest.fixture
def exported(prepared):
    does("export cap")
    return Path("cap-1.inspkg")


@pytest.fixture
def running(exported):
    """The site runs cap@1."""
    does(f"site add {SITE} --dir station")
    does(f"apply cap@1 --site {SITE}")


@pytest.fixture
def updated(running):
    """The site runs cap@2, with reject=0.52."""
    release(0.52)


@pytest.fixture(scope="session")
def data():
    """The folder of real cases and public image files, which may not be redistributed."""
    folder = os.environ.get("INSPKG_TEST_DATA")
    if not folder:
        unavailable("INSPKG_TEST_DATA does not name the folder of real cases")
    return Path(folder)


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("INSPKG_TEST_BROWSER") or shutil.which("chromium")
    if not program:
        unavailable("chromium is not on the PATH, and INSPKG_TEST_BROWSER does not name it")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def open_page(browser):
    """Opens a file with no network. Any console message or request for another file fails."""
    context, complaints = browser.new_context(offline=True), []

    def opened(path):
        page, url = context.new_page(), Path(path).absolute().as_uri()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, complaints.append)
        page.on("request", lambda r: r.url == url or complaints.append(r.url))
        page.goto(url)
        return page

    yield opened
    context.close()
    assert complaints == []


def unavailable(why):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)
