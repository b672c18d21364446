"""What an operator sees at the line PC."""

from inspkg_packager.base import disk
from plant import SITE, active, ask, does, says


def test_the_rollback_dialog_shows_the_change_before_it_asks(updated, monkeypatch):
    monkeypatch.setattr("inspkg.cli.prompts.can_ask", lambda: True)
    text = says("rollback --station station", typed="Night shift\nToo many rejects\n")
    steps = [
        f"{SITE} runs cap@2 (reject=0.52) now.",
        "After the rollback, it will run cap@1 (reject=0.5).",
        "To cancel, press Ctrl+C.",
        "Your name:",
        "Reason:",
        f"Rolled back from cap@2. {SITE} now runs cap@1.",
    ]
    assert sorted(steps, key=text.index) == steps
    assert active() == {"cap": 1}


def test_a_canceled_dialog_says_that_nothing_has_changed(updated, monkeypatch):
    monkeypatch.setattr("inspkg.cli.prompts.can_ask", lambda: True)
    assert "Canceled" in says("rollback --station station", typed="", code=1)
    assert active() == {"cap": 2}


def test_a_changeover_to_the_running_inspection_is_not_called_done(running):
    assert does("changeover cap --station station").startswith("Nothing was switched")


def test_people_see_rolled_back_and_json_keeps_held(updated):
    does("site add other --dir other")
    does("rollback --station station")
    assert "1 rolled back" in says("status")
    assert "rolled back" in says("site list")
    assert ask("status")[0]["state"] == "held"


def test_an_upgrade_over_a_share_needs_confirmation(running, monkeypatch):
    monkeypatch.setattr(disk, "is_on_a_share", lambda folder: True)
    refusal = ask("station upgrade --station station", code=1)
    assert refusal["type"] == "StationOnShare"
    assert "--this-is-the-line-pc" in refusal["next_step"]
    assert ask("station upgrade --station station --this-is-the-line-pc")["upgraded"] is False
