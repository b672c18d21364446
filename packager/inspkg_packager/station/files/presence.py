"""Tracks which packages the line programs have loaded now. These can differ from active.json.

A program writes a note in running/ and keeps a lock beside it. If the lock is free, the program has
ended. The name of the note says which station format the program reads.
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

_LOCK_SECONDS = 5


class Running(Document, frozen=True):
    """One line program, and the package that it has loaded."""

    release: Release
    host: str
    pid: int


class Presence:
    """The note and the lock of this program."""

    def __init__(self, station: Path) -> None:
        self._note = station / "running" / f"{secrets.token_hex(8)}.format-{FORMAT}.json"
        self._lock = _lock_of(self._note)
        self._announced: Release | None = None

    def announce(self, release: Release) -> None:
        """Note that this program has loaded a package. The first call deletes outdated notes."""
        if not self._lock.is_locked:
            disk.make_folder(self._note.parent)
            self._lock.acquire(timeout=_LOCK_SECONDS)
            for note in self._note.parent.glob("*.json"):
                with suppress(OSError):
                    if not _is_held(note):
                        _delete(note)
        elif release == self._announced and self._note.exists():
            return
        program = Running(release=release, host=socket.gethostname(), pid=os.getpid())
        disk.write(self._note, readable(program))
        self._announced = release

    def withdraw(self) -> None:
        """Delete this program's note, and release its lock."""
        if self._lock.is_locked:
            self._lock.release()
            _delete(self._note)


def running(station: Path, *, older_than: int | None = None) -> list[Running]:
    """Return the running line programs, or only those that cannot read format `older_than`."""
    found = []
    for note in sorted((station / "running").glob("*.json")):
        named = re.search(r"\.format-(\d+)$", note.stem)
        if older_than and named and int(named[1]) >= older_than:
            continue
        # A note can disappear at any time. It is only information, so it must not cause an error.
        with suppress(OSError, Refused):
            if _is_held(note):
                found.append(decode(note.read_bytes(), Running, str(note)))
    return found


def is_ready_for_upgrade(station: Path) -> bool:
    """Return whether the line programs allow an upgrade of the station's format.

    An older program that has stopped may start again. So after an older program was seen, a newer
    program must be running.
    """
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


def _delete(note: Path) -> None:
    for path in (note, note.with_suffix(".lock")):
        with suppress(OSError):
            path.unlink()
