"""Several products at one station. A rollback never loads another product's model."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import inspkg
from agents import add_agent, agent, folder_of
from inspkg.deploy.site_target import SiteTarget
from inspkg.line.operating.operator_switch import Answers, StationTarget, change_over
from inspkg_packager.station.errors import ChangeoverNotAsPreviewed
from plant import (
    SITE,
    active,
    ask,
    bring_receipts,
    does,
    edit,
    failure,
    order_file,
    prepare,
    release,
    release_folder,
    says,
    second_product,
)

HERE = "--station station"

pytestmark = pytest.mark.backends()


def test_a_rollback_after_a_changeover_keeps_the_product(updated):
    second_product("--replace")
    refusal = ask(f"rollback {HERE}", why="too many rejects", code=1)
    assert refusal["type"] == "NothingToRollBackTo"
    assert "inspkg changeover cap" in refusal["next_step"]
    assert active() == {"lid": 1}


def test_a_rollback_through_the_registry_names_the_person_everywhere(updated):
    does(f"rollback --site {SITE}")
    assert ask("history")[-1]["who"] == "admin"
    assert any(note.startswith("admin (") for note in ask("status")[0]["notes"])
    assert ask(f"apply cap@2 --site {SITE}", why="again", code=1)["error"].startswith("admin (")


def test_status_says_that_a_typed_name_is_not_verified(updated):
    does(f"rollback {HERE} --by night")
    for line in ("status", f"status {HERE}"):
        assert "night (name not verified" in says(line)


def test_each_product_keeps_its_own_history(updated):
    second_product("--replace")
    does(f"apply cap@2 --site {SITE} --replace")
    assert ask(f"rollback {HERE}", why="escapes")["backed_out"] == ["cap@2"]
    assert active() == {"cap": 1}
    does(f"changeover lid {HERE}")
    does(f"changeover cap {HERE}")
    assert active() == {"cap": 1}
    assert ask("audit")["passed"]


@pytest.mark.parametrize("through_registry", [False, True])
def test_a_changeover_starts_only_what_its_dialog_showed(running, through_registry):
    second_product("--standby")
    release(0.52, name="lid", apply=False)

    def slow_dialog(preview):
        assert [str(each) for each in preview.would_run] == ["lid@1"]
        does(f"apply lid@2 --site {SITE} --standby")
        return Answers("Day shift", "Order 5521")

    at_site = SiteTarget(inspkg.Workspace.open(), SITE, wait=0)
    target = at_site if through_registry else StationTarget(Path("station"))
    with pytest.raises(ChangeoverNotAsPreviewed):
        change_over(target, "lid", None, slow_dialog)
    assert active() == {"cap": 1}


def test_a_package_cannot_be_on_standby_and_also_replace(running):
    workspace = inspkg.Workspace.open()
    both = {"standby": True, "changeover": "replace", "reason": "New product"}
    with pytest.raises(inspkg.BadInput):
        inspkg.apply(workspace, "cap@1", SITE, **both)
    with pytest.raises(inspkg.BadInput):
        inspkg.rollout(workspace, "cap@1", [SITE], **both)


def test_standby_installs_and_a_changeover_needs_no_registry_or_key(running):
    with inspkg.Inspector.from_station("station") as inspector:
        second_product("--standby")
        assert (active(), ask("status")[0]["standby"]) == ({"cap": 1}, ["lid@1"])
        assert ask("where lid@1") == []
        assert "lid (version 1)" in says(f"changeover {HERE}", code=2)
        nobody = {"home": Path("../nobody"), "why": "order 5521"}
        done = ask(f"changeover lid {HERE} --by kim --registry nowhere", **nobody)
        assert (done["stopped"], active()) == (["cap"], {"lid": 1})
        assert inspector.inspect(np.full((12, 16), 130, np.uint8)).inspection == "lid"
    (entry,) = ask("history --by kim")
    assert (entry["kind"], entry["reason"]) == ("changeover", "order 5521")
    assert ask("where cap@1")[0]["end"] == ask("where lid@1")[0]["start"]
    assert [row["inspection"] for row in ask(f"status --at {entry['time']}")] == ["lid"]
    assert SITE in ask("threshold history lid")[0]["sites"]
    does(f"changeover cap --site {SITE}")
    assert ask("history")[-1]["who"] == "admin"


def test_a_version_on_standby_starts_with_its_changeover_and_can_be_rolled_back(running):
    release(0.52, apply=False)
    does(f"apply cap@2 --site {SITE} --standby")
    assert active() == {"cap": 1}
    does(f"changeover cap {HERE}")
    assert active() == {"cap": 2}
    does(f"rollback {HERE}")
    does(f"changeover cap {HERE}")
    assert active() == {"cap": 1}


def test_a_rollback_ends_the_standby_that_was_chosen_before_it(updated):
    release(0.53, apply=False)
    does(f"apply cap@3 --site {SITE} --standby")
    does(f"rollback {HERE}")
    does(f"changeover cap {HERE}")
    assert (active(), ask("status")[0]["standby"]) == ({"cap": 1}, [])


@pytest.mark.parametrize("stop", ["revoke {}", "rollback --package {}"])
def test_a_changeover_never_takes_what_is_revoked_or_withdrawn(updated, stop):
    second_product("--replace")
    does(stop.format("cap@2"))
    assert ask(f"changeover cap {HERE} --dry-run")["would_run"] == ["cap@1"]
    does(stop.format("cap@1"))
    assert failure(f"changeover cap {HERE}", why="for a test") == "NoUsableVersion"
    assert active() == {"lid": 1}


def test_a_changeover_verifies_first_and_the_shift_check_says_so_early(running):
    folder = release_folder()
    second_product("--replace")
    edit(folder / "thresholds.json", "0.5", "0.99")
    problem = ask(f"station check {HERE}", code=1)["problems"][0]
    assert all(word in problem for word in ("changeover", "cap@1", "thresholds.json"))
    refusal = ask(f"changeover capp {HERE}", why="for a test", code=1)
    assert refusal["type"] == "InspectionNotInstalled"
    assert "Did you mean cap?" in refusal["next_step"]
    assert failure(f"changeover cap {HERE}", why="for a test") == "TargetDamaged"
    assert active() == {"lid": 1}


def test_pruning_keeps_each_product_and_its_way_back(updated):
    release(0.53)
    second_product("--replace")
    second_product("--standby", "box")
    assert ask(f"station prune {HERE} --keep 1")["pruned"] == ["cap@1"]
    for line in ("changeover box", "changeover cap", "rollback"):
        does(f"{line} {HERE}")
    assert active() == {"cap": 2}


def test_inspections_that_run_together(running):
    prepare("lid")
    does("export lid")
    refusal = ask(f"apply lid@1 --site {SITE}", why="for a test", code=1)
    assert refusal["type"] == "OtherInspectionRuns"
    assert "--replace" in refusal["next_step"]
    does(f"apply lid@1 --site {SITE} --add")
    assert failure(f"rollback {HERE}", why="for a test", code=2) == "RollbackNeedsName"
    refusal = ask(f"rollback cap {HERE}", why="for a test", code=1)
    assert refusal["type"] == "NothingToRollBackTo"
    assert "cap@1" in refusal["error"]
    does(f"changeover cap {HERE}")
    assert active() == {"cap": 1, "lid": 1}
    does(f"rollback lid {HERE}")  # It undoes --add, and loads nothing.
    assert active() == {"cap": 1}
    does(f"apply lid@1 --site {SITE} --add --again")
    does(f"changeover cap {HERE} --replace")
    assert active() == {"cap": 1}
    does(f"changeover lid {HERE} --add")
    assert active() == {"cap": 1, "lid": 1}


def test_add_never_replaces_a_version_of_the_same_inspection(running):
    release(0.52, apply=False)
    refusal = ask(f"apply cap@2 --site {SITE} --add", why="for a test", code=1)
    assert refusal["type"] == "SameInspectionRuns"
    assert "leave out --add" in refusal["next_step"]
    assert ask("rollout cap@2 --site * --add", why="x1")["sites"][0]["outcome"] == "skipped"
    assert active() == {"cap": 1}


def test_an_order_that_arrives_late_does_not_undo_a_changeover(offline):
    prepare("lid")
    does("export lid")
    says(f"station install {order_file('lid@1', '--standby')} {HERE}")
    release(0.52, apply=False)
    late = order_file("cap@2", "--replace")
    does(f"changeover lid {HERE}")
    refusal = ask(f"station install {late} {HERE}", code=1)
    assert refusal["type"] == "OrderOutdated"
    assert "changed over" in refusal["error"]
    bring_receipts()
    assert (active(), ask("status")[0]["inspection"]) == ({"lid": 1}, "lid")


def test_an_agent_takes_standby_and_changeover_orders(server):
    add_agent(server, SITE)
    prepare("lid")
    does("export lid")
    for line, runs in (
        ("apply cap@1", "cap"),
        ("rollout lid@1 --standby", "cap"),
        ("changeover lid", "lid"),
        ("changeover cap", "cap"),
    ):
        does(f"{line} --site {SITE} --wait 0")
        agent(server, SITE)
        assert active(folder_of(SITE)) == {runs: 1}
    assert ask("audit")["passed"]


def test_a_dry_run_finds_the_station_from_the_folder_and_changes_nothing(updated, monkeypatch):
    journal = sorted(Path("station/journal").absolute().iterdir())
    assert "no station in this folder" in says("rollback --dry-run", code=2)
    monkeypatch.chdir("station/releases")
    shown = ask("rollback --dry-run")
    assert (shown["would_run"], shown["backed_out"]) == (["cap@1"], ["cap@2"])
    assert sorted(journal[0].parent.iterdir()) == journal
    does("rollback")
    assert active("..") == {"cap": 1}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_at_a_terminal_it_shows_what_will_run_and_asks_who_and_why(updated):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"Night shift\n...\nToo many rejects\n")
    command = [sys.executable, "-m", "inspkg", "rollback"]
    shown = subprocess.check_output(command, stdin=terminal, cwd="station", text=True, timeout=60)
    for descriptor in (keyboard, terminal):
        os.close(descriptor)
    assert shown.index("will run cap@1 (reject=0.5)") < shown.index("Rolled back")
    act = json.loads(max(Path("station/journal").iterdir()).read_text())["payload"]["act"]
    assert (act["by"], act["reason"]) == ("Night shift", "Too many rejects")


def test_a_withdrawal_reaches_the_version_behind_a_standby_and_ends_the_standby(updated):
    second_product("--replace")
    does("threshold set cap review=0.45")  # So cap@3 has the reject of cap@2.
    does("export cap")
    does(f"apply cap@3 --site {SITE} --standby")
    does("rollback --package cap@2")
    does(f"changeover cap {HERE}")
    assert active() == {"cap": 1}


def test_a_changeover_skips_a_version_that_decides_as_a_withdrawn_one(updated):
    release(0.5, apply=False)
    for version in (1, 3):
        does(f"apply cap@{version} --site {SITE}")
    second_product("--replace")
    does("rollback --package cap@3")
    assert ask(f"changeover cap {HERE} --dry-run")["would_run"] == ["cap@2"]


def test_what_a_changeover_added_can_be_withdrawn(running):
    second_product("--standby")
    does(f"changeover lid {HERE} --add")
    does("rollback --package lid@1")
    assert active() == {"cap": 1}


def test_where_allows_for_a_changeover_among_missing_receipts(offline):
    release(0.52, apply=False)
    says(f"station install {order_file('cap@2', '--standby')} {HERE}")
    bring_receipts()
    does(f"changeover cap {HERE}")
    does(f"rollback {HERE}")
    says(f"station check {HERE}")
    says("receipts", max(Path("station/journal").iterdir()))
    first = ask("where cap@2")[0]
    assert first["end"] and not first["certain"]
