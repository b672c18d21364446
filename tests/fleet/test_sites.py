import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from inspkg_gates.engine.pipeline import Pipeline
from inspkg_packager.package.evidence import Score
from plant import (
    SITE,
    active,
    append,
    ask,
    does,
    edit,
    enroll,
    process,
    release,
    release_folder,
    save_gray,
    says,
)

pytestmark = pytest.mark.backends()


def versions(options=""):
    return [(row["inspection"], row["version"]) for row in ask(f"status {options}")]


def now():
    return datetime.now(UTC).isoformat()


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
    assert last["who"].startswith("night shift (as claimed, at ")
    says("audit")


def test_a_key_proves_who_rolled_back(updated):
    does(f"rollback --site {SITE}", home=enroll("operator", "operator"))
    assert ask("history")[-1]["who"] == "operator"


def test_what_was_backed_out_returns_only_with_again(updated):
    does("rollback --station station --by kim", why="too many escapes")
    refusal = does(f"apply cap@2 --site {SITE}", code=1)
    assert all(word in refusal for word in ("kim", "too many escapes", "--again"))
    does("export cap")
    assert "same model and thresholds as cap@2" in does(f"apply cap@3 --site {SITE}", code=1)
    assert active() == {"cap": 1}
    does(f"apply cap@3 --site {SITE} --again")
    does(f"apply cap@2 --site {SITE}")
    assert active() == {"cap": 2}


def test_a_second_rollback_goes_further_back_and_never_to_what_was_backed_out(updated):
    release(0.53)
    does("rollback --station station")
    release(0.54)
    for expected in (2, 1):
        does("rollback --station station")
        assert active() == {"cap": expected}
    assert "nothing before cap@1" in does("rollback --station station", code=1)
    assert active() == {"cap": 1}


def test_rollback_to_a_version(updated):
    release(0.53)
    assert "cap@2, cap@1" in does("rollback --station station --to 7", code=1)
    does("rollback --station station --to 1")
    assert active() == {"cap": 1}
    does(f"apply cap@2 --site {SITE}", code=1)


def test_rollback_verifies_the_earlier_release(updated):
    second = release_folder()
    release(0.53)
    edit(second / "thresholds.json", "0.52", "0.99")
    assert "thresholds.json was changed" in says("audit", code=1)
    assert "thresholds.json was changed" in does("rollback --station station", code=1)
    assert active() == {"cap": 3}
    does("rollback --station station --to 1")
    assert active() == {"cap": 1}


def test_status_at_a_time(exported):
    does(f"site add {SITE} --dir station")
    times = [now()]
    for act in (
        lambda: does(f"apply cap@1 --site {SITE}"),
        lambda: release(0.52),
        lambda: does("rollback --station station"),
        lambda: does(f"site remove {SITE}"),
    ):
        act()
        times.append(now())
    expected = [[], [("cap", 1)], [("cap", 2)], [("cap", 1)], []]
    assert [versions(f"--at {time}") for time in times] == expected
    assert ask(f"history --site {SITE}")[-1]["kind"] == "site-remove"


def test_status_says_what_has_yet_to_reach_a_site(running):
    assert ask("status")[0]["notes"] == []
    does("threshold set cap reject=0.52")
    assert "not yet exported: reject 0.5 -> 0.52" in says("status")
    does("export cap")
    assert ask("status")[0]["notes"] == ["cap@2 (reject 0.5 -> 0.52) is not applied."]


def test_an_unreachable_station_is_said_to_be_and_can_be_moved(running):
    shutil.move("station", "moved")
    assert "last that was heard" in ask("status")[0]["notes"][0]
    assert "cannot be reached" in does(f"apply cap@1 --site {SITE}", code=3)
    does(f"site add {SITE} --dir moved")
    release(0.52)
    assert active("moved") == {"cap": 2}
    says("audit")


def test_a_failed_self_test_changes_nothing_and_is_recorded(running, monkeypatch):
    release(0.52, apply=False)
    monkeypatch.setattr(Pipeline, "score", lambda *_: Score(0.0))  # a processor that miscomputes
    assert "failed its self-test" in does(f"apply cap@2 --site {SITE}", code=1)
    assert active() == {"cap": 1}
    assert len(list(Path("station/releases").iterdir())) == 1
    assert ask("history")[-1]["kind"] == "apply-refused"
    assert "refused cap@2" in says("status")


