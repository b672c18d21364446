"""Divides a package's bytes into pieces, so that versions with the same model can share it.

Each large file in the package is one piece, and so are the bytes between two such files.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from inspkg_packager.base import disk
from inspkg_packager.base.documents import Document, Sha256
from inspkg_packager.package.archive import ArchiveReader

LARGE_BYTES = 2**20


class Piece(Document, frozen=True):
    """Some consecutive bytes of a package."""

    sha256: Sha256
    size: int


def pieces_of(path: Path, digests: Mapping[str, str]) -> list[Piece]:
    """Divide a verified package. `digests` has the hash of each file in it."""
    with path.open("rb") as file:
        members = ArchiveReader(file).members
    pieces = []
    position = 0
    for member in members:
        if member.size >= LARGE_BYTES:
            pieces.append(_piece_between(path, position, member.start))
            pieces.append(Piece(sha256=digests[member.name], size=member.size))
            position = member.end
    return [*pieces, _piece_between(path, position, path.stat().st_size)]


def with_positions(pieces: Iterable[Piece]) -> Iterator[tuple[Piece, range]]:
    """Yield each piece with the positions of its bytes in the package."""
    start = 0
    for piece in pieces:
        yield piece, range(start, start + piece.size)
        start += piece.size


def _piece_between(path: Path, start: int, stop: int) -> Piece:
    return Piece(sha256=disk.chunks_sha256(disk.chunks(path, start, stop)), size=stop - start)
