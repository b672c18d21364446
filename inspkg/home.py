"""A person's own folder: their private key, and the newest ledger entry that they have seen."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from platformdirs import user_config_path

from inspkg_packager import disk
from inspkg_packager.documents import decode, readable
from inspkg_packager.errors import Refused
from inspkg_packager.keys import PrivateKey
from inspkg_packager.locks import locked
from inspkg_packager.manifest import Head


@dataclass(frozen=True)
class Home:
    folder: Path

    @classmethod
    def find(cls, folder: Path | str | None = None) -> Self:
        chosen = folder or os.environ.get("INSPKG_HOME")
        return cls(Path(chosen or user_config_path("inspkg", appauthor=False)).absolute())

    @property
    def key_path(self) -> Path:
        return self.folder / "key.pem"

    def key(self) -> PrivateKey:
        if not self.key_path.exists():
            raise Refused(
                f"Changes are signed, and you have no key in {self.folder}.",
                "Make one with `inspkg key show -o key.pem`, and have an admin enroll it.",
            )
        return PrivateKey.read(self.key_path)

    def ensure_key(self) -> PrivateKey:
        if not self.key_path.exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with locked(self.folder / ".lock"):
                if not self.key_path.exists():
                    PrivateKey.generate().write(self.key_path)
        return self.key()

    def head_path(self, registry: str) -> Path:
        return self.folder / "heads" / f"{registry[:16]}.json"

    def last_seen(self, registry: str) -> Head | None:
        path = self.head_path(registry)
        return decode(path.read_bytes(), Head, str(path)) if path.exists() else None

    def remember(self, registry: str, head: Head) -> None:
        seen = self.last_seen(registry)
        if seen is None or head.number > seen.number:
            with suppress(OSError):  # The entry is committed, so the command has not failed.
                disk.write(self.head_path(registry), readable(head))