def test_an_edited_release_does_not_run_and_applying_it_again_repairs_it(updated):
    edit(release_folder() / "thresholds.json", "0.52", "0.99")
    assert "thresholds.json was changed" in says("run --station station images", code=1)
    assert "thresholds.json was changed" in says("audit", code=1)
    does(f"apply cap@2 --site {SITE}")
    says("audit")
    does("rollback --station station")
    assert active() == {"cap": 1}


def test_an_edited_pointer_is_put_right_and_reported(updated):
    edit("station/active.json", '"version": 2', '"version": 1')
    assert "changed by hand" in says("audit", code=1)
    assert active() == {"cap": 2}


def test_every_repair_of_the_pointer_is_on_record(updated):
    Path("station/active.json").write_text("{}")
    says("run --station station images")
    assert "had been edited" in ask("history")[-1]["what"]
    assert ask("history --station station")[-1]["kind"] == "restored"


@pytest.mark.parametrize("command", ["status", "status --station station", "audit", "history"])
def test_a_journal_that_lost_its_tail_does_not_bring_back_what_was_backed_out(updated, command):
    does(f"rollback --site {SITE}")
    Path("station/journal/000004.json").unlink()
    says(command, code=int(command == "audit"))
    assert active() == {"cap": 1}


def test_the_mark_outlives_the_station(updated):
    does(f"rollback --site {SITE}")
    Path("station").rename("lost")
    assert "backed out here" in says("status")
    does(f"site remove {SITE}")
    assert "may be missing" in ask("history")[-1]["what"]
    does(f"site add {SITE} --dir fresh")
    assert "--again" in does(f"apply cap@2 --site {SITE}", code=1)


def test_rolling_back_to_the_same_behavior_is_said(running, caplog):
    does("export cap")
    does(f"apply cap@2 --site {SITE}")
    does("rollback --station station")
    assert "cap@1 decides exactly as cap@2" in caplog.text


def test_explorers_litter_does_not_block_a_rollback(running):
    (release_folder() / "self-test/Thumbs.db").write_text("x")
    release(0.52)
    assert "would bring back cap@1" in says("status --station station")
    does("rollback --station station")
    assert "cap@1 has reject=0.5" in says("status --station station")


@pytest.mark.backends("default", only=True)
def test_a_registry_restored_from_an_old_copy_is_noticed(running):
    shutil.copytree(".inspkg", "../backup")
    release(0.52)
    shutil.rmtree("../home/heads")
    assert "inspkg resume" in does(f"apply cap@1 --site {SITE} --registry ../backup", code=1)


def test_a_pointer_that_cannot_be_replaced_is_an_honest_not_switched(updated, monkeypatch):
    release(0.53)
    replace = Path.replace

    def held_open(source, target):
        if target.name == "active.json":
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    with monkeypatch.context() as windows:
        windows.setattr(Path, "replace", held_open)
        windows.setattr("time.sleep", lambda _: None)
        assert "NOT switched" in does("rollback --station station", code=3)
        assert versions() == [("cap", 3)]
    does("rollback --station station")  # finishes that rollback; it is not a second one
    assert active() == {"cap": 2}


def test_a_site_takes_a_folder_of_its_own(running):
    assert "not empty" in does("site add other --dir images", code=2)
    assert f"station of {SITE}" in does("site add other --dir station", code=1)
    assert "already exists" in does(f"site add {SITE.upper()} --dir fresh", code=1)
    assert "cannot be the name" in does("site add ../up --dir fresh", code=2)
    assert not Path("fresh").exists()


def test_a_package_from_another_registry_is_refused(running):
    says("init --name admin --registry ../trial")
    for line in (
        "golden set cap golden.csv",
        "threshold set cap reject=0.51",
        "export cap -o t.inspkg",
    ):
        does(f"{line} --registry ../trial")
    assert "another registry" in does(f"apply t.inspkg --site {SITE}", code=1)
    append("cap-1.inspkg", "x")
    does(f"apply cap-1.inspkg --site {SITE}", code=1)
    assert ask("history")[-1]["kind"] == "apply"
