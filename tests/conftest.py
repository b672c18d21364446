import gc
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

import agents
import services
from plant import (
    BACKENDS,
    SITE,
    bring_receipts,
    does,
    enroll_offline,
    inspkg,
    order_file,
    prepare,
    release,
)
from released import released_fixture  # noqa: F401

CHECKOUT = Path(__file__).parents[1]

collect_ignore_glob = [] if os.name == "nt" else ["windows/test_*.py"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test sees the developer's key or registry."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("INSPKG_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("INSPKG_REGISTRY", raising=False)
    monkeypatch.delenv("INSPKG_FOLDERS", raising=False)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.hookimpl(tryfirst=True)  # before -m chooses by the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.long)
    # The first tests by name need S3, and would wait for it to start.
    items.sort(key=lambda item: item.path.parent.name == "admin")


def pytest_collection_finish():
    """Keep the garbage collector from walking through all imported modules again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_generate_tests(metafunc):
    """The registry's tests run on each backend that their mark names, or INSPKG_TEST_BACKENDS."""
    if (
        mark := metafunc.definition.get_closest_marker("backends")
    ) and "backend" in metafunc.fixturenames:
        everywhere = os.environ.get("INSPKG_TEST_BACKENDS") == "all" and not mark.kwargs.get("only")
        names = BACKENDS if everywhere else mark.args or ["default"]
        long = {name: () if name == "default" else pytest.mark.long for name in names}
        metafunc.parametrize("backend", [pytest.param(name, marks=long[name]) for name in names])


@pytest.fixture
def backend():
    return "default"


@pytest.fixture(scope="session")
def postgres():
    if not services.postgres_programs():
        unavailable("PostgreSQL's pg_ctl is not installed")
    with closing(services.Postgres()) as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def s3(request):
    if services.weed_program() and any("s3" in item.name for item in request.session.items):
        with closing(services.SeaweedFS()) as server:
            yield server
    else:
        yield None


@pytest.fixture
def move_out(backend, s3, request, monkeypatch, tmp_path_factory):
    """Leaves the registry behind, for an empty place on the test's backend."""

    def move():
        shutil.rmtree(".inspkg", ignore_errors=True)
        if backend == "default":
            return
        folder, (database, store) = tmp_path_factory.mktemp("backend"), backend.split("+")
        url, files = f"sqlite:///{folder}/ledger.sqlite", str(folder / "files")
        if database == "postgresql":
            url = request.getfixturevalue("postgres").new_database()
        if store == "s3":
            if s3 is None:
                unavailable("SeaweedFS's weed is neither on the PATH nor in .tools/seaweedfs")
            files = s3.new_store()
            for name, value in s3.environment.items():
                monkeypatch.setenv(name, value)
        monkeypatch.setenv("INSPKG_REGISTRY", url)
        monkeypatch.setenv("INSPKG_STORE", files)

    return move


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
            inspkg("backup", root / f"{name}.zip")
    return root


@pytest.fixture
def registry(stages, own_folder, request, backend, move_out):
    stage = next(
        name for name in ("exported", "prepared", "registry") if name in request.fixturenames
    )
    shutil.copytree(stages / stage, Path.cwd().parent, dirs_exist_ok=True)
    if backend != "default":
        move_out()
        inspkg("restore", stages / f"{stage}.zip")


@pytest.fixture
def prepared(registry):
    """The inspection `cap` has a golden set and reject=0.5."""


@pytest.fixture
def exported(prepared):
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


@pytest.fixture
def server(exported, monkeypatch):
    monkeypatch.setattr("inspkg.server.background._SAVE_SECONDS", 0.3)
    with agents.serving() as url:
        yield url


@pytest.fixture
def processes():
    with closing(agents.Processes()) as started:
        yield started


@pytest.fixture(scope="session")
def data():
    """The folder of real cases and public image files, which may not be redistributed."""
    folder = os.environ.get("INSPKG_TEST_DATA")
    if not folder:
        unavailable("INSPKG_TEST_DATA does not name the folder of real cases")
    return (CHECKOUT / folder).resolve()


@pytest.fixture(scope="session")
def browser():
    program = os.environ.get("INSPKG_TEST_BROWSER") or shutil.which("chromium")
    if not program:
        unavailable("chromium is not on the PATH, and INSPKG_TEST_BROWSER does not name it")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def new_page(browser):
    """Opens pages that each have their own cookies. A script's error, a dialog or a request to
    another computer fails the test."""
    contexts, complaints = [], []

    def opened(**options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        for event in ("pageerror", "dialog"):
            page.on(event, complaints.append)
        page.on("console", lambda m: "status of 4" in m.text or complaints.append(m.text))
        page.on("request", lambda r: "://127.0.0.1:" in r.url or complaints.append(r.url))
        return page

    yield opened
    for context in contexts:
        context.close()
    assert complaints == []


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
