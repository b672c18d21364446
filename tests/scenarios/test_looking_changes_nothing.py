"""A page load and a dry run only read a station, even one that needs an update or a repair."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from agents import get, serving
from inspkg import Workspace
from inspkg.admin.audit import audit
from inspkg.fleet.receipts import collect_from, collect_receipts
from inspkg.queries.status import recorded_status
from inspkg_packager.base.disk import remove_folder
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


def interrupt_a_rollback():
    pointer = Path("station/active.json").read_bytes()
    does("rollback --station station")
    Path("station/active.json").write_bytes(pointer)


def restore_an_old_copy():
    shutil.copytree("station", "copy")
    release(0.53)
    remove_folder(Path("station"))
    shutil.move("copy", "station")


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
    needs_repair = int(fault is edit_the_pointer)
    for line, code in {
        f"rollout cap@2 --site {SITE}": needs_repair,
        "rollback --package cap@3": needs_repair,
        f"rollback --site {SITE}": 0,
        "rollback --station station": 0,
        f"changeover cap --site {SITE}": 0,
    }.items():
        assert "error" not in ask(f"{line} --dry-run", code=code)
        assert contents() == before, line


def test_a_dry_run_passes_over_what_the_station_will_learn_is_revoked(updated):
    release(0.53)
    with out_of_reach():
        does("revoke cap@2")
    assert ask(f"rollback --site {SITE} --dry-run")["would_run"] == ["cap@1"]
    assert ask(f"rollback --site {SITE}", why="for a test")["active"][0]["version"] == 1


@pytest.mark.parametrize("fault", [interrupt_a_rollback, restore_an_old_copy])
def test_a_station_that_needs_repair_is_failed_in_a_plan_and_on_a_page(updated, fault):
    fault()
    for line in (f"rollout cap@2 --site {SITE}", "rollback --package cap@1"):
        (site,) = ask(f"{line} --dry-run", code=1)["sites"]
        assert site["outcome"] == "failed"
        assert "inspkg status" in site["note"]
    workspace = Workspace.open()
    (site,) = recorded_status(workspace, collect_receipts(workspace)).sites
    assert (site.state, [str(each) for each in site.releases]) == ("failed", ["cap@2"])


@pytest.mark.parametrize(
    ("fault", "passes"), [(interrupt_a_rollback, True), (restore_an_old_copy, False)]
)
def test_an_audit_that_only_reads_agrees_with_one_that_repairs(updated, fault, passes):
    fault()
    found = audit(Workspace.open(), collect_from)
    assert found.passed == passes
    assert found.findings or found.problems
    assert ask("audit", code=int(not passes))["passed"] == passes


def test_a_dry_run_uses_the_registrys_copy_of_a_damaged_last_record(updated):
    does("rollback --station station")
    does(f"apply cap@2 --site {SITE} --again")
    max(Path("station/journal").glob("*.json")).write_bytes(b"")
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
