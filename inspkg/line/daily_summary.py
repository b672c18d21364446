"""Puts each finished day of a station's own result log into its journal, and so on its way."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path

from inspkg_packager.base.errors import BadInput
from inspkg_packager.protocol.records import Summarized
from inspkg_packager.protocol.summary import Summary
from inspkg_packager.station.folder import Station

log = logging.getLogger("inspkg")

LOGS = "logs"
_DAYS_BACK = 31  # A first run must not stuff years into the journal.


def unsummarized(station: Station, logs: Path) -> list[Path]:
    acts = (record.act for record in station.journal.records)
    done = {s.day for act in acts if isinstance(act, Summarized) for s in act.summaries}
    today = datetime.now().astimezone().date()
    return [p for day, p in _days(logs) if 0 < (today - day).days <= _DAYS_BACK and day not in done]


def summarize_station(folder: Path, logs: Path | None = None) -> list[Summary]:
    from inspkg_gates.drift.logs import LogOptions, read_logs
    from inspkg_gates.drift.summaries import summarize

    station = Station(folder)
    known = {r.sha256 for record in station.journal.records for r in record.releases}
    by_day: dict[str, list[Path]] = {}
    for path in unsummarized(station, logs or folder / LOGS):
        by_day.setdefault(path.name[:10], []).append(path)
    summaries: list[Summary] = []
    for files in by_day.values():
        entries = read_logs(files, LogOptions())
        try:
            ours = summarize(
                e for e in entries if e.site == station.state.site and e.package in known
            )
            summaries += [summary.for_the_record() for summary in ours]
        except BadInput as error:  # One spoiled day must not hold the others back.
            log.warning("A day was not summed up. %s", error)
    if summaries:
        act = Summarized(tuple(summaries))
        Station.change(folder, "daily summary", lambda opened: opened.commit(act))
    return summaries


def _days(logs: Path) -> Iterator[tuple[date, Path]]:
    for path in sorted(logs.glob("????-??-??*.csv")):
        with suppress(ValueError):
            yield date.fromisoformat(path.name[:10]), path
