"""What a site rolled back, or what was revoked, does not return inside another package."""

from pathlib import Path

import pytest

from agents import add_agent, agent
from plant import SITE, active, ask, does, edit, failure, release, save_brightness_model, says

pytestmark = pytest.mark.backends()


def export(options=""):
    return ask(f"export cap {options}", why="for a test")


def new_model():
    save_brightness_model(Path("model.onnx"), gain=1.001)
    return export("--new-model")


def change_review():
    does("threshold set cap review=0.48")
    return export()


@pytest.mark.parametrize("next_export", [change_review, new_model])
def test_a_value_that_was_rolled_back_needs_again_and_export_says_so(updated, next_export):
    does("rollback --station station --by kim", why="escapes")
    (why,) = next_export()["needs_again"].values()
    assert all(word in why for word in ("reject=0.52", "cap@2", "kim", "escapes"))
    refusal = ask(f"apply cap@3 --site {SITE}", why="for a test", code=1)
    assert refusal["type"] == "SettingsRolledBack"
    assert "--again" in refusal["next_step"]
    assert "inspkg threshold set cap --from cap@1" in refusal["next_step"]
    assert "--again" in does(f"apply cap@3 --site {SITE} --standby", code=1)
    assert "--again" in does("rollout cap@3 --site *", code=1)
    assert active() == {"cap": 1}
    does("site add other --dir other")
    does("apply cap@3 --site other")
    does(f"apply cap@3 --site {SITE} --again")
    does("threshold set cap review=0.47")
    assert export()["needs_again"] == {}
    does(f"apply cap@4 --site {SITE}")


def test_a_model_that_was_rolled_back_needs_again_with_any_threshold(running):
    new_model()
    does(f"apply cap@2 --site {SITE}")
    does("rollback --station station")
    release(0.53, apply=False)
    refusal = ask(f"apply cap@3 --site {SITE}", why="for a test", code=1)
    assert refusal["type"] == "SettingsRolledBack"
    assert "cap@2" in refusal["error"]
    assert "this model" in refusal["error"]


def test_a_threshold_whose_removal_was_rolled_back_counts_too(running):
    change_review()
    does(f"apply cap@2 --site {SITE}")
    does("threshold set cap review=none")
    release(0.52)
    does("rollback --station station")
    does("threshold set cap reject=0.53")
    assert "no value for review" in export()["needs_again"][SITE]


def test_from_goes_back_to_a_releases_values(updated):
    does("rollback --station station")
    does("threshold set cap review=0.48")
    assert ask("threshold set cap --from cap@1", why="back")["new"] == {"reject": 0.5}
    changed = ask("threshold set cap review=0.47 --from cap-1.inspkg", why="back")
    assert changed["new"] == {"reject": 0.5, "review": 0.47}
    assert export()["needs_again"] == {}
    does(f"apply cap@3 --site {SITE}")
    says("threshold set cap", why="nothing", code=2)
    edit("cap.toml", "bilinear", "bicubic")
    assert "--extract" in ask("threshold set cap --from cap@1", why="back")["notes"][0]


def test_a_withdrawal_that_has_no_answer_yet_counts(server):
    add_agent(server, SITE)
    release(0.52, apply=False)
    for version in (1, 2):
        does(f"apply cap@{version} --site {SITE} --wait 0")
        agent(server, SITE)
    does("rollback --package cap@2 --wait 0")
    assert list(change_review()["needs_again"]) == [SITE]
    assert failure(f"apply cap@3 --site {SITE} --wait 0", why="for a test") == "SettingsRolledBack"


def test_a_package_that_decides_as_a_revoked_one_is_refused_and_flagged(updated):
    export()
    does("revoke cap@3", why="passes cracks")
    (row,) = ask("status")
    assert (row["version"], row["revoked"], row["state"]) == (2, True, "revoked")
    assert ask("status --station station")[0]["revoked"]
    assert "passes cracks" in ask("station check --station station", code=1)["problems"][0]
    assert "passes cracks" in export()["revoked"]
    does("site add other --dir other")
    for line in ("apply cap@4 --site other --again", "rollout cap@4 --site other", "approve cap@4"):
        refusal = ask(line, why="for a test", code=1)
        assert refusal["type"] == "PackageRevoked"
        assert "cap@3" in refusal["error"]
    says("verify cap-4.inspkg", code=1)
    release(0.53)
    does("rollback --station station")
    assert active() == {"cap": 1}
    assert ask("audit")["passed"]


def test_where_and_a_withdrawal_include_packages_that_decide_as_a_revoked_one(updated):
    export()
    (window,) = ask("revoke cap@3", why="passes cracks")["windows"]
    assert (window["package"], window["end"]) == ("cap@2", None)
    assert ask("rollback --package cap@3", why="passes cracks")["sites"][0]["outcome"] == "done"
    assert active() == {"cap": 1}
