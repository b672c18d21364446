"""Apply and rollback at a site whose folder the registry can reach."""

import os
from pathlib import Path

import pytest

from inspkg_gates.engine.pipeline import Pipeline
from inspkg_packager.package.evidence import Score
from plant import (
    SITE,
    active,
    ask,
    does,
    edit,
    enroll,
    failure,
    process,
    release,
    release_folder,
    save_gray,
    says,
)

pytestmark = pytest.mark.backends()


def versions(options=""):
    return [(row["inspection"], row["version"]) for row in ask(f"status {options}")]


@pytest.mark.backends("default", only=True)
def test_rollback_needs_only_the_station_and_the_registry_catches_up(updated):
    borderline = save_gray("new.png", 130)
    assert ask(f"run --station station {borderline}")[0]["decision"] == "OK"
    Path(".inspkg").rename("../away")
    block = (
        "import sys\nfor m in ('numpy', 'onnxruntime', 'PIL', 'sqlalchemy'): sys.modules[m] = None"
    )
    done = process(
        *("rollback", "--station", "station", "--by", "night shift", "--reason", "escapes"),
        before=block,
        env={**os.environ, "INSPKG_HOME": "nowhere"},
    )
    assert done.returncode == 0, done.stderr
    assert active() == {"cap": 1}
    assert ask(f"run --station station {borderline}")[0]["decision"] == "NG"
    assert versions("--station station") == [("cap", 1)]
    Path("../away").rename(".inspkg")
    assert versions() == [("cap", 1)]
    (last,) = ask("history --by", "night shift")
    assert (last["kind"], last["reason"]) == ("rollback", "escapes")
    assert last["who"].startswith("night shift (name not verified, at ")
    says("audit")


def test_a_key_proves_who_rolled_back(updated):
    does(f"rollback --site {SITE}", home=enroll("operator", "operator"))
    assert ask("history")[-1]["who"] == "operator"


def test_what_was_rolled_back_returns_only_with_again(updated):
    does("rollback --station station --by kim", why="too many escapes")
    refusal = ask(f"apply cap@2 --site {SITE}", why="for a test", code=1)
    assert refusal["type"] == "RolledBackBefore"
    assert all(word in refusal["error"] for word in ("kim", "too many escapes"))
    assert "--again" in refusal["next_step"]
    does("export cap")
    refusal = ask(f"apply cap@3 --site {SITE}", why="for a test", code=1)
    assert refusal["type"] == "RolledBackBefore"
    assert "same model and thresholds as cap@2" in refusal["error"]
    assert active() == {"cap": 1}
    does(f"apply cap@3 --site {SITE} --again")
    does(f"apply cap@2 --site {SITE}")
    assert active() == {"cap": 2}


def test_a_second_rollback_goes_further_back_and_never_to_what_was_rolled_back(updated):
    release(0.53)
    does("rollback --station station")
    release(0.54)
    for expected in (2, 1):
        does("rollback --station station")
        assert active() == {"cap": expected}
    refusal = ask("rollback --station station", why="for a test", code=1)
    assert refusal["type"] == "NothingToRollBackTo"
    assert "cap@1" in refusal["error"]
    assert active() == {"cap": 1}


def test_rollback_to_a_version(updated):
    release(0.53)
    refusal = ask("rollback --station station --to 7", why="for a test", code=1)
    assert refusal["type"] == "CannotRollBackToVersion"
    assert "cap@2, cap@1" in refusal["next_step"]
    does("rollback --station station --to 1")
    assert active() == {"cap": 1}
    assert failure(f"apply cap@2 --site {SITE}", why="for a test") == "RolledBackBefore"


def test_rollback_verifies_the_earlier_release(updated):
    second = release_folder()
    release(0.53)
    edit(second / "thresholds.json", "0.52", "0.99")
    assert "thresholds.json was changed" in says("audit", code=1)
    refusal = ask("rollback --station station", why="for a test", code=1)
    assert refusal["type"] == "TargetDamaged"
    assert "thresholds.json was changed" in refusal["error"]
    assert active() == {"cap": 3}
    does("rollback --station station --to 1")
    assert active() == {"cap": 1}


def test_a_failed_self_test_changes_nothing_and_is_recorded(running, monkeypatch):
    release(0.52, apply=False)
    monkeypatch.setattr(Pipeline, "score", lambda *_: Score(0.0))  # a processor that miscomputes
    assert failure(f"apply cap@2 --site {SITE}", why="for a test") == "SelfTestFailed"
    assert active() == {"cap": 1}
    assert len(list(Path("station/releases").iterdir())) == 1
    assert ask("history")[-1]["kind"] == "apply-refused"
    assert "refused cap@2" in says("status")


def test_a_rollback_to_the_same_behavior_gives_a_warning(running, caplog):
    does("export cap")
    does(f"apply cap@2 --site {SITE}")
    does("rollback --station station")
    assert "cap@1 has the same model and thresholds as cap@2" in caplog.text


def test_a_thumbnail_file_of_windows_does_not_block_a_rollback(running):
    (release_folder() / "self-test/Thumbs.db").write_text("x")
    release(0.52)
    assert "would go back to cap@1" in says("status --station station")
    does("rollback --station station")
    assert "cap@1 has reject=0.5" in says("status --station station")


def test_a_pointer_that_cannot_be_replaced_is_reported_as_not_switched(updated, monkeypatch):
    release(0.53)
    replace = Path.replace

    def access_denied(source, target):
        if target.name == "active.json":
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    with monkeypatch.context() as windows:
        windows.setattr(Path, "replace", access_denied)
        windows.setattr("time.sleep", lambda _: None)
        refusal = ask("rollback --station station", why="for a test", code=3)
        assert refusal["type"] == "ActiveFileNotWritten"
        assert "NOT switched" in refusal["error"]
        assert versions() == [("cap", 3)]
    does("rollback --station station")  # finishes that rollback; it is not a second one
    assert active() == {"cap": 2}
