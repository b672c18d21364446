"""A lock between processes, which the system releases if its holder dies."""

import getpass
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from inspkg_packager.base.errors import EnvironmentFailure
from inspkg_packager.base.progress import sign_of_life

WAIT_SECONDS = 60
_LOOK_SECONDS = 0.5


class LockHeld(EnvironmentFailure):
    """Another process did not give a lock up in time."""


def login() -> tuple[str, str]:
    """The account and the host that this process runs on."""
    try:
        account = getpass.getuser()
    except (OSError, KeyError):  # A container's user may have no name, and must still roll back.
        account = "unknown"
    return account, socket.gethostname()


@contextmanager
def locked(path: Path, purpose: str, seconds: float | None = None) -> Iterator[None]:
    """Hold the lock, with a note beside it that tells others who holds it and what for."""
    note = path.with_name(f"{path.name}.holder")
    lock = FileLock(path, mode=0o666)
    deadline = time.monotonic() + (WAIT_SECONDS if seconds is None else seconds)
    while True:
        try:
            held = lock.acquire(min(_LOOK_SECONDS, max(0, deadline - time.monotonic())))
            break
        except Timeout as error:
            sign_of_life.get()()
            if time.monotonic() >= deadline:
                raise LockHeld(
                    f"{path.parent} is locked by {_holder(note)}.",
                    "Let that command finish, or end its process. Then try again.",
                ) from error
    with held:
        account, host = login()
        since = f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S %z}"
        holder = f"{account}@{host} (process {os.getpid()}, {purpose}) since {since}"
        with suppress(OSError):  # A full disk must not stop the work.
            note.unlink(missing_ok=True)  # It may be another account's.
            note.write_text(holder, encoding="utf-8", errors="replace")
        try:
            yield
        finally:
            with suppress(OSError):
                note.unlink()


def _holder(note: Path) -> str:
    with suppress(OSError), note.open(encoding="utf-8", errors="replace") as file:
        if holder := file.read(300):
            return holder
    return "a program that left no name, such as an older inspkg"
