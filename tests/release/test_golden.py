"""Replacing a golden set, and accepting changed decisions."""

from pathlib import Path

import pytest

from plant import (
    ask,
    does,
    edit,
    enroll,
    fails_with,
    failure,
    says,
)


def why_not_accepted(**options):
    return failure("golden accept cap --all", why="for a test", **options)


def test_new_escapes_take_their_names_or_exact_number(prepared):
    does("threshold set cap reject=0.7")
    assert says("gate cap", code=1).count("NEW ESCAPE") == 2
    for consent in ("--all", "--all --escapes 1", "--all --escapes 3", "--all d140.png"):
        assert "--escapes 2" in fails_with(
            "EscapesNotAccepted", f"golden accept cap {consent}", why="for a test"
        )
    assert "d160.png" in does("golden accept cap", "images\\d140.png")
    does("export cap", code=1)
    does("golden accept cap --all --escapes 1")
    assert "escapes 2 of 3 defective" in does("export cap")


def test_only_a_current_run_of_your_own_can_be_accepted(prepared):
    colleague = enroll("colleague")
    does("threshold set cap reject=0.4")
    assert why_not_accepted() == "GateNotRun"
    says("gate cap", code=1, home=colleague)
    assert why_not_accepted() == "GateNotRun"
    does("threshold set cap reject=0.2")
    assert why_not_accepted(home=colleague) == "ThresholdsChangedAfterGate"
    says("gate cap", code=1)
    edit("golden.csv", "images/g10.png,good,OK,0.0392156862745098\n", "")
    does("golden set cap golden.csv --drop 1")
    assert why_not_accepted() == "GoldenSetReplacedAfterGate"
    assert "Run: inspkg gate cap" in fails_with(
        "GoldenSetReplacedAfterGate", "golden accept cap --all", why="for a test"
    )


def test_a_score_mismatch_is_never_accepted_and_gets_a_remedy(prepared):
    edit("cap.toml", "divide = 255", "divide = 245")
    refusal = does("export cap", code=1)
    assert "differed from the training tool's" in refusal
    assert "set divide = 255" in refusal
    assert why_not_accepted() == "GateRunHasScoreMismatches"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("images/d140.png,defective,NG,0.5490196078431373\n", ""),
        ("d140.png,defective", "d140.png,good"),
        ("d140.png,defective,NG", "d140.png,defective,OK"),
    ],
    ids=["dropped", "relabeled", "passed"],
)
def test_a_new_golden_set_cannot_quietly_give_up_a_caught_defect(prepared, old, new):
    edit("golden.csv", old, new)
    assert "d140.png" in fails_with(
        "EscapesNotAccepted", "golden set cap golden.csv", why="for a test"
    )
    does("golden set cap golden.csv --escapes 2", code=1)
    does("golden set cap golden.csv d140.png")
    assert "may now pass: images/d140.png" in says("history")


def test_losing_the_scores_or_accepted_changes_is_said(prepared):
    does("threshold set cap reject=0.4")
    says("gate cap", code=1)
    does("golden accept cap --all")
    edit("golden.csv", ",score", ",reading")
    notes = does("golden set cap golden.csv")
    assert "the gate checks no score" in notes
    assert "are not kept: images/g110.png" in notes


def test_good_images_leave_the_set_only_by_their_number_and_the_approver_sees_it(running):
    lines = Path("golden.csv").read_text().splitlines()
    Path("fewer.csv").write_text("\n".join(n for n in lines if "g60" not in n and "g110" not in n))
    for options in ("", "--drop 1", "--drop 3"):
        assert "--drop 2" in fails_with(
            "DropNotAccepted", f"golden set cap fewer.csv {options}", why="for a test"
        )
    assert ask("golden set cap fewer.csv --drop 2", why="old lighting")["dropped"] == 2
    assert "dropping 2 good images" in ask("history")[-1]["what"]
    does("threshold set cap reject=0.2")
    for _ in range(2):
        does("export cap")
    (caveat,) = ask("show cap@3 --report report.html")["gate"]["caveats"]
    assert "took 2 good images out" in caveat and "old lighting" in caveat
    assert "took 2 good images out" in Path("report.html").read_text(encoding="utf-8")
    assert caveat in says("approve cap@3 --meaning seen", home=enroll("quality"))
    assert ask("gate cap")["caveats"] == []


def test_the_report_says_when_a_new_table_stops_passing_good_images(exported):
    edit("golden.csv", "g110.png,good,OK", "g110.png,good,NG")
    does("golden set cap golden.csv")
    does("threshold set cap reject=0.4")
    assert "reference of 1 good image from OK" in ask("gate cap")["caveats"][0]
