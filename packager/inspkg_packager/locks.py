"""A lock between processes, which the system releases if its holder dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from inspkg_packager.errors import EnvironmentFailure

WAIT_SECONDS = 60


@contextmanager
def locked(path: Path) -> Iterator[None]:
    try:
        held = FileLock(path, mode=0o666).acquire(timeout=WAIT_SECONDS)
    except Timeout as error:
        raise EnvironmentFailure(
            f"Another inspkg command has been busy in {path.parent} for {WAIT_SECONDS} seconds.",
            "Let it finish, then try again.",
        ) from error
    with held:
        yield
