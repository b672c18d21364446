"""Which releases line programs have loaded right now, as opposed to which are active.

A program leaves a note in running/ and holds a lock beside it. A note whose lock is free is stale.
The note's name says which station format the program reads.
"""

import os
import re
import secrets
import socket
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from inspkg_packager.base import disk
from inspkg_packager.base.documents import Document, decode, readable
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.station.files.journal import FORMAT


class Running(Document, frozen=True):
    release: Release
    host: str
    pid: int


class Presence:
    def __init__(self, station: Path) -> None:
        self._note = station / "running" / f"{secrets.token_hex(8)}.format-{FORMAT}.json"
        self._lock = _lock_of(self._note)

    def announce(self, release: Release) -> None:
        if not self._lock.is_locked:
            self._lock.acquire(timeout=5)
            for note in self._note.parent.glob("*.json"):
                with suppress(OSError):
                    if not _is_held(note):
                        _tidy(note)
        disk.write(self._note, readable(Running(release, socket.gethostname(), os.getpid())))

    def withdraw(self) -> None:
        if self._lock.is_locked:
            self._lock.release()
            _tidy(self._note)


def running(station: Path, *, older_than: int | None = None) -> list[Running]:
    """The line programs at work, or only those that cannot read a format."""
    found = []
    for note in sorted((station / "running").glob("*.json")):
        named = re.search(r"\.format-(\d+)$", note.stem)
        if older_than and named and int(named[1]) >= older_than:
            continue
        # Notes come and go while we look, and they are advice: none may stop a status report.
        with suppress(OSError, Refused):
            if _is_held(note):
                found.append(decode(note.read_bytes(), Running, str(note)))
    return found


def is_ready_for_upgrade(station: Path) -> bool:
    """Once an older line program was seen, its stop proves nothing: a newer one must start."""
    older_was_seen = station / "running" / "older-program-seen"
    if running(station, older_than=FORMAT):
        older_was_seen.touch()
        return False
    return not older_was_seen.exists() or bool(running(station))


def _is_held(note: Path) -> bool:
    if not note.with_suffix(".lock").exists():
        return False
    try:
        with _lock_of(note).acquire(blocking=False):
            return False
    except Timeout:
        return True


def _lock_of(note: Path) -> FileLock:
    return FileLock(note.with_suffix(".lock"), mode=0o666, thread_local=False)


def _tidy(note: Path) -> None:
    for path in (note, note.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()
