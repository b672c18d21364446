"""Provides a lock between processes. The system releases the lock if its process dies."""

import getpass
import os
import socket
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from inspkg_packager.base.errors import EnvironmentFailure
from inspkg_packager.base.progress import sign_of_life

WAIT_SECONDS = 60
_STEP_SECONDS = 0.5
_NOTE_CHARACTERS = 300


class LockHeld(EnvironmentFailure):
    """Another process did not release a lock in time."""


def account_name() -> str | None:
    """Return the name of this process's account. A container or a service may have none."""
    try:
        return getpass.getuser()
    except (OSError, KeyError, ImportError):  # Before Python 3.13, the error depends on the system.
        return None


def login() -> tuple[str, str]:
    """Return the account and the host that this process runs on."""
    return account_name() or "unknown", socket.gethostname()


@contextmanager
def locked(path: Path, purpose: str, seconds: float | None = None) -> Iterator[None]:
    """Take the lock, and write a note beside it that says who has the lock and why."""
    note = path.with_name(f"{path.name}.holder")
    with _acquire(path, note, WAIT_SECONDS if seconds is None else seconds):
        account, host = login()
        since = f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S %z}"
        holder = f"{account}@{host} (process {os.getpid()}, {purpose}) since {since}"
        with suppress(OSError):  # A full disk must not stop the work.
            note.unlink(missing_ok=True)  # The old note may belong to another account.
            note.write_text(holder, encoding="utf-8", errors="replace")
        try:
            yield
        finally:
            with suppress(OSError):
                note.unlink()


def _acquire(path: Path, note: Path, seconds: float) -> AbstractContextManager[object]:
    """Wait for the lock in short steps, so that the wait does not look like a stalled disk."""
    lock = FileLock(path, mode=0o666)
    deadline = time.monotonic() + seconds
    while True:
        seconds_left = max(0, deadline - time.monotonic())
        try:
            return lock.acquire(min(_STEP_SECONDS, seconds_left))
        except Timeout as error:
            sign_of_life.get()()
            if time.monotonic() >= deadline:
                raise LockHeld(
                    f"{path.parent} is locked by {_holder(note)}.",
                    "Wait until that command finishes, or end its process. Then try again.",
                ) from error


def _holder(note: Path) -> str:
    with suppress(OSError), note.open(encoding="utf-8", errors="replace") as file:
        if holder := file.read(_NOTE_CHARACTERS):
            return holder
    return "an unknown program, possibly an older inspkg"
