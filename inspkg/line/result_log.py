"""Appends results to a CSV file for each day. Whatever goes wrong here, inspection goes on."""

import csv
import io
import logging
import os
import threading
from collections import deque
from collections.abc import Iterable
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple

from filelock import FileLock

from inspkg.line.loaded_release import Result
from inspkg_packager.base.sheets import guarded

log = logging.getLogger("inspkg")

COLUMNS = ("time", "site", "package", "image", "part", "view", "score", "decision", "defect", "ms")
_HEADER = f"\ufeff{','.join(COLUMNS)}\r\n".encode()
_ROWS_HELD = 100_000
_LOCK_SECONDS = 0.02


class Logged(NamedTuple):
    result: Result
    image: str | Path | None = None
    part: str | None = None
    view: str | None = None


class ResultLog:
    """Any number of threads and processes may share a folder."""

    def __init__(self, folder: str | Path, site: str | None) -> None:
        self._folder, self.site = Path(folder).absolute(), site
        self._unwritten: deque[tuple[str, bytes]] = deque(maxlen=_ROWS_HELD)
        self._lock, self._failing = threading.Lock(), False
        self._file_lock = FileLock(self._folder / ".lock", mode=0o666, thread_local=False)

    def append(self, rows: Iterable[Logged] = ()) -> None:
        """Rows that cannot be written, as while Excel holds the file, go out with the next."""
        with self._lock:
            try:
                now = datetime.now().astimezone()
                self._unwritten.extend((f"{now:%Y-%m-%d}", self._line(now, r)) for r in rows)
                self._write()
                self._failing = False
            except Exception as error:
                if not self._failing:
                    log.warning("Results are not being logged in %s: %s", self._folder, error)
                self._failing = True

    def _line(self, now: datetime, row: Logged) -> bytes:
        result, image = (
            row.result,
            row.image.absolute() if isinstance(row.image, Path) else row.image,
        )
        names = (_text(name) for name in (self.site, result.sha256, image, row.part, row.view))
        found = (result.score, result.decision, _text(result.defect), f"{result.ms:.1f}")
        return _csv([now.isoformat(timespec="milliseconds"), *names, *found])

    def _write(self) -> None:
        if not self._unwritten:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._file_lock.acquire(0 if self._failing else _LOCK_SECONDS, poll_interval=0.001):
            while self._unwritten:
                name = self._unwritten[0][0]
                with self._open(name) as file:
                    if not _cut_torn_row(file):
                        file.write(_HEADER)
                    while self._unwritten and self._unwritten[0][0] == name:
                        if file.write(line := self._unwritten[0][1]) != len(line):
                            raise OSError("The disk is full.")
                        self._unwritten.popleft()

    def _open(self, day: str) -> BinaryIO:
        """Not one that Excel has saved its own way, to which our rows would no longer fit."""
        names = (f"{day}{f' ({number})' * (number > 1)}.csv" for number in count(1))
        while True:
            file = (self._folder / next(names)).open("a+b", buffering=0)
            file.seek(0)
            if _HEADER.startswith(file.read(len(_HEADER))):
                return file
            file.close()


def _cut_torn_row(file: BinaryIO) -> int:
    """So that a crash costs that row alone, and not the next with it. Returns the file's size."""
    end = size = file.seek(0, os.SEEK_END)
    while end:
        start = file.seek(max(0, end - 4096))
        if (found := file.read(end - start).rfind(b"\n")) >= 0:
            end = start + found + 1
            break
        end = start
    if end < size:
        file.truncate(end)
    return end


def _text(name: object) -> str:
    return "" if name is None else guarded(" ".join(str(name).splitlines()))


def _csv(cells: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(cells)
    return text.getvalue().encode(errors="backslashreplace")
