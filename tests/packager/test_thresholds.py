"""How thresholds decide, which values are refused, and how their changes are recorded."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from inspkg_packager.package.evidence import Score
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.thresholds import decide
from plant import SITE, ask, does, enroll, failure, release, says

VECTORS = Path(__file__).parents[2] / "fixtures/decision-vectors.json"
ZONE = {"reject": 0.7, "review": 0.5}

pytestmark = pytest.mark.backends()


@pytest.mark.parametrize(
    ("score", "decision"),
    [
        (0.7, "NG"),
        (np.float32(0.7), "REVIEW"),  # 0.699999988 once widened
        (math.nextafter(0.7, 0), "REVIEW"),
        (0.5, "REVIEW"),
        (math.nextafter(0.5, 0), "OK"),
        (math.nan, "ERROR"),
        (-math.inf, "ERROR"),
        (None, "ERROR"),
    ],
)
def test_the_rule_at_its_boundaries(score, decision):
    assert decide(ZONE, score) == decision


@pytest.mark.parametrize("vector", json.loads(VECTORS.read_text()), ids=lambda v: v["why"])
def test_the_vectors_that_other_languages_are_given(vector):
    classes = vector.get("classes", {})
    rule = Rule(
        vector["thresholds"],
        tuple(classes),
        adds_up=vector.get("task") == "classification",
        package_format=vector.get("format", 2),
    )
    assert rule.decide(Score(vector["score"], classes)) == vector["decision"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("reject=0,5", "not a number"),
        ("reject=0_5", "not a number"),
        ("rejet=0.5", "Did you mean reject?"),
        ("review=none", "not set"),
        ("0.5", "KEY=VALUE"),
        ("reject=0.4 reject=0.6", "twice"),
    ],
)
def test_bad_thresholds_are_refused_and_not_recorded(prepared, settings, message):
    assert message in does(f"threshold set cap {settings}", code=2)
    assert len(ask("threshold history")) == 1


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ("review=0.6", "ReviewAboveReject"),
        ("reject=nan", "ThresholdOutOfRange"),
        ("reject=inf", "ThresholdOutOfRange"),
        ("reject.crack=0.5", "UnknownThreshold"),
        ("reject=none", "NoRejectThreshold"),
    ],
)
def test_thresholds_that_do_not_fit_the_recipe_are_not_recorded(prepared, settings, error):
    assert failure(f"threshold set cap {settings}", why="for a test", code=2) == error
    assert len(ask("threshold history")) == 1


@pytest.mark.parametrize("reason", ["", "  ", "...", "\u200b", None])
def test_a_blank_reason_is_refused(prepared, reason):
    assert "reason" in says("threshold set cap reject=0.51", why=reason, code=2)


def test_keys_left_out_are_kept_and_none_removes(prepared):
    assert ask("threshold set cap review=0.45", why="a")["new"] == {"reject": 0.5, "review": 0.45}
    assert ask("threshold set cap review=none", why="b")["new"] == {"reject": 0.5}
    assert "nothing was recorded" in does("threshold set cap reject=0.5")
    assert len(ask("threshold history")) == 3


def test_history_says_who_why_and_where_it_went(running):
    colleague = enroll("colleague")
    does("threshold set cap reject=0.51", why="overwritten before any export")
    does("threshold set cap reject=0.52", why="새 로트", home=colleague)
    does("threshold set cap review=0.48", why="gray zone")
    does("export cap")
    does(f"apply cap@2 --site {SITE}")
    release(0.53, apply=False)
    history = ask("threshold history cap")
    assert [(c["who"], c["versions"], c["sites"]) for c in history] == [
        ("admin", [1], [SITE]),
        ("admin", [], []),
        ("colleague", [2], [SITE]),
        ("admin", [2, 3], [SITE]),
        ("admin", [3], []),
    ]
    change = history[2]
    assert (change["old"], change["new"]) == ({"reject": 0.51}, {"reject": 0.52})
    assert change["reason"] == "새 로트"
    assert change["time"].endswith("+00:00")
    assert ask("threshold history --by Colleague") == [change]
    assert ask(f"threshold history --since {change['time']} --until {change['time']}") == [change]
    assert ask(f"threshold history --site {SITE}") == [history[0], *history[2:4]]
    does("rollback --station station")
    assert f"cap@2 rolled back at {SITE}" in says("threshold history --by colleague")


@pytest.mark.parametrize("typo", ["capp", "--site ulsan/line2/cam2", "--by admn", "--since 1/2/26"])
def test_a_mistyped_filter_is_not_an_empty_history(running, typo):
    says(f"threshold history {typo}", code=2)
    says(f"history {typo}", code=2)
