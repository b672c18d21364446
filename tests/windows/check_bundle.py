"""The bundle as people use it, from a stick under Wine. `make windows` runs this file on Linux."""

import json
import shutil
import zipfile
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import pytest
import urllib3

from plant import SITE, active, does, second_product
from services import free_ports, until
from station_service import Client, png
from wine import windows_pc

ARCHIVE = Path(__file__).parents[2] / "dist/inspkg-windows.zip"
BUNDLE = r"E:\inspkg"
SETTINGS = {
    "PYTHONHOME": r"C:\another-python",  # Other programs on a line PC set these two.
    "PYTHONPATH": r"C:\another-python",
    "BROWSER": r"C:\browser.cmd",
}

EVERY_COMMAND = """
import asyncua, click
from inspkg.cli.commands import SECTIONS
from inspkg.notices import notifier
for listed in sum(SECTIONS.values(), []):
    for command in listed.commands.values() if isinstance(listed, click.Group) else [listed]:
        print(command.load().name)
"""


@pytest.fixture(scope="module")
def installed():
    with windows_pc(ARCHIVE) as pc:
        on_the_stick = set(pc.bundle.rglob("*"))
        yield pc
        assert set(pc.bundle.rglob("*")) == on_the_stick, "A command has written to the stick."


@pytest.fixture
def pc(installed):
    """No station is set up, and the browser only notes the addresses that it gets."""
    shutil.rmtree(installed.drive_c / "ProgramData/inspkg", ignore_errors=True)
    (installed.drive_c / "browser.cmd").write_text("@echo %*>> C:\\opened.txt\r\n")
    (installed.drive_c / "opened.txt").write_text("")
    return installed


def launch(pc, launcher, *words, **options):
    return pc.start("cmd", "/c", rf"{BUNDLE}\{launcher}", *words, env=SETTINGS, **options)


def run(pc, launcher, *words, code=0, typed=b""):
    program = launch(pc, launcher, *words)
    output, errors = (each.decode() for each in program.communicate(typed, timeout=300))
    assert program.returncode == code, output + errors
    return errors if code else output


@contextmanager
def window_of(pc, launcher, *words):
    """Start a launcher as a double click does, and close its window afterward."""
    window = launch(pc, launcher, *words, cwd=pc.bundle)
    window.stdin.close()
    try:
        until(lambda: opened(pc) or window.poll() is not None)
        assert opened(pc), window.stderr.read().decode()
        yield opened(pc)[0]
    finally:
        pc.switch_off()
        pc.switch_on()


def opened(pc):
    return (pc.drive_c / "opened.txt").read_text().split()


def test_every_part_has_its_license_and_every_path_is_short():
    with zipfile.ZipFile(ARCHIVE) as archive:
        paths = [PurePosixPath(name) for name in archive.namelist() if not name.endswith("/")]
    libraries = {
        path.parent.name.partition("-")[0].replace("_", "-")
        for path in paths
        if path.name == "METADATA"
    }
    licensed = {path.parts[2] for path in paths if path.parts[1] == "licenses"}
    assert libraries - licensed == {"inspkg"}
    assert {"asyncua", "openssl", "python", "vc14_runtime"} <= licensed
    assert max(len(str(path)) for path in paths) <= 140
    assert len({str(path).casefold() for path in paths}) == len(paths)


def test_every_command_has_its_libraries(pc):
    program = pc.start(pc.python, "-c", EVERY_COMMAND, env=SETTINGS)
    output, errors = program.communicate(timeout=300)
    assert program.returncode == 0, errors.decode()
    assert {"export", "rollback", "console", "agent", "notify"} <= set(output.decode().split())


def test_the_demo(pc):
    story = run(pc, "inspkg.cmd", "demo", "a folder")
    assert all(act in story for act in ("NEW ESCAPE", "Rolled back", "audit passed"))
    assert "no registry" in run(pc, "inspkg.cmd", "status", code=2)


def test_a_station_that_linux_has_filled_changes_over_and_rolls_back(updated, pc):
    second_product("--standby")
    here = ("--station", "station", "--reason", "night shift")
    run(pc, "inspkg.cmd", "rollback", *here)
    assert active() == {"cap": 1}
    run(pc, "inspkg.cmd", "changeover", "lid", *here)
    rows = json.loads(run(pc, "inspkg.cmd", "--json", "run", "--station", "station", "images"))
    assert [row["decision"] for row in rows] == ["NG"] * 3 + ["OK"] * 3
    assert {row["inspection"] for row in rows} == {"lid"}


def test_the_operator_needs_only_a_double_click(updated, pc):
    second_product("--standby")
    station = pc.drive_c / "1번 라인"
    shutil.copytree("station", station)
    (pc.drive_c / "camera").mkdir()
    (port,) = free_ports(1)
    assert "Ask an engineer" in run(pc, "operator-page.cmd", code=1)
    run(pc, "set-up-operator-page.cmd", r"C:\1번 라인", "--port", port, "--watch", r"C:\camera")

    with window_of(pc, "operator-page.cmd") as url:
        service = Client(url)
        assert url == f"http://127.0.0.1:{port}"
        assert service.status()["site"] == SITE
        assert [service.inspect(png(level))["decision"] for level in (10, 240)] == ["OK", "NG"]
        service.switch("rollback", by="김")
        assert service.inspect(png(10))["version"] == 1
        service.switch("changeover", name="lid", by="김")
        assert service.inspect(png(10))["inspection"] == "lid"
        (pc.drive_c / "camera/frame.png").write_bytes(png(240))
        until(lambda: any("frame.png" in log.read_text() for log in station.glob("logs/*.csv")))

        run(pc, "operator-page.cmd")  # The service runs, so this only opens the page again.
        assert opened(pc) == [url, url]


def test_the_set_up_finds_mistakes(running, pc):
    set_up = "set-up-operator-page.cmd"
    assert "not a station" in run(pc, set_up, "images", code=1)
    assert "--wacth" in run(pc, set_up, "station", "--wacth", r"C:\camera", code=2)
    assert "full path" in run(pc, set_up, "station", "--watch", "camera", code=1)
    assert SITE in run(pc, set_up, typed=b'"station"\r\n')
    does("site add other --dir other")
    assert SITE in run(pc, set_up, "other", code=1)
    run(pc, set_up, "other", "--port", 8751)


def test_the_console_opens_the_registry_that_is_dragged_onto_it(exported, pc):
    with window_of(pc, "console.cmd", f"Z:{Path.cwd()}") as link:
        assert "/sign-in?token=" in link
        assert urllib3.request("GET", link, retries=False).headers["Set-Cookie"]
