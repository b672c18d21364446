"""Adding, moving and removing sites."""

import os
import shutil
from pathlib import Path

import pytest

from inspkg import Workspace
from inspkg_registry.ledger.entries import SiteAdded
from plant import (
    SITE,
    active,
    append,
    ask,
    does,
    failure,
    release,
    says,
)

pytestmark = pytest.mark.backends()


def test_an_unreachable_station_is_reported_and_can_be_moved(running):
    shutil.move("station", "moved")
    assert "from the last contact" in ask("status")[0]["notes"][0]
    assert failure(f"apply cap@1 --site {SITE}", why="x1", code=3) == "StationUnreachable"
    does(f"site add {SITE} --dir moved")
    release(0.52)
    assert active("moved") == {"cap": 2}
    says("audit")


def test_a_rollback_is_remembered_after_the_station_is_lost(updated):
    does(f"rollback --site {SITE}")
    Path("station").rename("lost")
    assert "rolled back at this site" in says("status")
    does(f"site remove {SITE}")
    assert "may be missing" in ask("history")[-1]["what"]
    does(f"site add {SITE} --dir fresh")
    refusal = ask(f"apply cap@2 --site {SITE}", why="for a test", code=1)
    assert refusal["type"] == "RolledBackBefore"
    assert "--again" in refusal["next_step"]


def test_a_site_needs_a_folder_of_its_own(running):
    assert "not empty" in does("site add other --dir images", code=2)
    refusal = ask("site add other --dir station", why="for a test", code=1)
    assert refusal["type"] == "FolderOfAnotherSite"
    assert SITE in refusal["error"]
    assert failure(f"site add {SITE.upper()} --dir fresh", why="x1") == "SiteExists"
    assert "cannot be the name" in does("site add ../up --dir fresh", code=2)
    assert not Path("fresh").exists()


def test_a_package_from_another_registry_is_refused(running):
    says("init --name admin --registry ../trial")
    for line in (
        "golden set cap golden.csv",
        "threshold set cap reject=0.51",
        "export cap -o t.inspkg",
    ):
        does(f"{line} --registry ../trial")
    assert failure(f"apply t.inspkg --site {SITE}", why="x1") == "PackageOfAnotherRegistry"
    append("cap-1.inspkg", "x")
    assert failure(f"apply cap-1.inspkg --site {SITE}", why="x1") == "VerificationFailed"
    assert ask("history")[-1]["kind"] == "apply"


def test_a_folder_that_another_system_added_is_reached_through_a_pair(updated, monkeypatch):
    share = "/mnt/line2" if os.name == "nt" else r"\\line2-pc\inspkg"
    recorded = f"{share}/station" if os.name == "nt" else rf"{share}\station"
    workspace = Workspace.open()
    key = workspace.snapshot.site(SITE).public_key
    workspace.record(SiteAdded(site=SITE, folder=recorded, public_key=key, reason="moved"))
    for command in (f"rollback --site {SITE}", f"site reset {SITE}"):
        assert failure(command, why="for a test", code=3) == "FolderOfAnotherSystem"
    assert ask("site list")[0]["state"] == "silent"

    monkeypatch.setenv("INSPKG_FOLDERS", f"{share}=station")
    assert "INSPKG_FOLDERS" in does(f"rollback --site {SITE}", code=2)
    monkeypatch.setenv("INSPKG_FOLDERS", f"{share}0={Path.home()}; {share}={Path.cwd()}")
    does(f"rollback --site {SITE}")
    assert active() == {"cap": 1}
    does(f"site reset {SITE}")
    assert Workspace.open().snapshot.site(SITE).directory == recorded
