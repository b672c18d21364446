"""A line PC that still has the first release, while the engineer's PC has this one."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from agents import agent, serving
from inspkg import Inspector
from inspkg_packager.base import locks
from inspkg_packager.station import folder
from plant import SITE, active, ask, does, enroll, failure, says, write_inspection
from released import FOLDER, Command

HERE = "--station station"
FORMAT_1_LINE = """
import json, inspkg
def runs():
    with inspkg.Inspector.from_station("station") as inspector:
        return str(inspector.release), inspector.inspect("images/d240.png").decision
before = runs()
inspkg.rollback_station("station", reason="at night")
print(json.dumps([before, runs()]))
"""


def old(line):
    return Command(line, why="in the first release")


@pytest.fixture(scope="session")
def made_by_the_first_release(released, tmp_path_factory):
    """The site runs cap@3 after cap@1 and cap@2. cap@4 and lid@1 are exported."""
    root = tmp_path_factory.mktemp("first-release")
    (root / "work").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root / "work")
        patch.setenv("INSPKG_HOME", str(root / "home"))
        patch.delenv("INSPKG_REGISTRY", raising=False)
        commands = ["init --name admin", old(f"site add {SITE} --dir station")]
        for name, rejects in (("lid", [0.5]), ("cap", [0.5, 0.51, 0.52, 0.53])):
            write_inspection(name)
            commands.append(old(f"golden set {name} golden.csv"))
            for reject in rejects:
                commands += [old(f"threshold set {name} reject={reject}"), old(f"export {name}")]
        commands += [old(f"apply cap@{version} --site {SITE}") for version in (1, 2, 3)]
        released.batch(*commands)
    return root


@pytest.fixture(autouse=True)
def old_plant(made_by_the_first_release, own_folder, tmp_path):
    shutil.copytree(made_by_the_first_release, tmp_path, dirs_exist_ok=True)
    does(f"site add {SITE} --dir station")  # The folder has moved.


def inspects_and_rolls_back(released):
    """What the first release runs at the station, before and after its own rollback."""
    before, after = released.python(FORMAT_1_LINE).json
    assert before[1] == after[1] == "NG"
    return before[0], after[0]


def test_a_threshold_only_export_follows_an_old_one_with_the_same_model():
    does("threshold set cap reject=0.54")
    made = ask("export cap", why="new lot")
    assert (made["new_model"], ask("show cap@5")["format"]) == (False, 2)


def test_all_that_the_new_code_does_there_leaves_the_old_code_working(released):
    enroll("colleague")
    does("people retire colleague")
    does(f"apply cap@4 --site {SITE}")
    does("rollback --package cap@4")
    does("rollback --package lid@1")
    does("revoke cap@1")
    Path("station/active.json").write_text("{}")
    says("status")
    whole = Path("station/journal/000002.json").read_bytes()
    Path("station/journal/000002.json").unlink()
    says(f"station check {HERE}", code=1)
    says("status")
    assert Path("station/journal/000002.json").read_bytes() == whole
    does(f"station provider cpu {HERE}")
    assert ask(f"station prune {HERE}")["pruned"] == ["cap@1", "cap@4"]
    assert inspects_and_rolls_back(released) == ("cap@3", "cap@2")
    assert ask("status")[0]["version"] == 2
    assert ask("audit")["passed"]


def test_what_it_could_not_read_is_refused_beforehand(released):
    does("export cap")
    journal = sorted(Path("station/journal").iterdir())
    for line in (
        f"apply cap@5 --site {SITE}",
        f"apply lid@1 --site {SITE} --standby",
        f"changeover cap --site {SITE}",
        f"changeover cap {HERE}",
    ):
        refusal = ask(line, why="for a test", code=1)
        assert refusal["type"] == "NeedsUpgrade"
        assert "inspkg station upgrade" in refusal["next_step"]
    (site,) = ask("rollout cap@5 --site *", why="for a test", code=1)["sites"]
    assert "inspkg station upgrade" in site["note"]
    assert "station upgrade" in says("status")
    assert sorted(Path("station/journal").iterdir()) == journal
    assert inspects_and_rolls_back(released) == ("cap@3", "cap@2")


def test_the_approver_role_waits_for_the_upgrade_of_every_station(released, monkeypatch):
    says("key show -o lee.pem", home=Path("../lee"))
    add = "people add lee --key lee.pem --role approver"
    assert ask(add, why="for a test", code=1)["type"] == "NeedsUpgrade"
    # A station with format 1 that is enrolled later protects itself.
    monkeypatch.setattr("inspkg.admin.people.ROLES_OF_FORMAT_2", ())
    does(add)
    assert "needs station format 2" in says("status")
    assert inspects_and_rolls_back(released) == ("cap@3", "cap@2")


def test_both_agree_on_a_rollback_that_passes_over_another_product(released):
    does(f"apply lid@1 --site {SITE} --replace")
    does(f"apply cap@3 --site {SITE} --replace")
    assert ask(f"rollback --site {SITE}", why="escapes")["backed_out"] == ["cap@3"]
    assert inspects_and_rolls_back(released) == ("cap@2", "cap@1")
    says(f"station upgrade {HERE}")
    does(f"changeover lid {HERE}")
    assert active() == {"lid": 1}


def test_the_old_code_passes_over_the_twin_of_a_revoked_package(released):
    does(f"apply cap@4 --site {SITE}")
    does("threshold set cap --from cap@3")
    does("export cap")
    does("revoke cap@5")
    assert inspects_and_rolls_back(released) == ("cap@4", "cap@2")


def test_a_rollback_that_format_1_cannot_say_asks_for_the_upgrade():
    does(f"apply lid@1 --site {SITE} --replace")
    does(f"apply cap@4 --site {SITE} --add")
    refusal = ask(f"rollback cap {HERE}", why="for a test", code=1)
    assert refusal["type"] == "NeedsUpgrade"
    assert "inspkg station upgrade" in refusal["next_step"]
    says(f"station upgrade {HERE}")
    does(f"rollback cap {HERE}")
    assert active() == {"cap": 3, "lid": 1}


@contextmanager
def paused(source):
    """Runs the first release until its source calls `pause()`, and lets it continue afterwards."""
    program = f"def pause(): print(flush=True); input()\n{source}"
    with subprocess.Popen(
        [sys.executable, "-P", "-c", program],
        env=os.environ | {"PYTHONPATH": str(FOLDER)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        process.stdout.readline()
        yield process
        process.communicate(b"\n")


def test_a_rollback_waits_for_the_old_code_which_would_overwrite_it(monkeypatch):
    monkeypatch.setattr(locks, "WAIT_SECONDS", 0.1)
    monkeypatch.setattr(folder, "_URGENT_SECONDS", 0.05)
    slow_check = (
        "from pathlib import Path; from inspkg_packager.station.upkeep import check_station\n"
        "check_station(Path('station'), lambda *_: pause())"
    )
    with paused(slow_check):
        assert failure(f"rollback {HERE}", why="for a test", code=3) == "LockHeld"
    does(f"rollback {HERE}")
    assert active() == {"cap": 2}


def test_a_reset_keeps_the_format(released):
    does(f"site reset {SITE}")
    for version in (1, 2):
        does(f"apply cap@{version} --site {SITE}")
    assert inspects_and_rolls_back(released) == ("cap@2", "cap@1")


def test_the_upgrade_waits_for_an_old_line_program_and_keeps_the_way_back(released):
    with paused("import inspkg; i = inspkg.Inspector.from_station('station'); pause()") as line:
        refusal = ask(f"station upgrade {HERE}", code=1)
        assert refusal["type"] == "OlderProgramRunning"
        assert f"process {line.pid}" in refusal["error"]
    assert ask(f"station upgrade {HERE}")["upgraded"]
    does("export cap")
    does(f"apply cap@5 --site {SITE}")
    does(f"rollback {HERE}")
    assert ask(f"run {HERE} images/d240.png")[0]["version"] == 3
    assert ask("audit")["passed"]


def test_an_old_agent_works_with_this_server_and_a_new_one_upgrades_the_station(released):
    does(f"site add {SITE} --agent")
    does("export cap")
    with serving() as url:
        does("rollback --package cap@3 --wait 0")
        released(f"agent {HERE} --server {url} --once")
        assert active() == {"cap": 2}
        assert failure(f"apply cap@5 --site {SITE} --wait 0", why="for a test") == "NeedsUpgrade"
        agent(url, "station")
        does(f"apply cap@5 --site {SITE} --wait 0")
        agent(url, "station")
    assert active() == {"cap": 5}


def test_an_agent_does_not_upgrade_while_an_old_line_program_restarts(released):
    does(f"site add {SITE} --agent")
    with serving() as url:
        with paused("import inspkg; i = inspkg.Inspector.from_station('station'); pause()"):
            agent(url, "station")
        agent(url, "station")
        assert inspects_and_rolls_back(released) == ("cap@3", "cap@2")
        with Inspector.from_station("station"):
            agent(url, "station")
    assert not ask(f"station upgrade {HERE}")["upgraded"]


@pytest.mark.skipif(sys.platform != "linux", reason="stands in for /proc/mounts")
def test_the_upgrade_is_refused_over_a_share(monkeypatch):
    Path("mounts").write_text(
        f"/dev/sda / ext4 rw\n//line-pc/inspkg {Path('station').resolve()} cifs rw\n"
    )
    monkeypatch.setattr("inspkg_packager.base.disk._MOUNTS", Path("mounts"))
    refusal = ask(f"station upgrade {HERE}", code=1)
    assert refusal["type"] == "StationOnShare"
    assert "--this-is-the-line-pc" in refusal["next_step"]
    assert ask(f"station upgrade {HERE} --this-is-the-line-pc")["upgraded"]
