"""Lists the files in a watched folder, and finds out whether a program is still writing one."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from inspkg_gates.images.folders import is_clutter

if sys.platform == "win32":
    import _winapi
elif sys.platform == "linux":
    import fcntl
    import signal

_SHARE_READ = 1  # FILE_SHARE_READ
_SHARING_VIOLATION = 32  # ERROR_SHARING_VIOLATION


class Stamp(NamedTuple):
    """Tells apart the files that a camera saves under one name."""

    size: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        """Return the stamp of a file with this status."""
        return cls(status.st_size, status.st_mtime_ns)


def stamps_under(folder: str, prefix: str = "") -> Iterator[tuple[str, Stamp]]:
    """Yield each file with its path from the folder. This is quicker than walking with Path."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_clutter(entry.name):
                continue
            with suppress(FileNotFoundError):  # The camera may delete it at any time.
                if entry.is_dir(follow_symlinks=False):
                    yield from stamps_under(entry.path, f"{prefix}{entry.name}/")
                elif entry.is_file():
                    yield prefix + entry.name, Stamp.of(entry.stat())


def is_being_written(path: Path) -> bool:
    """Ask the system whether a program has the file open for writing. False if it cannot say.

    Some programs set a file's size first, and fill it later. Such a file can look whole.
    """
    if sys.platform == "win32":
        try:
            handle = _winapi.CreateFile(
                str(path), _winapi.GENERIC_READ, _SHARE_READ, 0, _winapi.OPEN_EXISTING, 0, 0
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
