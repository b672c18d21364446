"""Finds the days of a station's result log that have no summary yet.

The agent asks this in its own process, so this module must not import NumPy.
"""

from datetime import date, datetime
from pathlib import Path

from inspkg_packager.protocol.records import Summarized
from inspkg_packager.station.folder import Station

LOG_FOLDER = "logs"  # the default, inside the station's folder
_DAYS_BACK = 31  # The first run must not add years of summaries to the journal.


def days_to_summarize(station: Station, logs: Path) -> dict[date, list[Path]]:
    """Return the log files of each recent, finished day that the journal has no summary for."""
    summarized = {
        summary.day
        for record in station.journal.records
        if isinstance(record.act, Summarized)
        for summary in record.act.summaries
    }
    today = datetime.now().astimezone().date()
    files: dict[date, list[Path]] = {}
    for path in sorted(logs.glob("????-??-??*.csv")):
        try:
            day = date.fromisoformat(path.name[: len("YYYY-MM-DD")])
        except ValueError:
            continue
        if 0 < (today - day).days <= _DAYS_BACK and day not in summarized:
            files.setdefault(day, []).append(path)
    return files
