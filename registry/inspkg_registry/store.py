"""Images, golden sets, evidence and packages, each kept under its SHA-256."""

import re
from pathlib import Path
from typing import IO

from inspkg_packager import disk
from inspkg_packager.documents import sha256
from inspkg_packager.errors import Refused


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, digest: str) -> Path:
        return self.folder / digest[:2] / digest

    def put(self, data: bytes) -> str:
        """Storing the same bytes again repairs a damaged copy."""
        digest = sha256(data)
        if not self.holds(digest):
            disk.write(self.path(digest), data)
        return digest

    def put_stream(self, source: IO[bytes], digest: str) -> None:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise Refused(f"{digest!r} is not the name of a stored file.")
        with disk.draft_of(self.path(digest)) as draft:
            if disk.save(source, draft) != digest:
                raise Refused(f"The file {digest} is not what its name says.")
        disk.sync_folder(self.folder)

    def size(self, digest: str) -> int:
        path = self.path(digest)
        return path.stat().st_size if path.is_file() else 0

    def holds(self, digest: str) -> bool:
        path = self.path(digest)
        return path.is_file() and disk.file_sha256(path) == digest

    def read(self, digest: str) -> bytes:
        path = self.path(digest)
        if not path.is_file() or sha256(data := path.read_bytes()) != digest:
            raise Refused(
                f"The registry's file {path} is missing or was changed.",
                "Restore it from a backup; `golden set` also puts a golden image back.",
            )
        return data
