"""Opens image files, and turns any failure into NoResult."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from inspkg_gates.errors import NoResult
from inspkg_packager.base import limits

_MOST_BYTES_AT_ONCE = 32 * 2**20


def read_image_file(path: Path) -> bytes:
    """Return the bytes of an image file, or raise NoResult."""
    with _opened(path) as file:
        return file.read()


@contextmanager
def image_stream(path: Path) -> Iterator[BinaryIO]:
    """Open an image file for decoding. A large file is not kept in memory beside its pixels."""
    with _opened(path) as file:
        before = os.fstat(file.fileno())
        whole = file.read() if before.st_size <= _MOST_BYTES_AT_ONCE else None
    if whole is not None:
        yield io.BytesIO(whole)
        return
    with path.open("rb") as file:
        yield file
        after = os.fstat(file.fileno())
    if (after.st_size, after.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
        raise NoResult("The file was changed while it was being read.")


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        if path.stat().st_size > limits.IMAGE_BYTES:
            raise NoResult(f"The file is too large. The limit is {limits.IMAGE_BYTES:,} bytes.")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise NoResult(f"The file cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise NoResult("The file name is not valid.") from error
