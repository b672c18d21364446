"""Times what a log and saved frames cost the line, in CPU time."""

import time
from contextlib import chdir
from pathlib import Path
from statistics import median

import numpy as np

from inspkg import Decision, Result
from inspkg.line.inspecting.recorder import LogSettings
from inspkg.line.inspecting.result_log import ResultRow
from inspkg.line.saving.seen_frame import frame_in_memory
from inspkg_packager.base import disk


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


if __name__ == "__main__":
    with disk.scratch() as folder, chdir(folder):
        time_saving(480, 640)
        time_saving(2048, 2448)
