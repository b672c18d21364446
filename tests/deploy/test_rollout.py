"""Rollouts and withdrawals at sites with a folder or with no network."""

import shutil
from pathlib import Path

import pytest

import inspkg
from agents import folder_of
from inspkg_registry.views.sites import matching
from plant import active, ask, does, edit, enroll_offline, failure, prepare, release, says

SITES = ("a/line1/cam1", "a/line1/cam2", "a/line10/cam1", "b/line1/cam1")

pytestmark = pytest.mark.backends()


def outcomes(line, code=0):
    return [site["outcome"] for site in ask(line, why="for a test", code=code)["sites"]]


def versions():
    return [active(folder_of(site)).get("cap") for site in SITES]


@pytest.fixture
def plant(exported):
    for site in SITES:
        does(f"site add {site} --dir {folder_of(site)}")
    assert outcomes("rollout cap@1 --site *") == ["done"] * 4
    release(0.52, apply=False)


@pytest.mark.parametrize(
    ("pattern", "chosen"),
    [("a", [0, 1, 2]), ("a/line1", [0, 1]), ("a/line1/", [0, 1]), ("*/line1/cam1", [0, 3])],
)
def test_a_prefix_counts_by_whole_levels(pattern, chosen):
    assert matching(SITES, [pattern]) == [SITES[number] for number in chosen]


def test_a_dry_run_a_stopped_wave_and_a_second_try(plant):
    entries = ask("audit")["entries"]
    plan = ask("rollout cap@2 --site a --except a/line10 --first */cam2 --dry-run")["sites"]
    assert [(s["site"], s["first_wave"]) for s in plan] == [(SITES[0], False), (SITES[1], True)]
    refusal = ask("rollout cap@2 --site a --site a/line2", why="for a test", code=2)
    assert refusal["type"] == "UnknownSite"
    assert "a/line2" in refusal["error"]
    assert ask("audit")["entries"] == entries

    Path(folder_of(SITES[1])).rename("unplugged")
    assert outcomes("rollout cap@2 --site * --first 2", 1) == [
        "done",
        "failed",
        "stopped",
        "stopped",
    ]
    Path("unplugged").rename(folder_of(SITES[1]))
    assert versions() == [2, 1, 1, 1]
    assert outcomes("rollout cap@2 --site *") == ["unchanged", "done", "done", "done"]
    assert [row["site"] for row in ask("status --site a/line1")] == list(SITES[:2])


def test_one_sites_rollback_stops_a_rollout_and_one_command_rolls_back_the_rest(plant):
    assert outcomes("rollout cap@2 --site a") == ["done"] * 3
    does(f"rollback --station {folder_of(SITES[0])} --by night", why="scratches")
    refusal = ask("rollout cap@2 --site *", why="for a test", code=1)
    assert refusal["type"] == "RolloutBlocked"
    assert "scratches" in refusal["error"]
    assert f"--except {SITES[0]}" in refusal["next_step"]
    assert outcomes("rollback --package cap@2 --dry-run") == ["planned"] * 2
    assert versions() == [1, 2, 2, 1]
    assert outcomes("rollback --package cap@2") == ["done"] * 2
    assert versions() == [1] * 4
    assert outcomes("rollback --package cap@2") == []
    assert ask("audit")["passed"]


def test_other_inspections_are_left_alone_and_files_are_written_for_usb_drives(plant):
    prepare("label")
    release(0.5, "label", apply=False)
    does(f"apply label@1 --site {SITES[3]} --replace")
    enroll_offline("b/far", "far")
    says("station install --station far", ask("apply cap@1 --site b/far", why="x1")["path"])
    chosen = f"--site {SITES[0]} --site b -o stick"
    assert outcomes(f"rollout cap@2 {chosen}") == ["done", "carry", "skipped"]
    says("station install --station far", *Path("stick").glob("*cap-2.delivery"))
    shutil.rmtree("stick")
    assert outcomes("rollback --package cap@2 -o stick", 3) == ["done", "carry"]
    says("station install --station far", *Path("stick").glob("*.delivery"))
    says("receipts", *Path("stick").glob("*.receipts"))
    assert (active("far"), ask("audit")["passed"]) == ({"cap": 1}, True)


def test_a_site_that_failed_its_check_is_repaired_and_not_taken_as_proof(plant):
    station = Path(folder_of(SITES[0]))
    edit(*station.glob("releases/*/thresholds.json"), "0.5", "0.9")
    says(f"station check --station {station}", code=1)
    does("site add a/new --agent")
    assert outcomes("rollout cap@1 --site a") == ["done", "unchanged", "unchanged", "skipped"]
    says(f"station check --station {station}")
    assert failure("rollout cap@1 --site a --except a", why="for a test", code=2) == "NoSiteLeft"


def test_a_failed_site_keeps_its_error_and_the_json_does_not_show_it(plant):
    Path(folder_of(SITES[0])).rename("unplugged")
    workspace = inspkg.Workspace.open()
    (result,) = inspkg.rollout(workspace, "cap@2", [SITES[0]], reason="for a test").sites
    assert isinstance(result.error, inspkg.EnvironmentFailure)
    assert result.note == str(result.error)
    (shown,) = ask(f"rollout cap@2 --site {SITES[0]}", why="for a test", code=1)["sites"]
    assert list(shown) == [
        "site",
        "runs",
        "outcome",
        "thresholds",
        "old_thresholds",
        "first_wave",
        "note",
    ]
