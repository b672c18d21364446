"""Inspects an image, and keeps exactly what was inspected, so that the log can identify it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from time import perf_counter

import numpy as np
from msgspec.structs import replace

from inspkg.line.inspecting.loaded_release import Image, LoadedRelease, Result
from inspkg_gates.errors import NoResult
from inspkg_gates.images.decoding import Color
from inspkg_gates.images.files import read_image_file
from inspkg_gates.images.pixels import Array
from inspkg_gates.logs.folder import array_digest
from inspkg_packager.base import disk
from inspkg_packager.base.documents import sha256

_MOST_BYTES_AT_ONCE = 64 * 2**20  # A larger file is not kept in memory beside its pixels.


@dataclass(frozen=True)
class SeenFrame:
    """A frame that was inspected. Only a very large file is given by its path."""

    content: bytes | Array | Path
    order: Color = "gray"  # of an array's channels
    file_digest: str = ""  # for a path

    @cached_property
    def digest(self) -> str:
        """Return the hash that the log has for this frame."""
        if isinstance(self.content, Path):
            return self.file_digest
        if isinstance(self.content, bytes):
            return sha256(self.content)
        return array_digest(self.content, self.order)


def inspect_frame(
    loaded: LoadedRelease, image: Image, color: Color | None, view: str | None
) -> tuple[Result, SeenFrame | None]:
    """Return the result, and the frame unless there was none that could be read again."""
    began = perf_counter()
    if isinstance(image, str | Path):
        result, frame = _inspect_file(loaded, Path(image), view)
    else:
        result = loaded.inspect(image, color, view)
        frame = frame_in_memory(image, color)
    return replace(result, ms=1000 * (perf_counter() - began)), frame


def frame_in_memory(image: Image, color: Color | None) -> SeenFrame | None:
    """Return bytes or an array as a frame, or None if no image file could have that content."""
    if isinstance(image, bytes):
        return SeenFrame(image)
    if not isinstance(image, np.ndarray) or image.dtype not in (np.uint8, np.uint16):
        return None
    if image.size and image.ndim >= 2 and image.shape[2:] in ((), (1,)):
        return SeenFrame(image)
    if image.size and image.shape[2:] == (3,) and color in ("rgb", "bgr"):
        return SeenFrame(image, color)
    return None


def _inspect_file(
    loaded: LoadedRelease, path: Path, view: str | None
) -> tuple[Result, SeenFrame | None]:
    """Read the file only once, because the camera may replace it at any time."""
    before = _size_and_time(path)
    if before is None or before[0] > _MOST_BYTES_AT_ONCE:
        result = loaded.inspect(path, view=view)
        if before and result.score is not None:
            with suppress(OSError):
                digest = disk.file_sha256(path)
                if _size_and_time(path) == before:
                    return result, SeenFrame(path, file_digest=digest)
        return result, None
    try:
        data = read_image_file(path)
    except NoResult as error:
        return loaded.failed(str(error)), None
    return loaded.inspect(data, view=view), SeenFrame(data)


def _size_and_time(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
