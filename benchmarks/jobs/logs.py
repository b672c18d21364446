"""Times `drift`, its report and `replay` on a million logged parts, beside a pandas script."""

import csv
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from inspkg.line.inspecting.result_log import COLUMNS
from plant import SITE, ask, prepare, release
from plants import PEERS, Inputs, new_plant
from table import Row
from timing import Run, command, in_turns, measure

ROWS = 1_000_000
DRIFT = "drift cap log.csv --baseline 2026-03-01"


def long_logs(inputs: Inputs) -> Iterator[Row]:
    def with_report() -> Run:
        Path("trends.html").unlink(missing_ok=True)
        return command(f"{DRIFT} --report trends.html")()

    with new_plant():
        prepare()
        _write_log(Path("log.csv"), ask("export cap", why="benchmark")["sha256"])
        release(0.54, apply=False)
        script = (inputs.peer, PEERS / "with_pandas.py")
        drift, trends, their_drift, replay, their_replay = in_turns(
            3,
            command(DRIFT),
            with_report,
            lambda: measure(*script, "drift", "log.csv"),
            command("replay cap@2 log.csv"),
            lambda: measure(*script, "replay", "log.csv"),
        )
    for job, ours, theirs in (
        (f"`drift` on {ROWS:,} rows", drift, their_drift),
        ("the same with `--report`", trends, their_drift),
        ("`replay` of those rows", replay, their_replay),
    ):
        yield Row(job, ours.seconds, "pandas", theirs.seconds, at_most=1.5)
    yield Row("memory of `drift`", drift.megabytes, "pandas", their_drift.megabytes, "MB")


def _write_log(path: Path, package: str) -> None:
    start = datetime(2026, 3, 1, tzinfo=UTC)
    with path.open("w", newline="") as file:
        log = csv.DictWriter(file, COLUMNS)
        log.writeheader()
        for n, score in enumerate(np.random.default_rng(0).normal(0.3, 0.1, ROWS).tolist()):
            time = start + timedelta(days=10 * n / ROWS)
            row = {
                "time": time.isoformat(timespec="milliseconds"),
                "site": SITE,
                "package": package,
                "image": f"D:/captures/cap-{n:08}-top.png",
                "part": f"cap-{n:08}",
                "view": "top",
                "score": score,
                "decision": "NG" if score >= 0.5 else "OK",
                "ms": 12.5,
                "lot": f"lot-{n // 10_000}",
                "over_takt": 0,
                "image_sha256": f"{n:064x}",
            }
            log.writerow(row)
