"""Starts the daily summary in a separate process, so that no order has to wait for it."""

import subprocess
import sys
import time
from pathlib import Path

from inspkg.line.operating.log_days import LOG_FOLDER, days_to_summarize
from inspkg_packager.station.folder import Station

_CHECK_EVERY_SECONDS = 3600


class SummaryProcess:
    """Runs at most one summary process at a time."""

    def __init__(self, logs: Path | None) -> None:
        self._logs = logs
        self._next_check = 0.0
        self._process: subprocess.Popen[bytes] | None = None

    def start_if_due(self, station: Station) -> None:
        """Start the process if a finished day has no summary. Check this once an hour.

        The agent later sends the new record like any other. Errors appear in the agent's log.
        """
        is_running = self._process is not None and self._process.poll() is None
        if is_running or time.monotonic() < self._next_check:
            return
        self._next_check = time.monotonic() + _CHECK_EVERY_SECONDS
        logs = self._logs or station.folder / LOG_FOLDER
        if days_to_summarize(station, logs):
            words = ["station", "summarize", "--station", str(station.folder), "--logs", str(logs)]
            command = [sys.executable, "-P", "-m", "inspkg", *words]
            self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)

    def finish(self) -> None:
        """Wait until the process has ended, if one was started."""
        if self._process:
            self._process.wait()
