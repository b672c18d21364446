"""Who may approve a package, and what a decline blocks."""

from pathlib import Path
from zipfile import ZipFile

import pytest

from agents import add_agent, agent, folder_of
from inspkg_registry.views.approval_rules import ApprovalRules
from inspkg_registry.views.packages import Packages
from plant import SITE, active, ask, does, edit, enroll, fails_with, failure, release, says


@pytest.fixture
def quality(running):
    return enroll("lee", "approver")


def approve(package, home, meaning="checked"):
    return says(f"approve {package} --meaning", meaning, home=home)


def is_declined(package):
    line = f"rollout {package} --site {SITE} --dry-run"
    return ask(line, code=None).get("type") == "PackageIsDeclined"


def test_an_approver_approves_and_the_station_accepts_it_but_cannot_export(quality):
    does("policy --approval on")
    release(0.52, apply=False)
    for line in ("export cap", "threshold set cap reject=0.53", "revoke cap@2"):
        assert failure(line, why="for a test", home=quality) == "MissingRole"
    assert (
        failure("decline cap@2", why="for a test", home=enroll("op", "operator")) == "MissingRole"
    )
    assert [each["package"] for each in ask("approve")] == ["cap@2"]
    approve("cap@2", quality)
    assert ask("approve") == []
    does(f"apply cap@2 --site {SITE}")
    assert (active(), ask("audit")["passed"]) == ({"cap": 2}, True)


def test_only_the_person_who_declined_can_end_the_decline(quality):
    release(0.52, apply=False)
    approve("cap@2", quality)
    does("decline cap@2", why="Too few samples", home=quality)
    approve("cap@2", enroll("kim"))
    assert "Too few samples" in fails_with(
        "PackageIsDeclined", f"apply cap@2 --site {SITE} --again", why="anyway"
    )
    assert ask("approve")[0]["declined_by"] == ["lee"]
    for line in ("show cap@2", "verify cap-2.inspkg", "diff cap@1 cap@2"):
        assert says(line).startswith("cap@2 is DECLINED by lee")
    assert "cap@2 (reject 0.5 -> 0.52) is declined" in says("status")
    approve("cap@2", quality)
    does(f"apply cap@2 --site {SITE}")
    assert ask("audit")["passed"]


def test_exporting_the_same_again_does_not_end_a_decline(quality):
    release(0.52, apply=False)
    does("export cap")
    does("decline cap@3", home=quality)
    assert "DECLINED" in does("export cap")
    release(0.53, apply=False)
    assert [is_declined(f"cap@{n}") for n in (2, 3, 4, 5)] == [True, True, True, False]
    approve("cap@2", quality)
    assert (is_declined("cap@2"), is_declined("cap@3")) == (False, True)
    approve("cap@4", quality)
    assert [is_declined(f"cap@{n}") for n in (3, 4)] == [True, False]


def test_a_decline_does_not_reach_back_to_the_same_package_in_use(quality):
    does("export cap")
    does("decline cap@2", home=quality)
    assert not is_declined("cap@1")


def test_an_engineer_who_declined_can_export_the_same_with_better_evidence(running):
    kim = enroll("kim")
    release(0.52, apply=False)
    does("decline cap@2", home=kim)
    does("export cap", home=kim)
    assert (is_declined("cap@2"), is_declined("cap@3")) == (True, False)


def test_a_key_that_the_exporter_replaced_cannot_end_a_decline(quality):
    release(0.52, apply=False)
    does("decline cap@2", home=quality)
    puppet = Path("../puppet")
    says("key show -o puppet.pem", home=puppet)
    does("people replace lee --key puppet.pem")
    approve("cap@2", puppet)
    assert is_declined("cap@2")


def test_an_agent_does_not_get_an_order_that_was_declined_later(server):
    lee = enroll("lee", "approver")
    add_agent(server, SITE)
    does(f"apply cap@1 --site {SITE} --wait 0")
    does("decline cap@1", home=lee)
    agent(server, SITE)
    assert active(folder_of(SITE)) == {}
    assert "DECLINED" in says("status")
    approve("cap@1", lee)
    agent(server, SITE)
    assert active(folder_of(SITE)) == {"cap": 1}


