"""evaluate and tune on a table of results, with no registry."""

from pathlib import Path

import pytest

from plant import ask, failure, says


def test_tuning_refuses_reversed_scores():
    Path("t.csv").write_text("label,score\ngood,0.9\ngood,0.8\nbad,0.1")
    assert failure("tune --results t.csv") == "ScoresReversed"


def test_angle_errors_go_the_short_way_round():
    Path("t.csv").write_text("label,decision,True Angle,angle\nOK,OK,359,1\nOK,OK,10,185\nNG,NG,,")
    assert ask("evaluate --results t.csv")["angle_error"]["worst"] == 175
    assert ask("evaluate --results t.csv --angle-period 180")["angle_error"] == {
        "count": 2,
        "median": 3.5,
        "p95": 5,
        "worst": 5,
    }


def test_an_error_is_never_a_pass_in_a_results_table():
    Path("t.csv").write_text("label,decision,score\nNG,ERROR,\nNG,NG,0.9\nOK,OK,0.1")
    for options in ("", "--reject 0.5"):
        found = ask(f"evaluate --results t.csv {options}")
        assert found["confusion"]["defective"] == {"OK": 0, "REVIEW": 0, "NG": 1, "ERROR": 1}


def test_errors_and_views_of_one_part_show_no_escape_rate():
    Path("errors.csv").write_text("label,decision\n" + "NG,ERROR\n" * 300 + "NG,NG")
    views = (f"NG,NG,p{n % 10},v{n}" for n in range(300))
    Path("views.csv").write_text("\n".join(["label,decision,part,view", *views]))
    for options, decided in (("errors.csv", 1), ("views.csv --unit image", 10)):
        found = ask(f"evaluate --results {options}")
        assert (found["defects_needed"]["shown"], found["defects_needed"]["decided"]) == (
            False,
            decided,
        )
        assert found["caveats"]


def test_a_part_is_grouped_only_by_what_its_views_share():
    Path("t.csv").write_text("label,decision,part,light,lot\nOK,NG,1,dim,A\nOK,OK,1,bright,A")
    assert [group["value"] for group in ask("evaluate --results t.csv")["groups"]] == ["A"]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("label,score\nOK,0.1", "", "--reject VALUE"),
        ("label,decision\nOK,OK", "--reject 1", "no score column"),
        ("label,score\nOK,\nNG,1", "--reject 1", "score is blank"),
        ("image,label,decision\na,OK,OK\na,OK,OK", "", "more than once: a"),
        ("label,decision,part\nOK,OK,1\nOK,OK,", "", "row 3 has no part"),
        ("label,decision,part,view\nOK,OK,1,a\nOK,OK,1,a", "", "more than once: 1 a"),
        ("label,decision,score\nOK,OK,\nNG,NG,1", "", "score is blank"),
        ("label,decision\n1,1", "", "ambiguous"),
        ("label,decision\nOK,OK", "--unit part", "No parts"),
        ("label,decision\nOK,OK", "--target 5", "such as 0.05 or 5%"),
        ("label,score\nOK,1", "--reject nan", "not a number"),
    ],
)
def test_an_unclear_results_table_names_the_cause(table, options, message):
    Path("t.csv").write_text(table)
    assert message in says(f"evaluate --results t.csv {options}", code=2)
