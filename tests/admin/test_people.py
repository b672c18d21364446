"""People's keys, and how they affect approvals and revocations."""

import os
import shutil
from pathlib import Path

import pytest

from inspkg_packager.base import disk
from plant import SITE, active, ask, does, enroll, fails_with, failure, inspkg, release, says

pytestmark = pytest.mark.backends()


def next_entry():
    return ask("history")[-1]["entry"] + 1


def test_a_retired_keys_old_signatures_stay_valid(running):
    leaver = enroll("leaver")
    does("export cap", home=leaver)
    does("people retire leaver")
    assert "retired" in fails_with("KeyEnded", "export cap", why="for a test", home=leaver)
    does(f"apply cap@2 --site {SITE}")
    assert ask("audit")["in_doubt"] == []
    assert ask("verify cap-2.inspkg")["who"] == "leaver"


def test_a_replaced_key_keeps_its_name_and_cannot_approve_its_own_work(running):
    home = enroll("kim")
    does("export cap", home=home)
    inspkg("key new -o new.pem", home=home)
    assert failure("export cap", why="for a test", home=home) == "KeyNotEnrolled"
    does("people replace kim --key new.pem --role admin")
    assert failure("approve cap@2", why="for a test", home=home) == "SelfApproval"
    assert [(p["role"], p["status"][:6]) for p in ask("people list")[2:]] == [
        ("engineer", "retire"),
        ("admin", "active"),
    ]


def test_the_recovery_key_replaces_a_lost_admin_key_and_does_nothing_else(running):
    Path("../safe").mkdir()
    shutil.move(next(Path("../home").glob("recovery-*.pem")), "../safe/key.pem")
    shutil.rmtree("../home")
    inspkg("key show -o new.pem")
    does("people replace admin --key new.pem --sign-with ../safe/key.pem")
    release(0.52)
    assert active() == {"cap": 2}
    assert "recovery role" in fails_with(
        "MissingRole", "export cap", why="for a test", home=Path("../safe")
    )
    says("audit")


def test_the_last_key_that_can_enroll_is_not_retired(registry):
    does("people retire", "recovery key")
    assert failure("people retire admin", why="x1") == "NoAdminLeft"
    assert ask("people list")[0]["status"] == "active"


def test_a_compromised_key_is_distrusted_from_an_entry_on(running):
    thief = enroll("kim", "admin")
    does("export cap", home=thief)
    does("policy --approval on")
    since = next_entry()
    does("policy --approval off", home=thief)
    does("threshold set cap reject=0.54", home=thief)
    inspkg("key show -o puppet.pem", home=Path("../puppet"))
    does("people add puppet --key puppet.pem", home=thief)
    does("export cap", home=Path("../puppet"))
    does(f"apply cap@3 --site {SITE}", home=thief)

    assert ask(f"people retire kim --compromised-since {since}", why="stolen")["revoked"] == [
        "cap@3"
    ]
    listed = [each["kind"] for each in ask("audit")["in_doubt"]]
    assert listed == ["require-approval", "threshold-set", "enroll", "export", "order"]
    assert ask("policy")["approval"]
    assert "compromised" in fails_with(
        "KeyEnded", "export cap", why="for a test", home=Path("../puppet")
    )
    assert (active(), ask("status")[0]["revoked"]) == ({"cap": 3}, True)
    says("approve cap@2 --meaning checked")
    does(f"apply cap@2 --site {SITE}")

    assert "changed the thresholds" in fails_with(
        "ChangedByCompromisedKey", "export cap", why="for a test"
    )
    assert ask("threshold set cap reject=0.54", why="checked")["recorded"]
    assert "its model is not trusted" in fails_with(
        "NewModelNotConfirmed", "export cap", why="for a test"
    )
    does("export cap --new-model")


def test_a_key_can_have_a_passphrase_which_no_rollback_waits_for(updated, monkeypatch):
    inspkg("key passphrase", typed="열쇠 1\n열쇠 1\n")
    assert b"ENCRYPTED" in Path("../home/key.pem").read_bytes()
    assert failure("export cap", why="x1") == "PassphraseNeeded"
    does(f"rollback --site {SITE}")
    monkeypatch.setenv("INSPKG_PASSPHRASE", "wrong")
    assert failure("export cap", why="for a test") == "WrongPassphrase"
    monkeypatch.setenv("INSPKG_PASSPHRASE", "열쇠 1")
    does("export cap")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits")
def test_keys_are_private_on_disk(prepared):
    home = Path("../home")
    assert {path.stat().st_mode & 0o077 for path in (home, *home.glob("*.pem"))} == {0}
    (home / "key.pem").chmod(0o644)
    does("export cap")
    assert (home / "key.pem").stat().st_mode & 0o077 == 0


def test_approval_takes_a_second_person_and_rollback_does_not_wait_for_it(running):
    quality = enroll("quality")
    does("policy --approval on")
    release(0.52, apply=False)
    assert "inspkg approve cap@2" in fails_with(
        "NotApproved", f"apply cap@2 --site {SITE}", why="for a test"
    )
    assert failure("approve cap@2 --meaning mine") == "SelfApproval"
    assert "needs the admin role" in fails_with(
        "MissingRole", "policy --approval off", why="for a test", home=quality
    )
    says("approve cap@2 --meaning", "Approved for production", home=quality)
    assert 'by quality: "Approved for production"' in says("show cap@2")
    does(f"apply cap@2 --site {SITE}", home=enroll("operator", "operator"))
    does("rollback --station station")
    assert active() == {"cap": 1}
    says("audit")


