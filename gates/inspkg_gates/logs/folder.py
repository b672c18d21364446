"""What inspkg writes into a log folder: logs, saved frames, and a record of what was dropped."""

import hashlib
from pathlib import Path

import msgspec
import numpy as np

from inspkg_gates.images.pixels import Array
from inspkg_packager.base.documents import decode

# Every log from inspkg begins with these columns, and a reader knows such a log by them.
OWN_COLUMNS = (
    *("time", "site", "package", "image", "part", "view"),
    *("score", "decision", "defect", "ms"),
)
FRAMES = "frames"  # a folder, with one folder for each day
DROPPED = "dropped.json"
NOT_AN_IMAGE = ".bin"  # the suffix of a saved frame that has no known format


class Dropped(msgspec.Struct, omit_defaults=True):
    """What is missing from one day."""

    frames_deleted: int = 0
    frames_not_saved: int = 0
    logs_deleted: list[str] = []


def read_dropped(folder: Path) -> dict[str, Dropped]:
    """Return what a log folder has dropped, by day."""
    path = folder / DROPPED
    return decode(path.read_bytes(), dict[str, Dropped], str(path)) if path.exists() else {}


def array_digest(array: Array, order: str) -> str:
    """Return what a log has in place of a file's hash for an array, such as "bgr:1f3a...".

    The channels are hashed in the camera's order, because changing the order would be slow.
    """
    digest = hashlib.sha256(f"{array.shape[0]}x{array.shape[1]}".encode())
    digest.update(np.ascontiguousarray(array).data)
    return f"{order}:{digest.hexdigest()}"
