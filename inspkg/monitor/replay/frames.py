"""Finds the frame that a row of a log was decided on. The hash in the log must prove it."""

import os
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from inspkg_gates.errors import NoResult
from inspkg_gates.images.files import read_image_file
from inspkg_gates.images.pixels import Array
from inspkg_gates.logs.folder import array_digest
from inspkg_gates.logs.rows import LogRow
from inspkg_packager.base.documents import sha256


def proven_frame(row: LogRow) -> tuple[Path, bytes | Array]:
    """Return a file and its frame, as bytes or as a gray or BGR array. Or raise NoResult."""
    paths = [path for path in (row.saved_path, row.image and Path(row.image_path)) if path]
    if not paths:
        raise NoResult("The frame was not saved.")
    if not row.image_sha256:
        raise NoResult("The log has no hash to prove that the file is the frame that the line saw.")
    cause = "The saved frame was dropped." if row.saved_frame else "The image file is missing."
    for path in filter(os.path.isfile, paths):
        with suppress(NoResult):
            frame = _frame_with_digest(read_image_file(path), row.image_sha256.lower())
            if frame is not None:
                return path, frame
            cause = "The image file now has another frame."
    raise NoResult(cause)


def _frame_with_digest(data: bytes, digest: str) -> bytes | Array | None:
    order, is_array, _ = digest.partition(":")
    if not is_array:
        return data if sha256(data) == digest else None
    with suppress(cv2.error):
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is not None:
            as_given = pixels[..., ::-1] if order == "rgb" else pixels
            return pixels if array_digest(as_given, order) == digest else None
    return None
