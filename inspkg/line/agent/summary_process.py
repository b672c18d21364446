"""Has finished days of the result log summed up, in a process that no order has to wait for."""

import subprocess
import sys
import time
from pathlib import Path

from inspkg.line.daily_summary import LOGS, unsummarized
from inspkg_packager.station.folder import Station

_LOOK_SECONDS = 3600


class SummaryProcess:
    def __init__(self, logs: Path | None) -> None:
        self._logs, self._next_look = logs, 0.0
        self._process: subprocess.Popen[bytes] | None = None

    def start_if_due(self, station: Station) -> None:
        """Its record then goes out like any other, and its errors into the agent's log."""
        if (self._process and self._process.poll() is None) or time.monotonic() < self._next_look:
            return
        self._next_look, logs = (
            time.monotonic() + _LOOK_SECONDS,
            self._logs or station.folder / LOGS,
        )
        if unsummarized(station, logs):
            words = ["station", "summarize", "--station", str(station.folder), "--logs", str(logs)]
            command = [sys.executable, "-P", "-m", "inspkg", *words]
            self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)

    def finish(self) -> None:
        if self._process:
            self._process.wait()
