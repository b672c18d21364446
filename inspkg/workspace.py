"""A registry, opened by one person."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

from inspkg.home import AskPassphrase, Home, Seen, no_asking
from inspkg_packager.errors import BadInput, Refused
from inspkg_packager.keys import PrivateKey
from inspkg_packager.manifest import Head
from inspkg_packager.names import person_name
from inspkg_packager.progress import Progress, silent
from inspkg_packager.updates import Person, Right
from inspkg_registry.database import Database
from inspkg_registry.entries import FORMAT, Event, Founded, Resumed
from inspkg_registry.ledger import Ledger
from inspkg_registry.store import Store

FOLDER = ".inspkg"
_DATABASE = "ledger.sqlite"

Location = Path | str | None


class Workspace:
    """For use from one thread. Any number of processes may share a registry."""

    def __init__(self, folder: Path, home: Home, progress: Progress = silent) -> None:
        self.folder, self.home, self.progress = folder, home, progress
        self.ledger = Ledger(Database(folder / _DATABASE))
        self.store = Store(folder / "files")

    @classmethod
    def open(
        cls,
        registry: Location = None,
        *,
        home: Location = None,
        progress: Progress = silent,
        ask: AskPassphrase = no_asking,
    ) -> Self:
        """Open `registry`, else INSPKG_REGISTRY, else the nearest .inspkg folder upward."""
        workspace = cls(find_registry(registry), Home.find(home, ask), progress)
        workspace.ledger.check_links()
        workspace.check_tail()
        workspace.remember_head()
        return workspace

    @classmethod
    def create(
        cls,
        registry: Location = None,
        *,
        name: str,
        home: Location = None,
        ask: AskPassphrase = no_asking,
    ) -> Self:
        """Found a registry, with you as its first admin."""
        name, own = person_name(name), Home.find(home, ask)
        folder = new_registry_folder(registry)
        if own.folder.resolve().is_relative_to(folder.resolve()):
            raise BadInput(f"Your keys in {own.folder} would lie inside the shared registry.")
        key, recovery = own.ensure_key(), PrivateKey.generate()
        folder.mkdir(parents=True, exist_ok=True)
        workspace = cls(folder, own)
        workspace.key = key
        founders = (
            Person(name, "admin", key.public.pem),
            Person("recovery key", "recovery", recovery.public.pem),
        )
        with workspace.writing():
            if workspace.ledger.head:
                raise Refused(f"{folder} is already a registry.", "See it with: inspkg history")
            workspace.ledger.append(Founded(FORMAT, founders), key)
            recovery.write(workspace.recovery_key_path)
        return workspace

    @cached_property
    def id(self) -> str:
        return self.ledger.roster().registry

    @property
    def head(self) -> Head:
        head = self.ledger.head
        assert head is not None
        return head

    @property
    def recovery_key_path(self) -> Path:
        return self.home.folder / f"recovery-{self.id[:12]}.pem"

    @cached_property
    def key(self) -> PrivateKey:
        return self.home.key()

    def me(self, right: Right) -> Person:
        """Ask before long work, so that a missing right is not found out at its end."""
        return self.ledger.roster().person(self.key.public.id, right)

    def record(self, event: Event) -> None:
        with self.writing():
            self.ledger.append(event, self.key)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Nobody else writes until the block ends, and then all of it is recorded or none."""
        with self.ledger.database.transaction(write=True):
            if self.ledger.head:
                self.check_tail()
            yield
        if not self.ledger.database.in_transaction:
            self.remember_head()

    def check_tail(self) -> None:
        seen, resumed = self.home.last_seen(self.id), self._last_resumed()
        excused = seen and resumed and (seen.resumed is None or resumed > seen.resumed)
        if seen and not excused and not self.ledger.holds(seen.head):
            raise Refused(
                f"You have seen ledger entry {seen.head.number}, and this registry, which ends at "
                f"{self.head.number}, no longer holds it: it was cut off, or is another copy.",
                "Use the current registry. After a restore, an admin carries on with "
                "`inspkg resume`. Rollback with --station still works.",
            )

    def remember_head(self) -> None:
        seen, now = self.home.last_seen(self.id), Seen(self.head, self._last_resumed())
        is_newer = not seen or now.head.number > seen.head.number or now.resumed != seen.resumed
        if is_newer and self.ledger.find(number=now.head.number):  # which checks its signature
            self.home.remember(self.id, now)

    def _last_resumed(self) -> datetime | None:
        found = self.ledger.latest(Resumed)
        return found.time if found else None


def new_registry_folder(registry: Location = None) -> Path:
    return (_chosen(registry) or Path(FOLDER)).absolute()


def find_registry(registry: Location = None) -> Path:
    if chosen := _chosen(registry):
        places, where = [chosen, chosen / FOLDER], f"at {chosen}"
    else:
        here = Path.cwd()
        places, where = [folder / FOLDER for folder in (here, *here.parents)], "here or above"
    for place in places:
        if (place / _DATABASE).is_file():
            return place.absolute()
    raise BadInput(
        f"There is no registry {where}.",
        "Make one with `inspkg init`, or name one with --registry. "
        "At a line PC, use --station DIR; to check a package, --key PEM.",
    )


def _chosen(registry: Location) -> Path | None:
    chosen = registry or os.environ.get("INSPKG_REGISTRY")
    if chosen and "://" in str(chosen):
        raise BadInput("The registry must be a folder; database URLs are not supported.")
    return Path(chosen) if chosen else None
