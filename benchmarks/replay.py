"""Times what a log and saved frames cost the line, and a replay from scores, in CPU time."""

import os
import sys
import time
from contextlib import chdir
from pathlib import Path
from statistics import median

import numpy as np

from inspkg import Decision, Logs, Result, Workspace, replay
from inspkg.line.inspecting.recorder import LogSettings
from inspkg.line.inspecting.result_log import ResultRow
from inspkg.line.saving.seen_frame import frame_in_memory
from inspkg_packager.base import disk

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from plant import does, inspkg, prepare, release


def time_saving(height: int, width: int) -> None:
    """Print the time that the inspecting thread needs to log one color array, and to save it."""
    frame = np.random.default_rng(0).integers(100, 120, (height, width, 3), np.uint8)
    for is_saved in (False, True):
        log = LogSettings(Path(f"logs-{width}").absolute(), save_frames=is_saved).open(None)
        times = []
        for _ in range(20):
            began = time.thread_time()
            seen = (ResultRow(Result(Decision.NG, 0.9)), frame_in_memory(frame, "bgr"))
            log.append(log.completed(None, [seen]))
            times.append(time.thread_time() - began)
            time.sleep(0.2)
        log.close()
        print(f"{width} x {height}, saved={is_saved}: {1000 * median(times):.1f} ms")


def time_replay(rows: int) -> None:
    """Print the time for a log in which only the threshold differs."""
    with Path("log.csv").open("w") as file:
        print("time,site,package,image,score,decision,ms,lot", file=file)
        for n, score in enumerate(np.random.default_rng(0).normal(0.3, 0.08, rows)):
            result = f"{score},{'NG' if score >= 0.54 else 'OK'},12.5"
            print(f"2026-03-14T03:00:00+09:00,a,cap@2,{n}.png,{result},{n // 9000}", file=file)
    began = time.process_time()
    found = replay(Workspace.open(), "cap@1", Logs(["log.csv"]))
    print(f"{rows:,} rows, {len(found.changed):,} changed: {time.process_time() - began:.1f} s")


if __name__ == "__main__":
    with disk.scratch() as folder, chdir(folder):
        os.environ.update(INSPKG_HOME=str(folder / "home"), INSPKG_REGISTRY=".inspkg")
        time_saving(480, 640)
        time_saving(2048, 2448)
        inspkg("init --name benchmark")
        prepare()
        does("export cap")
        release(0.54, apply=False)
        time_replay(1_000)
        time_replay(500_000)
