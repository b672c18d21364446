"""How a station's folder and the registry update and repair each other."""

import shutil
from pathlib import Path

import pytest

from inspkg import Workspace
from inspkg.fleet.errors import StationUnreachable
from inspkg.fleet.folders import alone
from inspkg.fleet.receipts import collect_receipts
from inspkg.fleet.sync import sync_or_warn
from inspkg.queries.errors import StationNeedsRepair
from inspkg_packager.station.snapshot import StationSnapshot
from plant import (
    SITE,
    active,
    ask,
    does,
    release,
    says,
)

pytestmark = pytest.mark.backends()


def test_every_repair_of_the_pointer_is_recorded(updated):
    Path("station/active.json").write_text("{}")
    says("run --station station images")
    assert "had been edited" in ask("history")[-1]["what"]
    assert ask("history --station station")[-1]["kind"] == "restored"


@pytest.mark.parametrize("command", ["status", "status --station station", "audit", "history"])
def test_a_journal_that_lost_its_tail_does_not_bring_back_what_was_rolled_back(updated, command):
    does(f"rollback --site {SITE}")
    Path("station/journal/000004.json").unlink()
    says(command, code=int(command == "audit"))
    assert active() == {"cap": 1}


@pytest.mark.backends("default", only=True)
def test_a_registry_restored_from_an_old_copy_is_noticed(running):
    shutil.copytree(".inspkg", "../backup")
    release(0.52)
    shutil.rmtree("../home/heads")
    refusal = ask(f"apply cap@1 --site {SITE} --registry ../backup", why="for a test", code=1)
    assert refusal["type"] == "LedgerBehind"
    assert "inspkg resume" in refusal["next_step"]


@pytest.mark.parametrize("damage", ["edited pointer", "short journal"])
def test_collecting_receipts_leaves_a_repair_to_status(updated, damage):
    if damage == "edited pointer":
        Path("station/active.json").write_text("{}")
    else:
        says("station check --station station")
        says("status")
        max(Path("station/journal").glob("*.json")).unlink()
    assert isinstance(collect_receipts(Workspace.open())[SITE], StationNeedsRepair)
    says("status")
    assert isinstance(collect_receipts(Workspace.open())[SITE], StationSnapshot)


def test_the_warning_about_a_failed_sync_has_the_error_that_gives_its_hint(running, caplog):
    workspace = Workspace.open()
    shutil.move("station", "away")
    assert alone(sync_or_warn(workspace, workspace.snapshot.site(SITE), None), 60) is None
    (warning,) = caplog.records
    site, error = warning.args
    assert site == SITE
    assert isinstance(error, StationUnreachable)
