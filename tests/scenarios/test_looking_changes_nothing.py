"""A page load and a dry run only read a station, even one that needs an update or a repair."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from agents import get, serving
from plant import SITE, ask, does, failure, release
from services import until

PAGES = ("", f"sites/{SITE}", "packages", "thresholds", "history", "sheets/history.csv")


def contents():
    return {path: path.read_bytes() for path in Path("station").rglob("*") if path.is_file()}


@contextmanager
def out_of_reach():
    shutil.move("station", "away")
    yield
    shutil.move("away", "station")


def miss_an_update():
    with out_of_reach():
        does("revoke cap@1")


def edit_the_pointer():
    Path("station/active.json").write_text("{}")


def lose_a_record():
    Path("station/journal/000002.json").write_bytes(b"")


def leave_a_stale_note():
    Path("station/running").mkdir(exist_ok=True)
    Path("station/running/ended.format-2.json").write_text("{}")


FAULTS = [miss_an_update, edit_the_pointer, lose_a_record, leave_a_stale_note]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_page_load_changes_no_station(updated, fault):
    token = ask("viewer add screen", why="for a test")["token"]
    package = ask("show cap@2")["sha256"]
    fault()
    before = contents()
    with serving() as url:
        for page in (*PAGES, f"packages/{package}"):
            assert get(f"{url}/{page}", token).status == 200
        until(lambda: b'content="60"' in get(f"{url}/audit", token).data)
    assert contents() == before


@pytest.mark.parametrize("fault", FAULTS)
def test_a_dry_run_changes_no_station(updated, fault):
    release(0.53)
    fault()
    before = contents()
    for line in (
        f"rollout cap@2 --site {SITE}",
        "rollback --package cap@3",
        f"rollback --site {SITE}",
        "rollback --station station",
        f"changeover cap --site {SITE}",
    ):
        assert "error" not in ask(f"{line} --dry-run")
        assert contents() == before, line


def test_a_dry_run_passes_over_what_the_station_will_learn_is_revoked(updated):
    release(0.53)
    with out_of_reach():
        does("revoke cap@2")
    assert ask(f"rollback --site {SITE} --dry-run")["would_run"] == ["cap@1"]
    assert ask(f"rollback --site {SITE}", why="for a test")["active"][0]["version"] == 1


def test_a_page_shows_a_rollback_that_was_made_at_the_station(updated):
    token = ask("viewer add screen", why="for a test")["token"]
    does("rollback --station station", why="Scratches in the bin")
    with serving() as url:
        assert b"Scratches in the bin" in get(f"{url}/history", token).data


def test_status_still_repairs_and_updates_a_station(updated):
    miss_an_update()
    edit_the_pointer()
    ask("status")
    assert "cap" in Path("station/active.json").read_text()
    assert failure("rollback --station station", why="for a test") == "NothingToRollBackTo"
