"""The Inspector in a line program, and how it follows its station."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import inspkg
from inspkg import Inspector
from inspkg_gates.engine.pipeline import Pipeline
from inspkg_gates.errors import SelfTestFailed
from inspkg_packager.package.errors import VerificationFailed
from inspkg_packager.package.evidence import Score
from plant import (
    SITE,
    append,
    ask,
    does,
    edit,
    failure,
    prepare,
    release,
    release_folder,
    says,
    write_inspection,
)

BORDERLINE = np.full((12, 16), 130, np.uint8)  # NG at 0.5, OK at 0.52


def test_the_whole_job_from_python():
    write_inspection()
    workspace = inspkg.Workspace.create(name="engineer")
    inspkg.set_golden(workspace, "cap", "golden.csv", reason="first")
    inspkg.set_thresholds(workspace, "cap", {"reject": 0.5}, reason="first")
    inspkg.add_site(workspace, SITE, "station", reason="first")
    inspkg.apply(workspace, inspkg.export(workspace, "cap", reason="first").path, SITE, reason="go")
    inspkg.set_thresholds(workspace, "cap", {"reject": 0.4}, reason="second")
    with pytest.raises(inspkg.GateRefused) as refusal:
        inspkg.export(workspace, "cap", reason="second")
    assert [o.image for o in refusal.value.result.evidence.changed] == ["images/g110.png"]
    inspkg.accept_golden(workspace, "cap", everything=True, reason="second")
    inspkg.apply(
        workspace, inspkg.export(workspace, "cap", reason="second").path, SITE, reason="go"
    )
    inspkg.rollback(workspace, SITE, reason="back")
    assert inspkg.status(workspace).rows[0].version == 1
    assert inspkg.history(workspace)[-1].kind == "rollback"
    assert [change.reason for change in inspkg.threshold_history(workspace)] == ["first", "second"]
    assert all(getattr(inspkg, name) for name in inspkg.__all__)


def test_a_path_bytes_and_an_array_give_the_same_result(exported):
    path = Path("images/d140.png")
    with Inspector.from_package(exported, "key.pem") as inspector:
        results = [inspector.inspect(i) for i in (path, path.read_bytes(), BORDERLINE + 10)]
        assert len({(result.decision, result.score) for result in results}) == 1
        assert (results[0].decision, results[0].sha256) == ("NG", inspector.release.sha256)
        for bad in ("gone.png", b"", BORDERLINE / 255, None, "nul\0.png"):
            assert inspector.inspect(bad).decision == "ERROR"
        assert inspector.inspect_part({}).decision == "ERROR"


def test_a_tampered_package_does_not_open(exported):
    append(exported, "x")
    with pytest.raises(VerificationFailed):
        Inspector.from_package(exported, "key.pem")


def test_it_follows_apply_and_rollback_and_status_shows_what_is_loaded(running):
    def seen():
        result = inspector.inspect(BORDERLINE)
        return result.version, result.decision

    with Inspector.from_station("station") as inspector:
        assert seen() == (1, "NG")
        release(0.52)
        (row,) = ask("status")
        assert (row["version"], row["running"]) == (2, [1])
        assert "still has cap@1 loaded" in says("status")
        with ThreadPoolExecutor(4) as pool:
            assert {*pool.map(lambda _: seen(), range(8))} == {(2, "OK")}
        assert ask("status")[0]["running"] == [2]
        does("rollback --station station")
        assert seen() == (1, "NG")
    assert ask("status")[0]["running"] == []


def test_it_never_continues_with_a_package_that_was_switched_off(running):
    with Inspector.from_station("station") as inspector:
        release(0.52)
        edit(release_folder() / "thresholds.json", "0.52", "0.99")
        assert "thresholds.json was changed" in inspector.inspect(BORDERLINE).error
        does("rollback --station station")
        assert inspector.inspect(BORDERLINE).decision == "NG"


def test_a_changeover_stops_a_named_inspection_and_moves_an_unnamed_one(running):
    with (
        Inspector.from_station("station", "cap") as named,
        Inspector.from_station("station") as any_,
    ):
        prepare("lid")
        does("export lid")
        does(f"apply lid@1 --site {SITE} --replace")
        assert "does not run cap" in named.inspect(BORDERLINE).error
        assert any_.inspect(BORDERLINE).inspection == "lid"


def test_it_never_moves_to_an_inspection_that_ran_beside_its_own(running):
    with Inspector.from_station("station") as inspector:
        prepare("lid")
        does("export lid")
        does(f"apply lid@1 --site {SITE} --add")
        Path("station/journal").rename("unplugged")
        assert inspector.inspect(BORDERLINE).decision == "ERROR"
        Path("unplugged").rename("station/journal")
        assert inspector.inspect(BORDERLINE).inspection == "cap"
        does(f"apply lid@1 --site {SITE} --replace")
        assert "does not run cap" in inspector.inspect(BORDERLINE).error


def test_the_self_test_is_repeated_where_the_release_is_loaded(running, monkeypatch):
    monkeypatch.setattr(Pipeline, "score", lambda *_: Score(0.0))  # a processor that miscomputes
    with pytest.raises(SelfTestFailed):
        Inspector.from_station("station")
    assert failure("run --station station images") == "SelfTestFailed"


def test_a_line_program_imports_no_sql_and_one_that_died_is_not_running(running):
    program = """
import os, sys
from inspkg import Inspector
inspector = Inspector.from_station("station")
decision = inspector.inspect("images/d240.png").decision
print(decision, {"sqlalchemy", "sqlite3", "onnx"} & set(sys.modules), flush=True)
os._exit(0)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "NG set()\n"
    assert list(Path("station/running").glob("*.json"))
    assert ask("status")[0]["running"] == []
