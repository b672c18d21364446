"""Reserves disk space at a station, so that a full disk does not stop a rollback."""

import os
from collections.abc import Callable
from pathlib import Path

from inspkg_packager.base import disk

FOLDER = "reserve"
PIECES = 8
_PIECE_BYTES = 128 * 2**10


def fill(station: Path) -> None:
    """Write the missing pieces of the reserve. Raise OSError if there is no space for them."""
    for piece in _pieces(station):
        if not piece.exists():
            disk.write(piece, os.urandom(_PIECE_BYTES))  # A disk could compress zeros.


def spending(station: Path, write: Callable[[], None], *, keep: int = 0) -> None:
    """Call `write`. Each time the disk is full, delete one piece, until `keep` pieces are left."""
    while True:
        try:
            write()
            return
        except OSError as error:
            left = [piece for piece in _pieces(station) if piece.exists()]
            if not disk.is_full(error) or len(left) <= keep:
                raise
            left[-1].unlink(missing_ok=True)


def _pieces(station: Path) -> list[Path]:
    return [station / FOLDER / str(number) for number in range(1, PIECES + 1)]
