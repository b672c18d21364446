"""A registry, opened by one person."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

from inspkg.workspace.home import AskPassphrase, Home, Seen, no_asking
from inspkg.workspace.location import Location, find_registry, new_registry
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.names import person_name
from inspkg_packager.base.progress import Progress, silent
from inspkg_packager.base.references import Head
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.signing.trust import Roster
from inspkg_packager.signing.updates import Person, Right
from inspkg_registry.ledger.entries import FORMAT, Event, Founded, Resumed
from inspkg_registry.ledger.reading import Ledger
from inspkg_registry.ledger.writing import append
from inspkg_registry.storage.address import Address
from inspkg_registry.storage.database import Database, no_registry
from inspkg_registry.storage.heartbeats import Heartbeat, heartbeats
from inspkg_registry.storage.pending_receipts import PendingReceipts, pending_receipts
from inspkg_registry.storage.store import Store, open_store
from inspkg_registry.views.inspections import Inspections
from inspkg_registry.views.packages import Packages
from inspkg_registry.views.snapshot import LedgerSnapshot


class Workspace:
    """For use from one thread. Any number of processes may share a registry."""

    patience = 5.0  # seconds that a station's folder may stay silent

    def __init__(
        self, address: Address, home: Home, progress: Progress = silent, *, create: bool = False
    ) -> None:
        self.address, self.home, self.progress = address, home, progress
        self.ledger = Ledger(Database(address, create=create))
        self.inspections = Inspections(self.ledger)
        self.packages = Packages(self.ledger)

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
        if workspace.ledger.head is None:  # An `init` or `restore` was cut short.
            raise no_registry(workspace.address)
        workspace.save_snapshot()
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
        address = new_registry(registry)
        folder, store = address.folder, open_store(address.store)
        if folder and own.folder.resolve().is_relative_to(folder.resolve()):
            raise BadInput(f"Your keys in {own.folder} would lie inside the shared registry.")
        key, recovery = own.ensure_key(), PrivateKey.generate()
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        workspace = cls(address, own, create=True)
        workspace.key = key
        founders = (
            Person(name, "admin", key.public.pem),
            Person("recovery key", "recovery", recovery.public.pem),
        )
        with workspace.writing():
            if workspace.ledger.head:
                raise Refused(f"{address} is already a registry.", "See it with: inspkg history")
            append(workspace.ledger, [Founded(FORMAT, founders)], key)
            workspace.claim(store)
            recovery.write(workspace.recovery_key_path)
        return workspace

    @cached_property
    def id(self) -> str:
        return self.ledger.roster().registry

    @cached_property
    def store(self) -> Store:
        store = open_store(self.address.store)
        if self.address.folder is None and not store.size(self.id):
            raise BadInput(
                f"{self.address.store} does not hold the files of {self.address}.",
                "Set INSPKG_STORE as it was for `inspkg init` or `inspkg restore`.",
            )
        return store

    def claim(self, store: Store) -> None:
        """Leave the first entry there, so that nobody's files go to a store of their own."""
        first = self.ledger.stored(1)
        if first and self.address.folder is None:
            store.put(first.payload)

    @property
    def snapshot(self) -> LedgerSnapshot:
        """Up to date at each use."""
        return self._snapshot.current()

    @cached_property
    def _snapshot(self) -> LedgerSnapshot:
        return LedgerSnapshot(self.ledger, self.home.snapshot_path(self.id), self.progress)

    def save_snapshot(self) -> None:
        """Keep the snapshot in the person's own folder, so that the next opening is quick."""
        if data := self.snapshot.to_save():
            with suppress(OSError):  # It only saves time.
                disk.write(self.home.snapshot_path(self.id), data)

    @property
    def roster(self) -> Roster:
        """Who and what is trusted now."""
        return self.ledger.roster()

    def heartbeats(self) -> dict[str, Heartbeat]:
        """Return when each station's agent last called, by the id of the station's key."""
        return heartbeats(self.ledger.database)

    def pending_receipts(self, site: str | None = None) -> list[PendingReceipts]:
        """List the records that a server has kept for a person to decide on."""
        return pending_receipts(self.ledger.database, site)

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

    def record(self, *events: Event) -> None:
        with self.writing():
            append(self.ledger, events, self.key)

    @contextmanager
    def writing(self, *, signing: bool = True) -> Iterator[None]:
        """Nobody else writes until the block ends, and then all of it is recorded or none."""
        if signing:
            _ = self.key  # Nobody should have to wait while a passphrase is typed.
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
