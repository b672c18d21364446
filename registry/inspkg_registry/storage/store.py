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
from inspkg_packager.base.errors import BadInput, Refused, needing_server_extra
from inspkg_registry.storage.address import is_url


class Store(ABC):
    """Safe to share between threads."""

    @abstractmethod
    def place(self, digest: str) -> str:
        """Where a person would look for it."""

    @abstractmethod
    def size(self, digest: str) -> int:
        """0 for one that is missing."""

    @abstractmethod
    def chunks(self, digest: str, start: int = 0) -> Iterator[bytes]:
        """Unchecked, and none for one that is missing."""

    @abstractmethod
    def local(self, digest: str) -> AbstractContextManager[Path]:
        """As a file on this machine, unchecked."""

    @abstractmethod
    def _save(self, source: IO[bytes], digest: str) -> None:
        """Durably, and only if `save_checked` accepts it."""

    def put(self, data: bytes) -> str:
        """Storing the same bytes again repairs a damaged copy."""
        digest = sha256(data)
        if not self.size(digest) or not self.holds(digest):
            self._save(io.BytesIO(data), digest)
        return digest

    def put_stream(self, source: IO[bytes], digest: str) -> None:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise Refused(f"{digest!r} is not the name of a stored file.")
        self._save(source, digest)

    def holds(self, digest: str) -> bool:
        found = hashlib.sha256()
        for chunk in self.chunks(digest):
            found.update(chunk)
        return found.hexdigest() == digest

    def read(self, digest: str) -> bytes:
        if sha256(data := b"".join(self.chunks(digest))) != digest:
            raise self.damaged(digest)
        return data

    def damaged(self, digest: str) -> Refused:
        return Refused(
            f"The registry's file {self.place(digest)} is missing or was changed.",
            "Restore it from a backup; `golden set` also puts a golden image back.",
        )


class Folder(Store):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def place(self, digest: str) -> str:
        return str(self._path(digest))

    def size(self, digest: str) -> int:
        path = self._path(digest)
        return path.stat().st_size if path.is_file() else 0

    def chunks(self, digest: str, start: int = 0) -> Iterator[bytes]:
        path = self._path(digest)
        return disk.chunks(path, start) if path.is_file() else iter(())

    def local(self, digest: str) -> AbstractContextManager[Path]:
        if not self.size(digest):
            raise self.damaged(digest)
        return nullcontext(self._path(digest))

    def _save(self, source: IO[bytes], digest: str) -> None:
        is_new_level = not self._path(digest).parent.exists()
        with disk.draft_of(self._path(digest)) as draft:
            save_checked(source, draft, digest)
        if is_new_level:
            disk.sync_folder(self._folder)

    def _path(self, digest: str) -> Path:
        return self._folder / digest[:2] / digest


def save_checked(source: IO[bytes], path: Path, digest: str) -> None:
    if disk.save(source, path) != digest:
        raise Refused(f"The file {digest} is not what its name says.")


def open_store(location: str | None) -> Store:
    if location and location.startswith("s3://"):
        with needing_server_extra("An S3 store"):
            from inspkg_registry.storage.bucket import Bucket
        return Bucket(location)
    if not location or is_url(location):
        raise BadInput(
            "With a database URL, INSPKG_STORE must say where the registry's files are.",
            "Set it to a shared folder, or to s3://BUCKET/PREFIX.",
        )
    return Folder(Path(location).absolute())
