"""Finds and opens image files, and skips the files that Windows, macOS and editors add."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from inspkg_gates.errors import NoResult
from inspkg_packager.base import limits

_MOST_BYTES_AT_ONCE = 32 * 2**20

# Formats that inspkg cannot read count too: they must give ERROR, and not be skipped.
_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".dib", ".tif", ".tiff"),
    *(".gif", ".webp", ".heic", ".avif", ".jp2", ".jxl", ".pgm", ".ppm", ".raw", ".dng"),
    *(".pnm", ".pbm", ".exr", ".hdr", ".dcm", ".tga", ".heif"),
)
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")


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


def is_litter(name: str) -> bool:
    """Return whether a file or folder was added by an operating system or an editor."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def images_under(folder: Path) -> list[Path]:
    """Return the image files in a folder and its subfolders, sorted by path."""
    found = []
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if not is_litter(name)]
        found += [
            Path(parent, name)
            for name in files
            if not is_litter(name) and _is_image(Path(parent, name))
        ]
    return sorted(found)


def _is_image(path: Path) -> bool:
    if path.suffix.lower() in _SUFFIXES:
        return True
    if path.suffix.lower() == ".db" or not path.is_file():  # Explorer keeps Thumbs.db locked.
        return False
    with path.open("rb") as file:
        return file.read(4).startswith(_SIGNATURES)


def _raise(error: OSError) -> None:
    raise error
