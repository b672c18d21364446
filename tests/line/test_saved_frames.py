"""Lots and takt marks in the log, saved frames, and the quota."""

import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from inspkg import BadInput, Inspector
from inspkg.line.inspecting.loaded_release import Result
from inspkg.line.inspecting.recorder import LogSettings
from inspkg.line.inspecting.result_log import ResultRow
from inspkg.line.saving import frame_saver, quota
from inspkg.line.saving.seen_frame import frame_in_memory
from inspkg.monitor.replay.frames import proven_frame
from inspkg_gates.drift.summaries import summarize
from inspkg_gates.logs.files import log_files
from inspkg_gates.logs.folder import read_dropped
from inspkg_gates.logs.rows import LogOptions, read_logs
from inspkg_packager.base.documents import encode
from inspkg_packager.recipe.thresholds import Decision
from plant import SITE, append, ask, does, says

LOGS = Path("logs")
OLD_HEADER = "\ufefftime,site,package,image,part,view,score,decision,defect,ms\r\n".encode()


def logged():
    files = log_files([LOGS], LogOptions())
    assert files.others == []
    return list(read_logs(files.logs, LogOptions()))


def recorder(**settings):
    return LogSettings(LOGS.absolute(), save_frames=True, **settings).open(SITE)


def record(log, image, color=None):
    seen = (ResultRow(Result(Decision.NG, 0.9)), frame_in_memory(image, color))
    log.append(log.completed(None, [seen]))


def kept():
    return [row.saved_path.exists() for row in logged() if row.saved_path]


def dropped(kind):
    return sum(getattr(day, kind) for day in read_dropped(LOGS).values())


def test_run_logs_the_lot_beside_a_log_with_the_old_columns(running):
    says("run --station station images/g10.png --log logs")
    (today,) = LOGS.glob("*.csv")
    old = OLD_HEADER + today.read_bytes().splitlines()[1].rsplit(b",", 4)[0] + b"\r\n"
    today.write_bytes(old)
    says("run --station station images --log logs --lot =7 --save-frames --ok-share 0")
    assert today.read_bytes() == old
    assert sorted((row.lot, row.decision, bool(row.saved_frame)) for row in logged()) == [
        ("", "OK", False),
        *[("=7", "NG", True)] * 3,
        *[("=7", "OK", False)] * 3,
    ]
    assert kept() == [True] * 3


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(("channels", "color"), [(1, None), (3, "rgb"), (3, "bgr")])
def test_a_saved_array_has_the_pixels_from_before_the_camera_reused_it(dtype, channels, color):
    buffer = np.random.default_rng(0).integers(
        np.iinfo(dtype).max, size=(9, 7, channels), dtype=dtype
    )
    in_bgr = np.squeeze(buffer[..., ::-1] if color == "rgb" else buffer).copy()
    log = recorder()
    record(log, buffer, color)
    buffer[:] = 0
    log.close()
    assert np.array_equal(proven_frame(*logged())[1], in_bgr)


def test_two_programs_share_a_quota_and_the_oldest_frames_go_first():
    for _ in range(2):
        logs = [recorder(quota_gb=60e-6), recorder(quota_gb=60e-6)]
        for log in logs:
            for number in range(5):
                record(log, bytes([number]) * 10_000)
            log.close()
    assert kept() == [False] * 15 + [True] * 5
    assert dropped("frames_deleted") == 15


@pytest.mark.parametrize(("quota_gb", "left"), [(None, ["01", "02", "03"]), (30e-6, ["02", "03"])])
def test_only_a_quota_deletes_logs_and_only_our_own(quota_gb, left, monkeypatch):
    monkeypatch.setattr("inspkg.line.inspecting.recorder._FRAMES_GB", 30e-6)
    LOGS.mkdir()
    (LOGS / "2001-01-01.csv").write_bytes(b"of another program" * 9_000)
    for day in ("01", "02", "03"):
        (LOGS / f"2020-01-{day}.csv").write_bytes(OLD_HEADER + b"\n" * 12_000)
    recorder(quota_gb=quota_gb).close()
    assert sorted(path.stem[-2:] for path in LOGS.glob("2020*")) == left
    assert (LOGS / "2001-01-01.csv").exists()
    names = [name for day in read_dropped(LOGS).values() for name in day.logs_deleted]
    assert names == (["2020-01-01.csv"] if quota_gb else [])


def test_frames_do_not_grow_on_a_nearly_full_disk(monkeypatch):
    log = recorder()
    record(log, b"1" * 100)
    log.close()
    monkeypatch.setattr(quota.shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    log = recorder()
    record(log, b"2" * 100)
    record(log, b"3" * 101)
    log.close()
    assert kept() == [False, True, False]
    assert (dropped("frames_deleted"), dropped("frames_not_saved")) == (1, 1)


def test_a_stalled_disk_drops_frames_and_never_holds_the_line(monkeypatch):
    disk_answers = threading.Event()
    save = quota.Quota.save
    monkeypatch.setattr(quota.Quota, "save", lambda *given: disk_answers.wait() and save(*given))
    monkeypatch.setattr(frame_saver, "MOST_WAITING_BYTES", 250)
    log = recorder()
    for number in range(5):
        record(log, bytes([number]) * 100)
    disk_answers.set()
    log.close()
    assert kept() == [True, True, False, False, False]
    assert dropped("frames_not_saved") == 3


@pytest.mark.parametrize(
    "options",
    [{"save_frames": True}, {"log": "l", "ok_share": 1}, {"log": "l", "quota_gb": float("nan")}],
)
def test_settings_that_cannot_work_are_refused(options):
    with pytest.raises(BadInput):
        Inspector.from_station("station", **options)


def test_slow_results_are_marked_and_counted(prepared, monkeypatch):
    append("cap.toml", "\n[gate]\ntakt_ms = 60000\n")
    does("export cap")
    does(f"site add {SITE} --dir station")
    seconds = iter([0, 1, 0, 61, 0, 31, 0, 31])
    monkeypatch.setattr("inspkg.line.saving.seen_frame.perf_counter", lambda: next(seconds))
    with Inspector.from_package("cap-1.inspkg", "key.pem", log=LOGS) as inspector:
        inspector.inspect("images/g10.png")
        inspector.inspect("images/g10.png")
        inspector.inspect_part({"top": "images/g10.png", "side": "images/g60.png"})
    assert [row.over_takt for row in logged()] == [False, True, True, True]
    (summary,) = summarize(logged())
    assert b"over_takt" not in encode(summary.for_the_record(1))
    says(f"summarize cap logs --site {SITE}")
    assert [period["over_takt"] for period in ask("drift cap")["periods"]] == [2]


def test_a_program_with_no_quota_keeps_what_the_given_quota_allows(monkeypatch):
    monkeypatch.setattr("inspkg.line.inspecting.recorder._FRAMES_GB", 20e-6)
    for settings in ({"quota_gb": 1}, {}):
        log = recorder(**settings)
        for number in range(3):
            record(log, bytes([number]) * 10_000)
        log.close()
    assert kept() == [True] * 6


def test_the_log_continues_in_a_second_file_while_excel_has_the_first(monkeypatch):
    log = recorder()
    record(log, b"first")
    (locked,) = LOGS.glob("*.csv")
    real_open = Path.open

    def refuse_to_append(path, mode="r", *more, **options):
        if path.name == locked.name and "a" in mode:
            raise PermissionError(path)
        return real_open(path, mode, *more, **options)

    monkeypatch.setattr(Path, "open", refuse_to_append)
    record(log, b"second")
    log.close()
    assert (len(list(LOGS.glob("*.csv"))), kept()) == (2, [True, True])
