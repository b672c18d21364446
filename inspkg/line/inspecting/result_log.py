"""Appends results to a CSV file for each day. No error here stops the inspection."""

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

from inspkg.line.inspecting.loaded_release import Result
from inspkg_gates.logs.folder import OWN_COLUMNS
from inspkg_packager.base import disk
from inspkg_packager.base.sheets import guarded

log = logging.getLogger("inspkg")

COLUMNS = (*OWN_COLUMNS, "lot", "over_takt", "image_sha256", "saved_frame", "error")
_HEADER = f"\ufeff{','.join(COLUMNS)}\r\n".encode()
_MOST_UNWRITTEN_ROWS = 100_000
_LOCK_WAIT_SECONDS = 0.02
_LOCK_POLL_SECONDS = 0.001
_SEARCH_BYTES = 4096  # read at a time, to find the end of the last whole row


class ResultRow(NamedTuple):
    """One result, and the image, part and view that it belongs to."""

    result: Result
    image: str | Path | None = None
    part: str | None = None
    view: str | None = None
    lot: str | None = None
    over_takt: bool | None = None  # None if the recipe has no takt time
    image_sha256: str | None = None
    saved_frame: str | None = None


class ResultLog:
    """A folder with one CSV file for each day. Any number of threads and processes may share it."""

    def __init__(self, folder: str | Path, site: str | None) -> None:
        self.site = site
        self._folder = Path(folder).absolute()
        # Each item is a day and one line for the file of that day.
        self._unwritten: deque[tuple[str, bytes]] = deque(maxlen=_MOST_UNWRITTEN_ROWS)
        self._overflowed = 0
        self._is_failing = False
        self._lock = threading.Lock()
        self._file_lock = FileLock(self._folder / ".lock", mode=0o666, thread_local=False)

    def append(self, rows: Iterable[ResultRow] = ()) -> None:
        """Write rows. If that fails, as on a full disk, the next call tries again."""
        with self._lock:
            try:
                now = datetime.now().astimezone()
                for row in rows:
                    self._overflowed += len(self._unwritten) == self._unwritten.maxlen
                    self._unwritten.append((f"{now:%Y-%m-%d}", self._line(now, row)))
                self._write()
                self._is_failing = False
            except Exception as error:
                if not self._is_failing:
                    log.warning(
                        "Results are not being logged in %s. "
                        "The inspection continues. The cause is: %s",
                        self._folder,
                        error,
                    )
                self._is_failing = True

    def close(self) -> None:
        """Try once more to write the rows that wait, and say how many rows are lost."""
        self.append()
        if lost := self._overflowed + len(self._unwritten):
            log.warning("%s results could not be logged in %s.", f"{lost:,}", self._folder)

    def _line(self, now: datetime, row: ResultRow) -> bytes:
        result = row.result
        image = row.image.absolute() if isinstance(row.image, Path) else row.image
        cells = (  # in the order of COLUMNS
            now.isoformat(timespec="milliseconds"),
            _text(self.site),
            _text(result.sha256),
            _text(image),
            _text(row.part),
            _text(row.view),
            result.score,
            result.decision,
            _text(result.defect),
            f"{result.ms:.1f}",
            _text(row.lot),
            None if row.over_takt is None else int(row.over_takt),
            row.image_sha256,
            row.saved_frame,
            _text(result.error),
        )
        return _csv(cells)

    def _write(self) -> None:
        if not self._unwritten:
            return
        disk.make_folder(self._folder)
        wait = 0 if self._is_failing else _LOCK_WAIT_SECONDS
        with self._file_lock.acquire(wait, poll_interval=_LOCK_POLL_SECONDS):
            while self._unwritten:
                day, _ = self._unwritten[0]
                with self._open(day) as file:
                    size = _remove_incomplete_row(file)
                    if size == 0:
                        file.write(_HEADER)
                    while self._unwritten and self._unwritten[0][0] == day:
                        _, line = self._unwritten[0]
                        if file.write(line) != len(line):
                            raise OSError("The disk is full.")
                        self._unwritten.popleft()

    def _open(self, day: str) -> BinaryIO:
        """Open the day's file. Skip one with other columns, or one that Excel has open or saved."""
        for number in count(1):
            path = self._folder / (f"{day}.csv" if number == 1 else f"{day} ({number}).csv")
            try:
                file = path.open("a+b", buffering=0)
            except PermissionError:
                if path.is_file():
                    continue
                raise
            file.seek(0)
            if _HEADER.startswith(file.read(len(_HEADER))):
                break
            file.close()
        return file


def _remove_incomplete_row(file: BinaryIO) -> int:
    """Remove a row that a crash interrupted, and return the file's new size.

    Otherwise the next row would be joined to the incomplete row, and would be lost too.
    """
    size = file.seek(0, os.SEEK_END)
    end = size
    while end:
        start = file.seek(max(0, end - _SEARCH_BYTES))
        newline = file.read(end - start).rfind(b"\n")
        if newline >= 0:
            end = start + newline + 1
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
