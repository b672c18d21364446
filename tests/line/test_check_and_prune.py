"""A station checks its own files, and deletes packages that it no longer needs."""

from pathlib import Path

import pytest

from inspkg_packager.base import disk
from inspkg_packager.station.folder import Station
from inspkg_packager.station.maintenance import prune
from inspkg_packager.station.switching import rollback_station
from plant import SITE, active, ask, does, edit, failure, release, release_folder, says

NO_REGISTRY = "--station station --registry nowhere"

pytestmark = pytest.mark.backends()


def test_the_shift_check_finds_and_records_an_edited_threshold(running):
    assert ask(f"station check {NO_REGISTRY}")["passed"]
    edit(release_folder() / "thresholds.json", "0.5", "0.95")
    (problem,) = ask(f"station check {NO_REGISTRY}", code=1)["problems"]
    assert (
        'thresholds.json was changed or damaged. The file now contains: { "reject": 0.95 }'
        in problem
    )
    assert "FAILED" in ask("status")[0]["notes"][0]
    assert [each["kind"] for each in ask("history")[-2:]] == ["check", "check-failed"]


def test_pruning_keeps_what_runs_and_what_a_rollback_needs(updated):
    for reject in (0.53, 0.54):
        release(reject)
    does("revoke cap@3")
    says("station prune --station station --keep 0", code=2)
    assert ask("station prune --station station --keep 1")["pruned"] == ["cap@1", "cap@3"]
    assert len(list(Path("station/releases").iterdir())) == 2
    does("rollback --station station")
    assert active() == {"cap": 2}
    assert failure("rollback --station station", why="for a test") == "NothingToRollBackTo"
    does(f"apply cap@1 --site {SITE}")
    says("audit")


def test_pruning_keeps_the_target_behind_a_release_that_ran_twice(updated):
    release(0.53)
    does(f"apply cap@2 --site {SITE}")
    does("revoke cap@3")
    assert ask("station prune --station station --keep 1")["pruned"] == ["cap@3"]
    does("rollback --station station")


def test_a_rollback_during_pruning_keeps_its_package(updated, monkeypatch):
    def rollback_comes_first(folder):
        monkeypatch.setattr(disk, "protected_folder", lambda _: None)
        rollback_station("station", to=1, reason="for a test")

    release(0.53)
    monkeypatch.setattr("inspkg_packager.station.folder._URGENT_SECONDS", 0)
    monkeypatch.setattr(disk, "protected_folder", rollback_comes_first)
    assert [str(each) for each in prune(Path("station"), 1)] == ["cap@2", "cap@3"]
    assert list(Path("station/releases").iterdir()) == [release_folder()]
    station = Station(Path("station"))
    assert (active(), station.damage(*station.state.releases)) == ({"cap": 1}, None)


def test_an_edit_is_recorded_even_if_it_is_only_repaired(running):
    edit(release_folder() / "thresholds.json", "0.5", "0.95")
    does(f"apply cap@1 --site {SITE}")
    assert '"reject": 0.95' in ask("history")[-2]["what"]
    Path("station/active.json").write_text("{}")
    says("where cap@1")
    assert "did not match" in ask("audit")["findings"][0]
    assert "had been edited" in says("station check --station station", code=1)
    says("station check --station station")


def test_a_repair_replaces_only_what_is_wrong(running):
    folder = release_folder()
    model = (folder / "model/model.onnx").stat().st_ino
    disk.remove_folder(folder / "self-test")
    (folder / "self-test").write_text("a file in place of a folder")
    (folder / "added").mkdir()
    (folder / "added/notes.txt").write_text("not signed")
    does(f"apply cap@1 --site {SITE}")
    assert ask(f"station check {NO_REGISTRY}")["passed"]
    assert (folder / "model/model.onnx").stat().st_ino == model
    assert {path.name for path in Path("station/releases/.damaged").iterdir()} == {
        "added",
        "self-test",
    }
