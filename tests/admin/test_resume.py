"""Resuming a registry after a restore from an older backup."""

import shutil
from pathlib import Path

import pytest

from plant import (
    BACKENDS,
    SITE,
    active,
    ask,
    bring_receipts,
    does,
    enroll,
    fails_with,
    failure,
    order_file,
    release,
    says,
)

pytestmark = pytest.mark.backends()


@pytest.fixture
def lose_the_registry(move_out):
    return lambda: (move_out(), says("restore b.zip"))


@pytest.mark.backends(*BACKENDS[:2])
def test_resuming_after_an_older_backup(running, lose_the_registry):
    colleague = enroll("colleague")
    says("backup b.zip")
    latecomer = enroll("latecomer")
    does("threshold set cap reject=0.51")
    does("export cap", home=latecomer)
    does(f"apply cap@2 --site {SITE}", home=latecomer, why="lost order")
    does("revoke cap@1", home=colleague)
    does("export cap")
    lose_the_registry()

    found = says("audit", code=1)
    for missing in ("no longer contains", "enrolled latecomer", "ordered cap@2", "revoked cap@1"):
        assert missing in found
    assert failure("export cap", why="x1") == "LedgerCutOff"
    assert failure("resume", why="for a test", home=colleague) == "MayNotResume"
    assert ask("resume cap-3.inspkg", why="disk failure")["lost_packages"] == ["cap@2", "cap@3"]

    assert ask("audit")["passed"]
    assert ask("status", home=colleague)[0]["version"] == 2
    assert ask("where cap@2")[0]["end"] is None
    assert failure(f"apply cap@1 --site {SITE}", why="for a test") == "PackageRevoked"
    does("threshold set cap reject=0.52")
    assert ask("export cap", why="anew", home=latecomer)["version"] == 4
    does(f"apply cap@4 --site {SITE}")
    does("rollback --station station")
    assert active() == {"cap": 2}
    says("audit")


def test_a_station_that_was_not_reached_at_the_resume_is_not_stranded(offline, lose_the_registry):
    says("backup b.zip")
    enroll("lost")
    does("export cap")
    for package in ("cap@2", "cap@1"):
        says(f"station install {order_file(package)} --station station")
    lose_the_registry()
    shutil.rmtree("stick")
    Path("cap-2.inspkg").unlink()
    assert ask("resume", why="disk failure")["unheard"] == [SITE]

    does("threshold set cap reject=0.52")
    does("export cap", home=enroll("found"))
    says(f"station install {order_file('cap@2')} --station station")
    assert "reject=0.52" in says("status --station station")
    (receipts,) = Path("stick").glob("*.receipts")
    assert "inspkg resume" in fails_with("LedgerBehind", "receipts", receipts)
    does("resume", receipts)
    assert bring_receipts()[0]["new"] == 0
    ambiguous = ask("where cap@2", code=2)
    assert ambiguous["type"] == "AmbiguousPackage" and "cap@2" in ambiguous["error"]
    assert ask("export cap", why="next")["version"] == 3
    says("audit")


def test_a_site_that_was_added_after_the_backup_comes_back(exported, lose_the_registry):
    says("backup b.zip")
    does(f"site add {SITE} --dir station")
    then = ask(f"apply cap@1 --site {SITE}", why="x1")["active"][0]["since"]
    lose_the_registry()
    does("resume")
    does(f"site add {SITE} --dir station")
    does("resume")
    assert ask("status")[0]["version"] == ask(f"status --at {then}")[0]["version"] == 1
    says("audit")


def test_what_a_lost_key_had_signed_is_put_in_force_again(running, lose_the_registry):
    says("backup b.zip")
    bob = enroll("bob")
    does("export cap", home=bob)
    does(f"apply cap@2 --site {SITE}", home=bob)
    does("revoke cap@1")
    does("policy --approval on")
    shutil.move(next(Path("../home").glob("recovery-*.pem")), "recovery.pem")
    shutil.rmtree("../home")
    lose_the_registry()
    says("key show -o new.pem")
    does("people replace admin --key new.pem --sign-with recovery.pem")
    assert ask("resume", why="PC lost")["not_in_force"] == []
    assert ask("policy")["approval"]
    assert failure("verify cap-1.inspkg") == "IntactButRevoked"
    does("export cap", home=bob)
    says("audit")


def test_an_admin_whose_key_changed_after_the_backup_resumes_with_the_recovery_key(
    running, lose_the_registry
):
    says("backup b.zip")
    says("key new -o new.pem")
    does("people replace admin --key new.pem --sign-with", *Path("../home").glob("old-*.pem"))
    lose_the_registry()
    refusal = ask("resume", why="x1", code=1)
    assert refusal["type"] == "MayNotResume" and "--sign-with" in refusal["next_step"]
    does("resume --sign-with", *Path("../home").glob("recovery-*.pem"))
    release(0.52)
    says("audit")


def test_a_key_that_ended_only_at_a_station_does_not_strand_it(offline, lose_the_registry):
    fired = enroll("fired", "admin")
    says("backup b.zip")
    does("people retire fired")
    says("station install --station station", ask(f"site update {SITE}")["path"])
    lose_the_registry()
    does("resume")
    says("key show -o friend.pem", home=Path("../friend"))
    does("people add friend --key friend.pem", home=fired)
    release(0.52, apply=False)
    does("revoke cap@1", home=Path("../friend"))
    says(f"station install {order_file('cap@2')} --station station")
    done = ask("resume", ask("station receipts --station station -o new/")["path"], why="x1")
    assert [line.split()[:2] for line in done["not_in_force"]] == [["enrolled", "friend"]]
    says("station install --station station", ask(f"site update {SITE}")["path"])
    assert failure("rollback --station station", why="for a test") == "NothingToRollBackTo"
    says("audit")


def test_the_file_of_a_lost_export_keeps_its_version_number(exported, lose_the_registry):
    says("backup b.zip")
    release(0.52, apply=False)
    lose_the_registry()
    does("resume")
    assert "inspkg resume cap-2.inspkg" in says("export cap --reason anew", code=1)
    does("resume cap-2.inspkg")
    assert ask("export cap", why="anew")["version"] == 3
