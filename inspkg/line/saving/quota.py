"""Keeps a log folder within its quota, and records what is dropped.

1. The oldest frames are deleted first.
2. Logs are deleted only if the user gave the quota, and only while they use more than half of it.
   The oldest log goes first. Today's log is never deleted.
3. On a nearly full disk, a frame is saved only in the place of older frames. So frames never
   make a rollback use its reserve.
4. A file that inspkg did not name is not counted, and is never deleted.
5. A program with no quota of its own keeps as many frames as the last given quota allows.
"""

import os
import re
import shutil
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock

from inspkg_gates.logs.folder import DROPPED, FRAMES, Dropped, read_dropped
from inspkg_packager.base import disk
from inspkg_packager.base.documents import readable
from inspkg_packager.base.errors import Refused

LEAST_FREE_BYTES = 500 * 10**6
_LOCK_WAIT_SECONDS = 30
_RECOUNT_SECONDS = 600  # People may add or remove frames by hand.
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_LOG = re.compile(rf"{_DAY.pattern}( \(\d+\))?\.csv")
_LOG_START = "\ufefftime,site,package,image,".encode()
_FRAME = re.compile(r"\d{6}-\d{6}-[A-Z]+-[0-9a-f]{12}\.[a-z]{3}")


def frame_name(now: datetime, decision: str, digest: str, suffix: str) -> str:
    """Return a frame's path inside the log folder. Sorting these paths gives the oldest first."""
    return f"{FRAMES}/{now:%Y-%m-%d/%H%M%S-%f}-{decision}-{digest[-12:]}{suffix}"


class Quota:
    """Writes and deletes in one log folder. Several programs may each have one for that folder."""

    def __init__(self, folder: Path, most_bytes: int, *, includes_logs: bool) -> None:
        self._folder = folder
        self._most_bytes = most_bytes
        self._includes_logs = includes_logs
        self._lock = FileLock(folder / ".quota.lock", mode=0o666)
        self._shared_count = folder / ".quota.bytes"  # so that no program must list all frames
        self._shared_quota = folder / ".quota.given"
        self._counted_at: float | None = None
        self._frame_bytes = 0
        self._logs: dict[Path, int] = {}
        self._oldest_frames: deque[Path] = deque()
        # By day. These wait here while the record cannot be written.
        self._deleted: Counter[str] = Counter()
        self.not_saved: Counter[str] = Counter()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Take the folder's lock, which `save` and `make_room` need."""
        disk.make_folder(self._folder)
        with self._lock.acquire(_LOCK_WAIT_SECONDS):
            self._share_quota()
            self._measure()
            try:
                yield
            finally:
                self._shared_count.unlink(missing_ok=True)  # It may belong to another account.
                self._shared_count.write_text(str(self._frame_bytes))
                if self._deleted or self.not_saved:
                    self._record()

    def save(self, name: str, data: bytes) -> None:
        """Write a frame. Raise OSError if there is no room for it."""
        if not self.make_room(len(data)):
            raise OSError("The quota has no room for the frame.")
        if shutil.disk_usage(self._folder).free - len(data) < LEAST_FREE_BYTES:
            size_before = self._frame_bytes
            while size_before - self._frame_bytes < len(data):
                if self._frame_bytes < len(data) or not self._delete_oldest_frame():
                    raise OSError("The disk is nearly full.")
        disk.write(self._folder / name, data)
        self._frame_bytes += len(data)

    def make_room(self, size: int = 0) -> bool:
        """Delete the oldest files until `size` more bytes fit. Return whether they fit."""
        if size > self._most_bytes / 2:  # One frame must not remove all others.
            return False
        while self._frame_bytes + sum(self._logs.values()) + size > self._most_bytes:
            has_many_logs = sum(self._logs.values()) > self._most_bytes / 2
            if not ((has_many_logs and self._delete_oldest_log()) or self._delete_oldest_frame()):
                return False
        return True

    def _share_quota(self) -> None:
        given = 0
        with suppress(FileNotFoundError, ValueError):
            given = int(self._shared_quota.read_text())
        if not self._includes_logs:
            self._most_bytes = max(self._most_bytes, given)
        elif given != self._most_bytes:
            with suppress(OSError):  # On a full disk, making room comes first.
                disk.write(self._shared_quota, str(self._most_bytes).encode())

    def _measure(self) -> None:
        if self._includes_logs:
            logs = (path for path in self._folder.iterdir() if _LOG.fullmatch(path.name))
            self._logs = {p: p.stat().st_size for p in logs if p in self._logs or _is_our_log(p)}
        if self._counted_at is not None and time.monotonic() < self._counted_at + _RECOUNT_SECONDS:
            with suppress(OSError, ValueError):
                self._frame_bytes = int(self._shared_count.read_text())
                return
        self._frame_bytes = sum(f.stat().st_size for day in self._days() for f in _frames_in(day))
        self._counted_at = time.monotonic()

    def _days(self) -> list[Path]:
        days = (self._folder / FRAMES).glob("*")
        return sorted(day for day in days if _DAY.fullmatch(day.name) and day.is_dir())

    def _delete_oldest_frame(self) -> bool:
        if self._delete_listed_frame():
            return True
        for day in self._days():
            self._oldest_frames = deque(sorted(Path(frame.path) for frame in _frames_in(day)))
            if self._delete_listed_frame():
                return True
            with suppress(OSError):  # It may have other files.
                day.rmdir()
        return False

    def _delete_listed_frame(self) -> bool:
        while self._oldest_frames:
            path = self._oldest_frames.popleft()
            with suppress(OSError):  # Another program has deleted it, or has it open.
                size = path.stat().st_size
                path.unlink()
                self._frame_bytes -= size
                self._deleted[path.parent.name] += 1
                return True
        return False

    def _delete_oldest_log(self) -> bool:
        today = f"{datetime.now().astimezone():%Y-%m-%d}"
        for path in sorted(path for path in self._logs if path.name < today):
            self._record(path)  # first, so that a crash cannot hide the loss
            with suppress(PermissionError):  # Excel has it open.
                path.unlink(missing_ok=True)
                del self._logs[path]
                return True
        return False

    def _record(self, log: Path | None = None) -> None:
        try:
            dropped = read_dropped(self._folder)
        except Refused:  # A damaged record must not stop the quota. It is kept for people.
            disk.move(self._folder / DROPPED, self._folder / f".damaged-{time.time_ns()}-{DROPPED}")
            dropped = {}
        for day in self._deleted | self.not_saved:
            entry = dropped.setdefault(day, Dropped())
            entry.frames_deleted += self._deleted[day]
            entry.frames_not_saved += self.not_saved[day]
        if log:
            entry = dropped.setdefault(log.name[: len("YYYY-MM-DD")], Dropped())
            entry.logs_deleted = sorted({*entry.logs_deleted, log.name})
        disk.write(self._folder / DROPPED, readable(dropped))
        self._deleted.clear()
        self.not_saved.clear()


def _frames_in(day: Path) -> list[os.DirEntry[str]]:
    with os.scandir(day) as entries:
        return [entry for entry in entries if _FRAME.fullmatch(entry.name)]


def _is_our_log(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(_LOG_START)) == _LOG_START
    return False
