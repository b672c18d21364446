"""Parts with several views: in the gate, in a batch of files, and in the Inspector."""

from pathlib import Path

import pytest

from inspkg import Inspector
from plant import append, ask, does, edit, fails_with, save_gray, write_inspection

PART = """[part]
views = ["top", "side"]
pattern = '(?P<part>.+)_(?P<view>[^_.]+)'
"""


@pytest.fixture(autouse=True)
def two_parts(registry):
    """The crack in part b shows from the top only."""
    write_inspection()
    append("cap.toml", PART)
    levels = {"a_top": 10, "a_side": 20, "b_top": 200, "b_side": 30}
    rows = [
        f"{save_gray(f'views/{n}.png', v)},{'good' if n < 'b' else 'NG'},{'NG' if v > 99 else 'OK'}"
        for n, v in levels.items()
    ]
    Path("parts.csv").write_text("\n".join(["image,label,decision", *rows, ""]))
    does("golden set cap parts.csv")
    does("threshold set cap reject=0.5")


def test_the_gate_counts_and_limits_per_part():
    append("cap.toml", "[gate]\nmax_escape_rate = 0\n")
    counts = [
        (f["unit"], f["escapes"]["count"], f["escapes"]["of"]) for f in ask("gate cap")["figures"]
    ]
    assert counts == [("part", 0, 1), ("image", 1, 2)]


def test_a_golden_part_must_be_whole():
    edit("cap.toml", '"side"]', '"side", "bottom"]')
    assert "2 parts gave ERROR" in does("export cap", code=1)
    assert "a: The part has no image for the view bottom" in does(
        "golden set cap parts.csv", code=2
    )


def test_run_merges_views_and_a_missing_view_is_an_error():
    does("export cap")
    save_gray("views/c_top.png", 5)
    save_gray("views/nameless.png", 5)
    rows = ask("run --package cap@1 views", code=1)
    assert {r["part"]: r["part_decision"] for r in rows if "part" in r} == {
        "a": "OK",
        "b": "NG",
        "c": "ERROR",
    }
    errors = [row["error"] for row in rows if row["decision"] == "ERROR"]
    assert "does not match" in errors[0]
    assert errors[1:] == ["The part has no image for the view side."]


def test_views_of_different_lots_do_not_make_a_part():
    does("export cap")
    for name in ("lots/a/7_top", "lots/b/7_side", "cameras/top/7_top", "cameras/side/7_side"):
        save_gray(f"{name}.png", 5)
    assert {row["part_decision"] for row in ask("run --package cap@1 lots", code=1)} == {"ERROR"}
    assert {row["part_decision"] for row in ask("run --package cap@1 cameras")} == {"OK"}


def test_the_gate_tests_a_changed_pattern():
    edit("cap.toml", ".+)_(", ".+)-(")
    assert "does not match" in fails_with("NoResult", "export cap", why="for a test", code=2)


def test_the_inspector_takes_a_parts_views():
    does("export cap")
    with Inspector.from_package("cap-1.inspkg", "key.pem") as inspector:
        good = "views/a_top.png"
        cracked = "views/b_top.png"
        assert inspector.inspect_part({"top": good, "side": good}).decision == "OK"
        assert inspector.inspect_part({"top": good, "side": cracked}).decision == "NG"
        assert inspector.inspect_part({"top": cracked, "side": "gone.png"}).decision == "ERROR"
        assert (
            inspector.inspect_part({"top": good}).error
            == "The part has no image for the view side."
        )
