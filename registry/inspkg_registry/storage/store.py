"""Images, golden sets, evidence and packages, each kept under its SHA-256."""

import hashlib
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO

from inspkg_packager.base import disk
from inspkg_packager.base.documents import sha256
from inspkg_packager.base.errors import BadInput, Refused, needing_extra
from inspkg_registry.errors import StoredFileDamaged
from inspkg_registry.storage.address import is_url


class Store(ABC):
    """Keeps files under their SHA-256. It is safe to share between threads."""

    @abstractmethod
    def place(self, digest: str) -> str:
        """Return the file's path or URL, for messages."""

    @abstractmethod
    def size(self, digest: str) -> int:
        """Return the file's size in bytes, or 0 if it is missing."""

    @abstractmethod
    def chunks(self, digest: str, start: int = 0) -> Iterator[bytes]:
        """Yield the file's bytes from `start` on, unchecked. A missing file yields nothing."""

    @abstractmethod
    def local(self, digest: str) -> AbstractContextManager[Path]:
        """Give the file as a path on this machine, unchecked."""

    @abstractmethod
    def _save(self, source: IO[bytes], digest: str) -> None:
        """Write a file durably, but only if `save_checked` accepts it."""

    def put(self, data: bytes) -> str:
        """Store bytes and return their hash. Storing them again repairs a damaged copy."""
        digest = sha256(data)
        if not self.size(digest) or not self.holds(digest):
            self._save(io.BytesIO(data), digest)
        return digest

    def put_stream(self, source: IO[bytes], digest: str) -> None:
        """Store a file, or refuse if it does not have this hash."""
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise Refused(f"{digest!r} is not the name of a stored file.")
        self._save(source, digest)

    def holds(self, digest: str) -> bool:
        """Say whether the file is there and matches its hash."""
        found = hashlib.sha256()
        for chunk in self.chunks(digest):
            found.update(chunk)
        return found.hexdigest() == digest

    def read(self, digest: str) -> bytes:
        """Return the file's bytes, or refuse if they do not match its hash."""
        data = b"".join(self.chunks(digest))
        if sha256(data) != digest:
            raise self.damaged(digest)
        return data

    def damaged(self, digest: str) -> StoredFileDamaged:
        """Return the error for a file that is missing or was changed."""
        return StoredFileDamaged(self.place(digest))


class Folder(Store):
    """A store in a local or shared folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def place(self, digest: str) -> str:
        """Return the file's path or URL, for messages."""
        return str(self._path(digest))

    def size(self, digest: str) -> int:
        """Return the file's size in bytes, or 0 if it is missing."""
        path = self._path(digest)
        return path.stat().st_size if path.is_file() else 0

    def chunks(self, digest: str, start: int = 0) -> Iterator[bytes]:
        """Yield the file's bytes from `start` on, unchecked. A missing file yields nothing."""
        path = self._path(digest)
        return disk.chunks(path, start) if path.is_file() else iter(())

    def local(self, digest: str) -> AbstractContextManager[Path]:
        """Give the file as a path on this machine, unchecked."""
        if not self.size(digest):
            raise self.damaged(digest)
        return nullcontext(self._path(digest))

    def _save(self, source: IO[bytes], digest: str) -> None:
        is_new_subfolder = not self._path(digest).parent.exists()
        with disk.draft_of(self._path(digest)) as draft:
            save_checked(source, draft, digest)
        if is_new_subfolder:
            disk.sync_folder(self._folder)

    def _path(self, digest: str) -> Path:
        return self._folder / digest[:2] / digest


def save_checked(source: IO[bytes], path: Path, digest: str) -> None:
    """Write a stream to a file, and refuse if it does not have this hash."""
    if disk.save(source, path) != digest:
        raise Refused(f"The content of the file {digest} does not match the hash in its name.")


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
