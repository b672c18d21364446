"""A station that was restored from a disk image, or cloned to a second PC."""

import shutil
from pathlib import Path

import pytest

from agents import add_agent, agent, folder_of, states
from inspkg_packager.base.disk import remove_folder
from plant import (
    SITE,
    active,
    ask,
    bring_receipts,
    does,
    failure,
    kinds,
    order_file,
    release,
    says,
)

pytestmark = pytest.mark.backends()


def restore(folder):
    remove_folder(Path(folder))
    shutil.copytree("image", folder)


def is_open_and_uncertain(package):
    window = ask(f"where {package}")[-1]
    return window["end"] is None and not window["certain"]


def test_a_restored_folder_fails_opens_its_windows_and_has_a_way_back(updated):
    shutil.copytree("station", "image")
    does(f"rollback --site {SITE}")
    does("revoke cap@2")
    assert not is_open_and_uncertain("cap@2")
    restore("station")

    assert is_open_and_uncertain("cap@2")
    (row,) = ask("status")
    assert (row["state"], row["version"], row["revoked"]) == ("failed", 2, True)
    says("station check --station station", code=1)
    says("audit", code=1)
    refusal = ask(f"apply cap@1 --site {SITE}", why="for a test", code=1)
    assert refusal["type"] == "JournalForked"
    assert "site reset" in refusal["next_step"]
    assert ask("rollback --package cap@2", why="x1", code=1)["sites"][0]["outcome"] == "failed"
    assert active() == {"cap": 1}

    does(f"site reset {SITE}", why="restored from an image")
    assert active() == {}
    does(f"apply cap@1 --site {SITE}")
    assert states() == {SITE: "ok"}
    assert "fork" in kinds()
    assert "restored from an image" in [each["reason"] for each in ask("history")]
    window = ask("where cap@2")[-1]
    assert window["end"] and not window["certain"]
    assert ask("audit")["passed"]
    does("rollback --package cap@2")


def test_the_proof_outlives_the_folder(updated):
    shutil.copytree("station", "image")
    does(f"rollback --site {SITE}")
    Path("station").rename("newest")
    shutil.copytree("image", "station")
    says("status")
    remove_folder(Path("station"))
    Path("newest").rename("station")
    assert states() == {SITE: "failed"}
    assert is_open_and_uncertain("cap@2")


def test_an_image_that_has_every_switch_is_brought_up_to_date(updated):
    shutil.copytree("station", "image")
    does("revoke cap@1")
    restore("station")
    assert states() == {SITE: "failed"}
    # The station knows of the revocation again.
    assert failure("rollback --station station", why="for a test") == "NothingToRollBackTo"
    says("station check --station station")
    assert states() == {SITE: "ok"}


def test_a_restored_agent_reports_itself_and_still_accepts_a_withdrawal(server):
    folder = folder_of(SITE)
    add_agent(server, SITE)
    release(0.52, apply=False)
    for version in (1, 2):
        does(f"apply cap@{version} --site {SITE} --wait 0")
        agent(server, SITE)
    shutil.copytree(folder, "image")
    does(f"rollback --station {folder}")
    does("revoke cap@2")
    agent(server, SITE)
    restore(folder)

    agent(server, SITE, code=1)
    assert states() == {SITE: "failed"}
    assert is_open_and_uncertain("cap@2")
    does("rollback --package cap@2 --wait 0", code=1)
    agent(server, SITE, code=1)
    assert active(folder) == {"cap": 1}

    invitation = ask(f"site reset {SITE} -o new.invitation", why="restored")["invitation"]
    does("rollback --package cap@2 --wait 0", code=1)  # The old station is there until it enrolls.
    agent(server, SITE, f"--invitation {invitation}", code=1)
    says(f"site accept {SITE}")
    does(f"apply cap@1 --site {SITE} --wait 0")
    agent(server, SITE, f"--invitation {invitation}")
    assert (active(folder), ask("status")[0]["version"]) == ({"cap": 1}, 1)
    assert ask("where cap@2")[-1]["end"]
    assert ask("audit")["passed"]


def test_a_clone_with_no_network_is_found_by_its_receipts(offline):
    release(0.52, apply=False)
    says(f"station install {order_file('cap@2')} --station station")
    shutil.copytree("station", "image")
    does("rollback --station station")
    bring_receipts()
    assert failure(f"station install {order_file('cap@1')} --station image") == "JournalTooShort"
    receipts = ask("station receipts --station image -o clone.receipts")["path"]
    assert failure("receipts", receipts) == "JournalForked"
    assert states() == {SITE: "failed"}
    assert is_open_and_uncertain("cap@2")
    says("audit", code=1)

    invitation = ask(f"site reset {SITE}", why="cloned")["invitation"]
    says("receipts", ask(f"station enroll {invitation} --station station")["receipts"])
    does(f"apply cap@2 --site {SITE}", code=1)
    says(f"station install {order_file('cap@1')} --station station")
    bring_receipts()
    assert states() == {SITE: "ok"}
    assert ask("audit")["passed"]


def test_two_clones_with_agents_do_not_repair_each_other_forever(server):
    add_agent(server, SITE)
    does(f"apply cap@1 --site {SITE} --wait 0")
    agent(server, SITE)
    shutil.copytree(folder_of(SITE), "clone")
    says(f"station check --station {folder_of(SITE)}")
    for folder, code in ((SITE, 0), ("clone", 0), (SITE, 1)):
        agent(server, folder, code=code)
    assert "fork" in kinds()
