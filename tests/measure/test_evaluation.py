"""evaluate, tune, compare and named sets, on a registry."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pytest import approx

from inspkg.demo.caps import draw_cap
from plant import SITE, append, ask, does, edit, failure, save_gray, says


@pytest.fixture
def trial(prepared):
    """Two lots. The dark defects of lot B escape."""
    rows = ["image,label,lot,time"]
    for lot, label, levels in (
        ("A", "good", range(20, 30)),
        ("A", "defective", range(200, 205)),
        ("B", "good", (30, 31, 135)),
        ("B", "defective", range(117, 125)),
    ):
        rows += [f"{save_gray(f'trial/{n}.png', n).as_posix()},{label},{lot},t{n}" for n in levels]
    Path("trial.csv").write_text("\n".join(rows))


def counts(rate):
    return rate["count"], rate["of"]


def test_groups_come_worst_first_and_a_time_is_no_group(trial):
    found = ask("evaluate cap --set trial.csv")
    assert (counts(found["escapes"]), counts(found["false_rejects"])) == ((8, 13), (1, 13))
    assert [(g["value"], counts(g["escapes"])) for g in found["groups"]] == [
        ("B", (8, 8)),
        ("A", (0, 5)),
    ]
    assert ask("evaluate cap --set trial.csv --reject 0.4")["escapes"]["count"] == 0
    assert len(ask("threshold history")) == 1


def test_speed_is_split_and_compared_with_the_takt(prepared):
    append("cap.toml", "[gate]\ntakt_ms = 100_000\n")
    speed = ask("evaluate cap --allowance-ms 200000")["speed"]
    assert list(speed["stages"]) == ["decode", "preprocess", "inference", "decision"]
    assert (speed["images"], speed["largest"], speed["within_takt"]) == (6, [16, 12], False)
    assert speed["cycle_ms"] == approx(speed["per_image"]["slowest"] + 200_000)
    assert speed["per_minute"] == approx(60_000 / speed["cycle_ms"])
    append("cap.toml", "allowance_ms = 200_000\n")
    refusal = ask("export cap", why="too slow", code=1)
    assert refusal["speed"]["images"] == 5
    assert "takt_ms" in refusal["refusals"][0]


def test_the_evidence_carries_the_figures(exported):
    gate = ask(f"show {exported} --key key.pem")["gate"]
    evaluated = ask("evaluate cap@1")
    assert gate["figures"][0].items() <= evaluated.items()
    assert gate["speed"] is None


def test_a_tuned_threshold_is_recorded_with_its_policy_and_set(trial):
    does("dataset add cap march trial.csv --role tuning")
    chosen = ask("tune cap --set march --policy no-escapes --record", why="new lot")
    change = ask("threshold history")[-1]
    assert change["new"] == chosen["recorded"] == {"reject": approx(74 / 255, abs=1e-5)}
    assert (change["tuning"]["policy"], change["tuning"]["dataset"]) == ("no-escapes", "march")
    assert "tuned on march for no escapes" in says("threshold history")
    assert "used to search for a threshold" in ask("evaluate cap --set march")["caveats"][0]
    says("audit")


def test_figures_from_data_that_was_tuned_on_say_so_everywhere(exported):
    assert "on the line may be worse" in says("tune cap")
    for line in (
        "evaluate cap",
        "gate cap",
        "compare cap@1 cap",
        "export cap --reason x1",
        "show cap@2",
    ):
        assert "used to search for a threshold" in says(line), line
    assert "used to search for a threshold" in says("evaluate cap --set golden.csv --report r.html")
    says("show cap@1 --report earlier.html")
    assert all(
        "used to search for a threshold" in Path(f).read_text() for f in ("r.html", "earlier.html")
    )
    assert "at the time of tuning" in says("dataset check cap", code=1)


def test_each_use_of_a_set_is_counted_under_any_name(trial):
    does("dataset add cap march trial.csv --role evaluation")
    assert [ask(f"evaluate cap --set {s}")["earlier_uses"] for s in ("march", "trial.csv")] == [
        0,
        1,
    ]
    assert "used 2 times" in says("evaluate cap --set march")
    assert {row["set"]: row["uses"] for row in ask("dataset list cap")} == {"golden": 0, "march": 3}
    again = "dataset add cap march trial.csv --role training"
    assert failure(again, why="for a test") == "DatasetNameTaken"
    edit("trial.csv", "trial/20.png,good,A,t20\n", "")
    assert ask("evaluate cap --set trial.csv")["earlier_uses"] == 3
    shutil.rmtree("trial")
    assert ask("evaluate cap --set march")["escapes"]["of"] == 13


def test_sets_that_share_images_parts_or_lots_are_found(prepared):
    save_gray("other.png", 85)
    Path("a.csv").write_text(
        "image,label,part,lot\nimages/g10.png,good,p1,L7\nother.png,good,p2,L8"
    )
    Path("b.csv").write_text(f"image,label,part,lot\n{save_gray('b.png', 200)},NG,p2,L7")
    assert ask("dataset check cap") == []
    does("dataset add cap learn a.csv --role training")
    does("dataset add cap test b.csv --role evaluation")
    shared = {s["a"]: s["overlap"] for s in ask("dataset check cap", code=1)}
    assert shared["golden"]["images"] == [["images/g10.png", "images/g10.png"]]
    assert (shared["test"]["parts"], shared["test"]["lots"]) == (["p2"], ["L7"])
    assert "used to train the model: 1 image, in the set learn" in says("gate cap")


def test_a_kept_overlap_is_not_used_for_other_sets(prepared, monkeypatch):
    for name in ("g10", "g60"):
        Path("a.csv").write_text(f"image,label\nimages/{name}.png,good")
        does(f"dataset add cap {name} a.csv --role training")
        assert f"1 image, in the set {name}" in says("gate cap")
    monkeypatch.delattr("inspkg.measure.datasets.overlap_of")
    assert "1 image, in the set g60" in says("gate cap")


def test_a_copy_is_told_from_parts_that_merely_look_alike(prepared):
    random = np.random.default_rng(3)
    for folder in ("test", "train"):
        Path(f"caps/{folder}/good").mkdir(parents=True)
        for n in range(30):
            draw_cap(random).save(f"caps/{folder}/good/{n}.png")
    Image.open("caps/test/good/7.png").save("caps/train/good/copy.jpg", quality=95)
    does("dataset add cap learn caps --role training")
    (shared,) = ask("dataset add cap test caps --role evaluation", why="held out")["shared"]
    assert shared["overlap"]["near_duplicates"] == [["test/good/7.png", "train/good/copy.jpg"]]


def test_compare_a_candidate_with_what_a_site_runs(trial, running):
    does("threshold set cap reject=0.45")
    found = ask(f"compare cap --site {SITE} --set trial.csv")
    assert (found["a"], found["b"], len(found["changed"])) == ("cap@1", "cap (candidate)", 8)
    assert found["tests"]["escapes"] == {
        "only_a": 8,
        "only_b": 0,
        "p_value": approx(2 / 2**8),
        "significant": True,
    }
    text = says("compare cap cap@1 --set trial.csv")
    assert text.count("NEW ESCAPE") == 8
    assert "cap@1 has more escapes. The difference is statistically significant" in text


def test_a_trial_threshold_is_called_one(exported):
    assert "a trial. cap@1 has reject=0.5" in says("evaluate cap@1 --reject 0.4")


def test_parts_are_timed_by_todays_pattern(prepared):
    append(
        "cap.toml", "[gate]\ntakt_ms = 1e6\n[part]\npattern = '(?P<part>[gd])(?P<view>[0-9]+)'\n"
    )
    assert ask("gate cap")["speed"]["per_part"]
    assert ask("evaluate cap")["speed"]["per_part"]


@pytest.mark.parametrize(
    ("line", "message"),
    [("0 8 6 4 4", "not pixels"), ("3 0.5 0.5 0.1 0.1", "class 3"), ("0 0.5", "line 1")],
)
def test_a_bad_file_of_true_boxes_is_named(prepared, line, message):
    edit("cap.toml", 'task = "anomaly"', 'task = "detection"\nformat = "boxes"\nclasses = ["a"]')
    Path("labels").mkdir()
    Path("labels/d140.txt").write_text(line)
    assert message in does("golden set cap golden.csv", code=2)
