"""Summarizes each finished day of a station's result log in the station's journal.

The summary then reaches the registry like any other record.
"""

import logging
from pathlib import Path

from inspkg.line.operating.log_days import LOG_FOLDER, days_to_summarize
from inspkg_gates.drift.summaries import summarize
from inspkg_gates.logs.rows import LogOptions, read_logs
from inspkg_packager.base.errors import BadInput
from inspkg_packager.protocol.records import Summarized
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.station.folder import Station

log = logging.getLogger("inspkg")


def summarize_station(folder: Path, logs: Path | None = None) -> list[Summary]:
    """Record a summary of each finished day that has none yet, and return the new summaries."""
    station = Station(folder)
    site = station.state.site
    packages = {release.sha256 for record in station.journal.records for release in record.releases}
    summaries: list[Summary] = []
    for day, files in days_to_summarize(station, logs or folder / LOG_FOLDER).items():
        rows = read_logs(files, LogOptions())
        try:
            own_rows = (row for row in rows if row.site == site and row.package in packages)
            summaries += [each.for_the_record(station.state.format) for each in summarize(own_rows)]
        except BadInput as error:  # One damaged log must not block the other days.
            log.warning("The results of %s were not summarized. %s", day, error)
    if summaries:
        act = Summarized(tuple(summaries))
        Station.change(folder, "daily summary", lambda opened: opened.commit(act))
    return summaries
