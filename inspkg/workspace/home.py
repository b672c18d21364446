"""A person's own folder: their private key, and what they have seen of each registry."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from platformdirs import user_config_path

from inspkg_packager.base import disk
from inspkg_packager.base.documents import Document, Time, decode, readable
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.base.locks import locked
from inspkg_packager.base.references import Head
from inspkg_packager.signing.keys import PrivateKey, is_encrypted

log = logging.getLogger("inspkg")

AskPassphrase = Callable[[Path], str]


class Seen(Document, frozen=True):
    head: Head
    resumed: Time | None  # when the registry last carried on after a loss, as of then


def no_asking(path: Path) -> str:
    raise Refused(f"{path} has a passphrase.", "Type it at a terminal, or set INSPKG_PASSPHRASE.")


@dataclass(frozen=True)
class Home:
    folder: Path
    ask: AskPassphrase = no_asking

    @classmethod
    def find(cls, folder: Path | str | None = None, ask: AskPassphrase = no_asking) -> Self:
        chosen = folder or os.environ.get("INSPKG_HOME")
        return cls(Path(chosen or user_config_path("inspkg", appauthor=False)).absolute(), ask)

    @property
    def key_path(self) -> Path:
        return self.folder / "key.pem"

    def key(self) -> PrivateKey:
        if not self.key_path.exists():
            raise Refused(
                f"Changes are signed, and you have no key in {self.folder}.",
                "Make one with `inspkg key show -o key.pem`, and have an admin enroll it.",
            )
        if os.name == "posix" and self.key_path.stat().st_mode & 0o077:
            self.key_path.chmod(0o600)
            log.warning(
                "Others could read %s. It is private now; consider a new key.", self.key_path
            )
        return self.read_key(self.key_path)

    def read_key(self, path: Path) -> PrivateKey:
        if not is_encrypted(path):
            return PrivateKey.read(path)
        return PrivateKey.read(path, os.environ.get("INSPKG_PASSPHRASE") or self.ask(path))

    def key_at_hand(self) -> PrivateKey | None:
        """For a rollback, which never waits for a key."""
        try:
            return Home(self.folder).key()
        except (InspkgError, OSError):
            return None

    def ensure_key(self) -> PrivateKey:
        if not self.key_path.exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with locked(self.folder / ".lock", "making a key"):
                if not self.key_path.exists():
                    PrivateKey.generate().write(self.key_path)
        return self.key()

    def renew_key(self, passphrase: str) -> tuple[PrivateKey, Path | None]:
        """Make a new key. The old one is kept under another name, which is returned with it."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        aside = None
        if self.key_path.exists():
            aside = self.folder / f"old-{disk.file_sha256(self.key_path)[:8]}.pem"
            disk.write(aside, self.key_path.read_bytes(), 0o600)
        key = PrivateKey.generate()
        key.write(self.key_path, passphrase=passphrase)
        return key, aside

    def last_seen(self, registry: str) -> Seen | None:
        path = self._seen_path(registry)
        return decode(path.read_bytes(), Seen, str(path)) if path.exists() else None

    def remember(self, registry: str, seen: Seen) -> None:
        with suppress(OSError):  # The entry is committed, so the command has not failed.
            disk.write(self._seen_path(registry), readable(seen))

    def snapshot_path(self, registry: str) -> Path:
        return self.folder / "overviews" / f"{registry[:16]}.json"

    def _seen_path(self, registry: str) -> Path:
        return self.folder / "heads" / f"{registry[:16]}.json"