def test_a_decline_names_the_sites_that_it_does_not_stop_and_blocks_no_rollback(quality):
    assert ask("decline cap@1", why="Too late", home=quality)["sites"] == [SITE]
    assert "cap@1 is DECLINED" in says("status")
    release(0.52)
    does(f"rollback --site {SITE}")
    says(f"evidence --site {SITE} -o e.zip")
    says("audit --evidence e.zip --key key.pem")
    assert b"Too late" in ZipFile("e.zip").read("report.html")


@pytest.mark.parametrize("meaning", ["NOT approved", "Rejected: cracks", "no.", "불승인", "却下"])
def test_an_approval_that_says_no_is_refused(quality, meaning):
    line = "approve cap@1 --meaning"
    assert "inspkg decline" in fails_with("MeaningSaysNo", line, meaning, code=2, home=quality)
    approve("cap@1", quality, "No objections. The false rejects are accepted")


def set_a_threshold(home):
    does("threshold set cap reject=0.53", home=home)


def set_one_for_a_site(home):
    does(f"threshold set cap reject=0.53 --site {SITE}", home=home)


def accept_a_change(home):
    does("threshold set cap reject=0.6")
    says("gate cap", code=1, home=home)
    does("golden accept cap d140.png", home=home)


def replace_the_golden_set(home):
    edit("golden.csv", "d140.png,defective,NG", "d140.png,defective,OK")
    does("golden set cap golden.csv --escapes 1", home=home)
    does("threshold set cap reject=0.6")


@pytest.mark.parametrize(
    "change", [set_a_threshold, set_one_for_a_site, accept_a_change, replace_the_golden_set]
)
def test_nobody_approves_their_own_change_even_after_two_exports(quality, change):
    kim = enroll("kim")
    change(kim)
    does("export cap")
    does("export cap")
    assert failure("approve cap@3", why="looks fine", home=kim) == "ApproverIsAuthor"
    for author in (kim, None):
        assert "inspkg revoke cap@3" in says("decline cap@3", why="wrong", home=author, code=1)
    approve("cap@3", quality)
    does("export cap")
    approve("cap@4", kim)  # Another person has now reviewed the change.
    assert ask("audit")["passed"]


@pytest.mark.parametrize("command", ["decline", "revoke"])
def test_an_approval_that_was_taken_back_reviews_nothing(exported, command):
    kim, lee = enroll("kim"), enroll("lee")
    accept_a_change(kim)
    does("export cap")
    approve("cap@2", lee)
    does(f"{command} cap@2", home=lee)
    release(0.601, apply=False)
    assert failure("approve cap@3", why="looks fine", home=kim) == "ApproverIsAuthor"
    assert "1 NEW ESCAPE" in says("show cap@3")


def test_a_change_that_was_accepted_back_makes_nobody_an_author(running):
    kim = enroll("kim")
    accept_a_change(kim)
    does("threshold set cap reject=0.52")
    says("gate cap", code=1)
    does("golden accept cap d140.png")
    does("export cap")
    assert "kim signed cap@2" in approve("cap@2", kim)


def test_what_a_thief_has_signed_neither_blocks_nor_hides_an_author(running):
    kim, thief = enroll("kim"), enroll("eve")
    since = ask("audit")["entries"] + 1
    does("decline cap@1", home=thief)
    set_a_threshold(thief)
    does(f"people retire eve --compromised-since {since}")
    set_a_threshold(kim)
    does("export cap")
    assert not is_declined("cap@1")
    assert failure("approve cap@2", why="looks fine", home=kim) == "ApproverIsAuthor"


def test_a_value_that_is_not_in_the_package_makes_nobody_its_author(running):
    kim = enroll("kim")
    does("threshold set cap reject=0.53", home=kim)
    release(0.52, apply=False)
    assert "kim signed cap@2" in approve("cap@2", kim)


def test_an_audit_finds_what_a_changed_program_has_signed(quality, monkeypatch):
    kim = enroll("kim")
    set_a_threshold(kim)
    does("export cap")
    does("decline cap@2", home=quality)
    with monkeypatch.context() as patch:
        patch.setattr(ApprovalRules, "check_independent", lambda *_: None)
        patch.setattr(Packages, "check_not_declined", lambda *_: None)
        approve("cap@2", kim)
        does(f"apply cap@2 --site {SITE}")
    approval, order = ask("audit", code=1)["problems"]
    assert "kim set the threshold reject" in approval
    assert "although it was declined" in order
