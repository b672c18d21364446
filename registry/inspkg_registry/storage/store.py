"""Images, golden sets, evidence and packages, each kept under its SHA-256.

A package with large files is kept in pieces, so that a model is stored once for all its versions.
Each piece is a stored file of its own, and the file `SHA256.pieces` lists them.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from inspkg_packager.base import disk
from inspkg_packager.base.documents import decode, encode, sha256
from inspkg_packager.base.errors import BadInput, Refused, needing_extra
from inspkg_packager.package.pieces import Piece, with_positions
from inspkg_registry.errors import StoredFileDamaged
from inspkg_registry.storage.address import is_url

PIECES = ".pieces"


class Store(ABC):
    """Keeps files under their SHA-256. It is safe to share between threads."""

    @abstractmethod
    def _place(self, name: str) -> str:
        """Return a file's path or URL."""

    @abstractmethod
    def _size(self, name: str) -> int:
        """Return a file's size in bytes, or 0 if it is missing."""

    @abstractmethod
    def _chunks(self, name: str, start: int = 0) -> Iterator[bytes]:
        """Yield a file's bytes from `start` on. A missing file yields nothing."""

    @abstractmethod
    def _save(self, chunks: Iterable[bytes], name: str) -> None:
        """Write a file durably. If reading the chunks fails, write nothing."""

    # Writing

    def put(self, data: bytes) -> str:
        """Store bytes and return their hash. Storing them again repairs a damaged copy."""
        digest = sha256(data)
        if not self._has_intact(digest):
            self._save([data], digest)
        return digest

    def put_chunks(self, chunks: Iterable[bytes], digest: str) -> None:
        """Store a file, or refuse if it does not have this hash."""
        self._save(_checked(chunks, digest), digest)

    def put_package(self, path: Path, digest: str, pieces: Sequence[Piece]) -> None:
        """Store the pieces of a verified package. This repairs any of them that is damaged."""
        for piece, at in with_positions(pieces):
            if not self._has_intact(piece.sha256):
                self.put_chunks(disk.chunks(path, at.start, at.stop), piece.sha256)
        if len(pieces) > 1:
            self._save([encode(pieces)], digest + PIECES)

    def put_piece_list(self, pieces: Sequence[Piece], digest: str) -> None:
        """Store a package whose pieces are already stored, or refuse if they do not add up."""
        if (
            not self._has_all(pieces)
            or disk.chunks_sha256(self._chunks_of_pieces(pieces)) != digest
        ):
            raise Refused(f"The pieces of the package {digest} do not match its hash.")
        self._save([encode(pieces)], digest + PIECES)
        if self._size(digest) and not self.holds(digest):  # A damaged whole file hides the pieces.
            self.put_chunks(self._chunks_of_pieces(pieces), digest)

    # Reading

    def pieces(self, digest: str) -> Sequence[Piece]:
        """Return the pieces of a package, or none if it is one file or their list is damaged."""
        if not self._size(digest):
            with suppress(Refused):
                return decode(b"".join(self._chunks(digest + PIECES)), list[Piece], "The list")
        return ()

    def size(self, digest: str) -> int:
        """Return the file's size in bytes, or 0 if it is missing."""
        if size := self._size(digest):
            return size
        pieces = self.pieces(digest)
        return sum(piece.size for piece in pieces) if self._has_all(pieces) else 0

    def chunks(self, digest: str, start: int = 0) -> Iterator[bytes]:
        """Yield the file's bytes from `start` on, unchecked. A missing file yields nothing."""
        whole = self._chunks(digest, start)
        if first := next(whole, None):
            yield first
            yield from whole
        else:
            yield from self._chunks_of_pieces(self.pieces(digest), start)

    @contextmanager
    def local(self, digest: str) -> Iterator[Path]:
        """Give the file as a path on this machine, unchecked."""
        if not self.size(digest):
            raise self.damaged(digest)
        with disk.scratch() as folder:
            try:
                with (folder / digest).open("xb") as file:
                    file.writelines(self.chunks(digest))
            except OSError as error:
                error.filename = error.filename or str(folder)  # A failed write names no file.
                raise
            try:
                yield folder / digest
            except Refused as error:
                if self.holds(digest):
                    raise
                raise self.damaged(digest) from error  # Name the stored file, and not its copy.

    def holds(self, digest: str) -> bool:
        """Say whether the file is there and matches its hash."""
        return disk.chunks_sha256(self.chunks(digest)) == digest

    def read(self, digest: str) -> bytes:
        """Return the file's bytes, or refuse if they do not match its hash."""
        data = b"".join(self.chunks(digest))
        if sha256(data) != digest:
            raise self.damaged(digest)
        return data

    def place(self, digest: str) -> str:
        """Return the file's path or URL, for messages. Of several pieces, name a damaged one."""
        if self._size(digest) or not self._size(digest + PIECES):
            return self._place(digest)
        names = (piece.sha256 for piece in self.pieces(digest))
        damaged = next((name for name in names if not self._has_intact(name)), None)
        return self._place(damaged or digest + PIECES)

    def damaged(self, digest: str) -> StoredFileDamaged:
        """Return the error for a file that is missing or was changed."""
        return StoredFileDamaged(self.place(digest))

    def _has_intact(self, digest: str) -> bool:
        return bool(self._size(digest)) and disk.chunks_sha256(self._chunks(digest)) == digest

    def _has_all(self, pieces: Sequence[Piece]) -> bool:
        return all(self._size(piece.sha256) == piece.size for piece in pieces)

    def _chunks_of_pieces(self, pieces: Sequence[Piece], start: int = 0) -> Iterator[bytes]:
        for piece, at in with_positions(pieces):
            if start < at.stop:
                yield from self._chunks(piece.sha256, max(start - at.start, 0))


class Folder(Store):
    """A store in a local or shared folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def local(self, digest: str) -> Iterator[Path]:
        """Give the file as a path on this machine, unchecked. Only pieces need a copy."""
        if self._size(digest):
            yield self._path(digest)
        else:
            with super().local(digest) as copy:
                yield copy

    def _place(self, name: str) -> str:
        return str(self._path(name))

    def _size(self, name: str) -> int:
        path = self._path(name)
        return path.stat().st_size if path.is_file() else 0

    def _chunks(self, name: str, start: int = 0) -> Iterator[bytes]:
        path = self._path(name)
        return disk.chunks(path, start) if path.is_file() else iter(())

    def _save(self, chunks: Iterable[bytes], name: str) -> None:
        is_new_subfolder = not self._path(name).parent.exists()
        with disk.draft_of(self._path(name)) as draft, disk.create(draft) as file:
            file.writelines(chunks)
        if is_new_subfolder:
            disk.sync_folder(self._folder)

    def _path(self, name: str) -> Path:
        return self._folder / name[:2] / name


def open_store(location: str | None) -> Store:
    """Open the store in a folder or at an s3:// URL."""
    if location and location.startswith("s3://"):
        with needing_extra("server", "An S3 store"):
            from inspkg_registry.storage.bucket import Bucket  # noqa: PLC0415 (an extra)
        return Bucket(location)
    if not location or is_url(location):
        raise BadInput(
            "With a database URL, INSPKG_STORE must say where the registry's files are.",
            "Set INSPKG_STORE to a shared folder, or to s3://BUCKET/PREFIX.",
        )
    return Folder(Path(location).absolute())


def _checked(chunks: Iterable[bytes], expected: str) -> Iterator[bytes]:
    """Yield the same chunks, and refuse at their end if they do not have this hash."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
        yield chunk
    if digest.hexdigest() != expected:
        raise Refused(f"The content of the file {expected} does not match the hash in its name.")
