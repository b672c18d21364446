import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from plant import SITE, bring_receipts, does, enroll_offline, inspkg, order_file, prepare, release

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test sees the developer's key or registry."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("INSPKG_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("INSPKG_REGISTRY", raising=False)


@pytest.fixture(scope="session")
def stages(tmp_path_factory):
    """Each stage is made once by the real commands, and copied for every test that needs it."""
    root = tmp_path_factory.mktemp("stages")
    (root / "plant/work").mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root / "plant/work")
        patch.setenv("INSPKG_HOME", str(root / "plant/home"))
        patch.delenv("INSPKG_REGISTRY", raising=False)
        for name, make in (
            ("registry", lambda: [inspkg("init --name admin"), inspkg("key show -o key.pem")]),
            ("prepared", prepare),
            ("exported", lambda: does("export cap")),
        ):
            make()
            shutil.copytree(root / "plant", root / name)
    return lambda name: shutil.copytree(root / name, Path.cwd().parent, dirs_exist_ok=True)


@pytest.fixture
def registry(stages, own_folder):
    stages("registry")


@pytest.fixture
def prepared(stages, registry):
    """The inspection `cap` has a golden set and reject=0.5."""
    stages("prepared")


@pytest.fixture
def exported(stages, prepared):
    stages("exported")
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


@pytest.fixture
def offline(exported):
    """The site has no network, runs cap@1, and has reported that."""
    enroll_offline()
    inspkg(f"station install {order_file('cap@1')} --station station")
    bring_receipts()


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
