"""Time and memory of `inspkg drift` on 100,000 and 1,000,000 logged rows, each of its own part."""

import os
import sys
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

from inspkg.line.inspecting.result_log import COLUMNS
from inspkg_packager.base import disk
from plant import SITE, ask, inspkg, prepare
from timing import INSPKG, measure


def write_log(path: Path, rows: int, package: str) -> None:
    start, scores = (
        datetime(2026, 3, 1, tzinfo=UTC),
        np.random.default_rng(0).normal(0.3, 0.1, rows),
    )
    with path.open("w") as file:
        print(*COLUMNS, sep=",", file=file)
        for n, score in enumerate(scores):
            time = (start + timedelta(days=10 * n / rows)).isoformat(timespec="milliseconds")
            names = (SITE, package, f"D:/captures/cap-{n:08}-top.png", f"cap-{n:08}", "top")
            later = (f"lot-{n // 10_000}", 0, f"{n:064x}", "")
            print(
                time,
                *names,
                score,
                "NG" if score > 0.5 else "OK",
                "",
                12.5,
                *later,
                sep=",",
                file=file,
            )


if __name__ == "__main__":
    with disk.scratch() as folder, chdir(folder):
        os.environ.update(INSPKG_HOME=str(folder / "home"), INSPKG_REGISTRY=".inspkg")
        inspkg("init --name benchmark")
        prepare()
        package = ask("export cap", why="benchmark")["sha256"]
        for rows in (100_000, 1_000_000):
            write_log(Path("log.csv"), rows, package)
            runs = [
                measure(*INSPKG, "drift", "cap", "log.csv", "--baseline", "2026-03-01")
                for _ in range(3)
            ]
            print(f"{rows:,} rows: {sorted(runs)[1]}")