def test_a_revoked_package_keeps_running_but_never_comes_back(updated):
    assert "Revoking does not stop a line" in does("revoke cap@2", why="passes cracks")
    assert 'REVOKED: "passes cracks"' in says("status --station station")
    assert ask("run --station station images/g10.png")[0]["version"] == 2
    assert "revoked" in says("station check --station station", code=1)
    assert failure("verify cap-2.inspkg") == "IntactButRevoked"
    assert failure(f"apply cap@2 --site {SITE} --again", why="for a test") == "PackageRevoked"
    release(0.53)
    does("rollback --station station --to 2", code=1)
    does("rollback --station station")
    assert active() == {"cap": 1}


def test_which_of_several_keys_was_stolen_is_never_guessed(running):
    home, since = enroll("kim"), next_entry()
    does("export cap", home=home)
    inspkg("key new -o new.pem", home=home)
    does("people replace kim --key new.pem")
    assert (
        failure(f"people retire kim --compromised-since {since}", why="x1", code=2) == "SeveralKeys"
    )
    old = ask("people list")[2]["key"][:12]
    assert ask(f"people retire {old} --compromised-since {since}", why="x1")["revoked"] == ["cap@2"]
    assert ask("people list")[3]["status"] == "active"


@pytest.fixture
def replaced(running):
    """The admin has exported cap@2 and replaced kim's key. Gives the homes of kim, lee and it."""
    homes = enroll("kim", "admin"), enroll("lee"), Path("../new-key")
    does("policy --approval on")
    release(0.52, apply=False)
    inspkg("key show -o new.pem", home=homes[2])
    return homes


@pytest.mark.parametrize("signer", ["", "--sign-with RECOVERY"])
def test_an_exporter_cannot_approve_with_a_colleagues_replaced_key(replaced, signer):
    _, lee, new = replaced
    recovery = str(next(Path("../home").glob("recovery-*.pem")))
    does(f"people replace kim --key new.pem {signer.replace('RECOVERY', recovery)}")
    says("approve cap@2 --meaning fine", home=new)
    assert failure(f"apply cap@2 --site {SITE}", why="for a test") == "NoValidApproval"
    assert ask("show cap@2")["standing"]["approvals"] == []
    assert "does not count" in ask("audit")["findings"][0]

    does("people confirm kim --key new.pem")  # The exporter's own word changes nothing.
    does("people confirm kim --key new.pem", home=new, code=1)
    inspkg("key show -o newer.pem", home=Path("../newer-key"))
    does("people replace kim --key newer.pem", home=new)
    says("approve cap@2 --meaning fine", home=Path("../newer-key"))
    does(f"apply cap@2 --site {SITE}", code=1)

    assert failure("people confirm kim --key kim.pem", home=lee, why="x1") == "NotTheEnrolledKey"
    does("people confirm kim --key newer.pem", home=lee)
    does(f"apply cap@2 --site {SITE}")
    assert ask("audit")["passed"]


def test_the_earlier_key_confirms_its_own_replacement(replaced):
    kim, _, new = replaced
    does("people replace kim --key new.pem")
    does(f"people confirm kim --key new.pem --sign-with {kim / 'key.pem'}", home=new)
    says("approve cap@2 --meaning fine", home=new)
    does(f"apply cap@2 --site {SITE}")
    assert ask("audit")["findings"] == []


def test_a_key_that_another_admin_replaced_approves_at_once(replaced):
    kim, _, new = replaced
    does("people replace lee --key new.pem", home=kim)
    says("approve cap@2 --meaning fine", home=new)
    does(f"apply cap@2 --site {SITE}")


def test_an_order_that_rests_on_an_unconfirmed_key_fails_the_audit(replaced, monkeypatch):
    does("people replace kim --key new.pem")
    says("approve cap@2 --meaning fine", home=replaced[2])
    with monkeypatch.context() as altered_program:
        altered_program.setattr(
            "inspkg_registry.views.confirmations.Confirmations.check", lambda *_: None
        )
        does(f"apply cap@2 --site {SITE}")
    assert "does not count" in ask("audit", code=1)["problems"][0]


def test_a_protected_key_never_touches_the_disk_in_the_clear(registry, monkeypatch):
    inspkg("key passphrase", typed="open sesame\nopen sesame\n")
    written, write = [], disk.write
    monkeypatch.setattr(disk, "write", lambda *given: (written.append(given[1]), write(*given)))
    inspkg("key new -o new.pem", typed="other words\nother words\n")
    assert written and all(b"BEGIN ENCRYPTED PRIVATE KEY" in data for data in written)


@pytest.mark.parametrize("name", ["kim ", "KIM", "k\u200bim", "\uff4b\uff49\uff4d"])
def test_a_name_that_only_looks_new_is_not_enrolled(registry, name):
    enroll("kim")
    inspkg("key show -o other.pem", home=Path("../other"))
    assert failure("people add --key other.pem", name, why="x1") == "PersonAlreadyEnrolled"
