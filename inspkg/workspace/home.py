"""A person's own folder: their private key, and what they have seen of each registry."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from platformdirs import user_config_path

from inspkg.workspace.errors import NoKey, PassphraseNeeded
from inspkg_packager.base import disk
from inspkg_packager.base.documents import Document, Time, decode, readable
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.base.locks import locked
from inspkg_packager.base.references import Head
from inspkg_packager.signing.keys import PrivateKey, is_encrypted

log = logging.getLogger("inspkg")

AskPassphrase = Callable[[Path], str]

_PRIVATE_FILE = 0o600
_PRIVATE_FOLDER = 0o700
_OPEN_TO_OTHERS = 0o077


class Seen(Document, frozen=True):
    """The newest ledger entry that a person has seen of one registry."""

    head: Head
    resumed: Time | None  # the time of the registry's last resume before that entry


def no_asking(path: Path) -> str:
    """Refuse to ask for a passphrase. This is the default where there is no terminal."""
    raise PassphraseNeeded(path)


@dataclass(frozen=True)
class Home:
    """The folder that contains one person's keys and notes. It is never shared."""

    folder: Path
    ask: AskPassphrase = no_asking

    @classmethod
    def find(cls, folder: Path | str | None = None, ask: AskPassphrase = no_asking) -> Self:
        """Use `folder`, else INSPKG_HOME, else the user's configuration folder."""
        chosen = folder or os.environ.get("INSPKG_HOME")
        return cls(Path(chosen or user_config_path("inspkg", appauthor=False)).absolute(), ask)

    @property
    def key_path(self) -> Path:
        """Return the path of the person's private key."""
        return self.folder / "key.pem"

    def key(self) -> PrivateKey:
        """Read the person's key, and make its file private if others could read it."""
        if not self.key_path.exists():
            raise NoKey(self.folder)
        if os.name == "posix" and self.key_path.stat().st_mode & _OPEN_TO_OTHERS:
            self.key_path.chmod(_PRIVATE_FILE)
            log.warning(
                "Other users could read your key %s. The file is private now. "
                "If someone may have copied it, replace the key.",
                self.key_path,
            )
        return self.read_key(self.key_path)

    def read_key(self, path: Path) -> PrivateKey:
        """Read any private key. Its passphrase comes from INSPKG_PASSPHRASE, or is asked for."""
        if not is_encrypted(path):
            return PrivateKey.read(path)
        return PrivateKey.read(path, os.environ.get("INSPKG_PASSPHRASE") or self.ask(path))

    def key_without_asking(self) -> PrivateKey | None:
        """Return the key if it can be read without asking. A rollback never waits for a key."""
        try:
            return Home(self.folder).key()
        except (InspkgError, OSError):
            return None

    def ensure_key(self) -> PrivateKey:
        """Return the person's key, after creating it if there is none."""
        if not self.key_path.exists():
            self.folder.mkdir(mode=_PRIVATE_FOLDER, parents=True, exist_ok=True)
            with locked(self.folder / ".lock", "making a key"):
                if not self.key_path.exists():
                    PrivateKey.generate().write(self.key_path)
        return self.key()

    def renew_key(self, passphrase: str) -> tuple[PrivateKey, Path | None]:
        """Create a new key. Return it, and the path where the old key is now kept."""
        self.folder.mkdir(mode=_PRIVATE_FOLDER, parents=True, exist_ok=True)
        old_path = None
        if self.key_path.exists():
            old_path = self.folder / f"old-{disk.file_sha256(self.key_path)[:8]}.pem"
            disk.write(old_path, self.key_path.read_bytes(), _PRIVATE_FILE)
        key = PrivateKey.generate()
        key.write(self.key_path, passphrase=passphrase)
        return key, old_path

    def last_seen(self, registry: str) -> Seen | None:
        """Return the newest entry that this person has seen of a registry."""
        path = self._seen_path(registry)
        return decode(path.read_bytes(), Seen, str(path)) if path.exists() else None

    def remember(self, registry: str, seen: Seen) -> None:
        """Save the newest entry that this person has seen of a registry."""
        with suppress(OSError):  # The entry is committed, so the command has not failed.
            disk.write(self._seen_path(registry), readable(seen))

    def snapshot_path(self, registry: str) -> Path:
        """Return where this person keeps their snapshot of a registry's ledger."""
        return self.folder / "overviews" / f"{registry[:16]}.json"

    def _seen_path(self, registry: str) -> Path:
        return self.folder / "heads" / f"{registry[:16]}.json"
