"""Times whole processes."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from statistics import median
from typing import NamedTuple

INSPKG = (str(Path(sys.executable).with_name("inspkg")),)
QUIET = {
    "ORT_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "YOLO_OFFLINE": "1",
    "YOLO_AUTOINSTALL": "false",
}
# A child's peak memory counts what its parent held at the fork, so a small parent stands between.
_REPORTER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
print(time.perf_counter() - began, usage.ru_maxrss / 1024, file=open(sys.argv[1], "w"))
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def measure(*command: str | Path) -> Run:
    with tempfile.NamedTemporaryFile("r") as report:
        between = [sys.executable, "-S", "-c", _REPORTER, report.name, *command]
        done = subprocess.run(
            between, env=os.environ | QUIET, capture_output=True, text=True, check=False
        )
        if done.returncode:
            sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
        return Run(*map(float, report.read().split()))


def command(line: str, folder: Path = Path()) -> Callable[[], Run]:
    """Return a function that times one inspkg command."""

    def run() -> Run:
        with chdir(folder):
            return measure(*INSPKG, *line.split())

    return run


def in_turns(rounds: int, *sides: Callable[[], Run]) -> list[Run]:
    """Run the sides in turn, so that a busy moment affects them all. Return each one's median."""
    results = [[run() for run in sides] for _ in range(rounds)]
    return [Run(*map(median, zip(*side, strict=True))) for side in zip(*results, strict=True)]
