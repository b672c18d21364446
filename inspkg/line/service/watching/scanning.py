"""Lists the files in a watched folder, and finds out whether a program is still writing one."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from inspkg_gates.images.folders import is_clutter

if sys.platform == "win32":
    import _winapi
elif sys.platform == "linux":
    import fcntl
    import signal

_QUICK_PAUSE = 4  # times as long as the listing took
_FULL_PAUSE = 20
_SHARE_ALL_BUT_WRITING = 5  # FILE_SHARE_READ | FILE_SHARE_DELETE
_SHARING_VIOLATION = 32  # ERROR_SHARING_VIOLATION


class Stamp(NamedTuple):
    """Tells apart the files that a camera saves under one name."""

    size: int
    written_ns: int
    touched_ns: int  # Unlike the other time, a camera cannot set this one.

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        """Return the stamp of a file with this status."""
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def stamps_under(
    folder: str, assumed: Mapping[str, Stamp], prefix: str = ""
) -> Iterator[tuple[str, Stamp]]:
    """Yield each file with its path from the folder. The `assumed` stamps are not read again."""
    with os.scandir(folder) as entries:
        for entry in entries:
            name = prefix + entry.name
            if name in assumed and entry.is_file():
                yield name, assumed[name]
            elif not is_clutter(entry.name):
                with suppress(FileNotFoundError):  # The camera may delete it at any time.
                    if entry.is_dir():
                        yield from stamps_under(entry.path, assumed, f"{name}/")
                    elif entry.is_file():
                        yield name, Stamp.of(entry.stat())


class Listings:
    """Lists a folder as often as its size allows, so that the inspection keeps most of the CPU.

    A quick listing finds only new names. A full one also finds files that were written again.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self._next_quick = 0.0
        self._next_full = 0.0

    @property
    def is_due(self) -> bool:
        """Say whether it is time for the next listing."""
        return monotonic() >= self._next_quick

    def take(self, done: Mapping[str, Stamp]) -> dict[str, Stamp]:
        """Return each file with its stamp."""
        began = monotonic()
        is_full = began >= self._next_full
        found = dict(stamps_under(self._folder, {} if is_full else done))
        ended = monotonic()
        if is_full:
            self._next_full = ended + _FULL_PAUSE * (ended - began)
        else:
            self._next_quick = ended + _QUICK_PAUSE * (ended - began)
        return found


def is_being_written(path: Path) -> bool:
    """Ask the system whether a program has the file open for writing. False if it cannot say.

    Some programs set a file's size first, and fill it later. Such a file can look whole.
    """
    if sys.platform == "win32":
        try:
            handle = _winapi.CreateFile(
                str(path),
                _winapi.GENERIC_READ,
                _SHARE_ALL_BUT_WRITING,
                0,
                _winapi.OPEN_EXISTING,
                0,
                0,
            )
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION
        _winapi.CloseHandle(handle)
    elif sys.platform == "linux":
        try:
            with path.open("rb") as file:
                # If a writer comes during the lease, the usual signal would end this process.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False
