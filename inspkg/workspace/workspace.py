"""A registry, opened by one person.

A workflow reads through `packages`, `inspections`, `roster`, `snapshot` and `store`, and writes
through `record` and `writing`. Only code that works on the ledger as a whole uses `ledger`: an
audit, a backup, a resume, and the queries about the past.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

from inspkg.workspace.errors import LedgerCutOff, RegistryExists, WrongStore
from inspkg.workspace.home import AskPassphrase, Home, Seen, no_asking
from inspkg.workspace.location import Location, find_registry, new_registry
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput, InspkgError
from inspkg_packager.base.names import person_name
from inspkg_packager.base.progress import Progress, silent
from inspkg_packager.base.references import Head
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.signing.trust import Roster
from inspkg_packager.signing.updates import Person, Right
from inspkg_registry.ledger.entries import FORMAT, Event, Founded, Resumed
from inspkg_registry.ledger.reading import FoundEntry, Ledger
from inspkg_registry.ledger.signature_checks import PrecheckedEntry, prechecked_entries
from inspkg_registry.ledger.writing import append
from inspkg_registry.storage.address import Address
from inspkg_registry.storage.database import Database, no_registry
from inspkg_registry.storage.heartbeats import Heartbeat, heartbeats
from inspkg_registry.storage.pending_receipts import (
    PendingReceipts,
    pending_receipts,
    remove_pending,
)
from inspkg_registry.storage.store import Store, open_store
from inspkg_registry.views.inspections import Inspections
from inspkg_registry.views.packages import Packages
from inspkg_registry.views.snapshot import LedgerSnapshot


class Workspace:
    """One person's access to one registry.

    Use a workspace from one thread only. Any number of processes may share a registry.
    """

    folder_timeout = 5.0  # seconds to wait for a station's folder that does not answer

    def __init__(
        self,
        address: Address,
        home: Home,
        progress: Progress = silent,
        *,
        create: bool = False,
        cores: int = 1,
    ) -> None:
        self.address = address
        self.home = home
        self.progress = progress
        self.cores = cores  # With more than one, other processes help to check a long ledger.
        self.ledger = Ledger(Database(address, create=create))
        self.inspections = Inspections(self.ledger)
        self.packages = Packages(self.ledger)
        self._is_writing = False

    @classmethod
    def open(
        cls,
        registry: Location = None,
        *,
        home: Location = None,
        progress: Progress = silent,
        ask: AskPassphrase = no_asking,
        cores: int = 1,
    ) -> Self:
        """Open and check `registry`, else INSPKG_REGISTRY, else the nearest .inspkg folder."""
        workspace = cls(find_registry(registry), Home.find(home, ask), progress, cores=cores)
        if workspace.ledger.head is None:  # Creating or restoring the registry was interrupted.
            raise no_registry(workspace.address)
        workspace._snapshot.current()  # This checks every entry that is new to this person.
        workspace.check_not_cut_off()
        workspace.remember_newest_entry()
        workspace.save_snapshot()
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
        """Create a registry, with you as its first admin."""
        name = person_name(name)
        own_home = Home.find(home, ask)
        address = new_registry(registry)
        folder = address.folder
        store = open_store(address.store)
        if folder and own_home.folder.resolve().is_relative_to(folder.resolve()):
            raise BadInput(
                f"Your keys in {own_home.folder} would be inside the shared registry.",
                "Choose another folder for the registry, or set INSPKG_HOME to a private folder.",
            )
        key = own_home.ensure_key()
        recovery_key = PrivateKey.generate()
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        workspace = cls(address, own_home, create=True)
        workspace.key = key
        founders = (
            Person(name=name, role="admin", public_key=key.public.pem),
            Person(name="recovery key", role="recovery", public_key=recovery_key.public.pem),
        )
        with workspace.writing():
            if workspace.ledger.head:
                raise RegistryExists(str(address))
            append(workspace.ledger, [Founded(FORMAT, founders)], key)
            workspace.mark_store(store)
            recovery_key.write(workspace.recovery_key_path)
        return workspace

    # Reading

    @cached_property
    def id(self) -> str:
        """Return the registry's id, which is the hash of its first entry."""
        return self.roster.registry

    @property
    def head(self) -> Head:
        """Return the number and the hash of the newest ledger entry."""
        head = self.ledger.head
        assert head is not None
        return head

    @property
    def roster(self) -> Roster:
        """Return the keys, the approval rule and the revocations that are valid now."""
        return self.ledger.roster()

    @property
    def snapshot(self) -> LedgerSnapshot:
        """Return the current state of all sites. Each use first reads any new entries."""
        return self._snapshot.current()

    @cached_property
    def _snapshot(self) -> LedgerSnapshot:
        return LedgerSnapshot(
            self.ledger, self.home.snapshot_path(self.id), self.progress, self.cores
        )

    def entries_to_audit(self, after: Head | None) -> Iterator[PrecheckedEntry]:
        """Yield the entries after one entry, or all of them. The snapshot reads them too."""
        snapshot = None
        with suppress(InspkgError):  # The audit will report the cause.
            snapshot = self._snapshot
        for entry in prechecked_entries(self.ledger, after, self.progress, self.cores):
            yield entry
            if snapshot:
                snapshot.read_along(entry)

    @cached_property
    def store(self) -> Store:
        """Return the store of packages, images and evidence. Refuse a store of another registry."""
        store = open_store(self.address.store)
        if self.address.folder is None and not store.size(self.id):
            raise WrongStore(str(self.address.store), str(self.address))
        return store

    def first_entry(self) -> bytes:
        """Return the first ledger entry as it is stored. It names the registry's first keys."""
        first = self.ledger.stored(1)
        assert first is not None
        return first.payload

    def resumes(self) -> list[FoundEntry[Resumed]]:
        """List each time that the registry was resumed after a restore, oldest first."""
        return self.ledger.find(Resumed)

    def heartbeats(self) -> dict[str, Heartbeat]:
        """Return the last contact of each station's agent, by the id of the station's key."""
        return heartbeats(self.ledger.database)

    def pending_receipts(self, site: str | None = None) -> list[PendingReceipts]:
        """List the records that a server has kept for a person to decide on."""
        return pending_receipts(self.ledger.database, site)

    # Signing and writing

    @cached_property
    def key(self) -> PrivateKey:
        """Return the key that signs changes. Assign another key to sign with that one."""
        return self.home.key()

    def key_without_asking(self) -> PrivateKey | None:
        """Return the key if it was already read, or if it needs no passphrase."""
        return self.key if "key" in vars(self) else self.home.key_without_asking()

    @property
    def recovery_key_path(self) -> Path:
        """Return where `create` writes the recovery key."""
        return self.home.folder / f"recovery-{self.id[:12]}.pem"

    def require_right(self, right: Right) -> Person:
        """Return the person who signs, or refuse if their key does not have this right.

        `record` checks the right too. Call this before long work, so that the refusal comes early.
        """
        return self.roster.person(self.key.public.id, right)

    def record(self, *events: Event) -> None:
        """Sign events, and add them to the ledger."""
        with self.writing():
            append(self.ledger, events, self.key)

    @contextmanager
    def writing(self, *, signing: bool = True) -> Iterator[None]:
        """Lock the ledger for a block. Either all of the block's entries are recorded, or none.

        With `signing=False` the block needs no key, unless it calls `record`.
        """
        if signing:
            _ = self.key  # Read it first, so that nobody waits while a passphrase is typed.
        if self._is_writing:  # The outer block has the lock, and has checked the ledger.
            yield
            return
        database = self.ledger.database
        with database.transaction(write=True):
            if self.ledger.head:
                self.check_not_cut_off()
            self._is_writing = True
            try:
                yield
            finally:
                self._is_writing = False
        if not database.in_transaction:
            self.remember_newest_entry()

    def remove_pending_receipts(self, station: str) -> None:
        """Delete the pending records of one station, after a person has decided on them."""
        remove_pending(self.ledger.database, station)

    def mark_store(self, store: Store) -> None:
        """Mark a file store as this registry's, by putting the first ledger entry in it.

        A database URL does not say where its files are. `store` looks for this mark, so that a
        person with a wrong INSPKG_STORE cannot write files where nobody else finds them.
        """
        if self.address.folder is None:
            store.put(self.first_entry())

    # What this person keeps in their own folder

    def check_not_cut_off(self) -> None:
        """Refuse a ledger that no longer contains the newest entry that this person has seen.

        Signatures cannot show that entries were removed from the end. This comparison can. The
        loss is accepted if an admin has resumed the registry since this person saw that entry.
        """
        seen = self.home.last_seen(self.id)
        if seen is None or self.ledger.holds(seen.head):
            return
        resumed = self._last_resumed()
        if resumed is None or (seen.resumed is not None and resumed <= seen.resumed):
            raise LedgerCutOff(seen=seen.head.number, newest=self.head.number)

    def remember_newest_entry(self) -> None:
        """Save the number and hash of the newest entry, for `check_not_cut_off` to compare."""
        seen = self.home.last_seen(self.id)
        head = self.head
        if seen and seen.head == head:
            return
        resumed = self._last_resumed()
        is_newer = not seen or head.number > seen.head.number or resumed != seen.resumed
        if is_newer and self.ledger.find(number=head.number):  # This checks its signature.
            self.home.remember(self.id, Seen(head, resumed))

    def save_snapshot(self) -> None:
        """Save the snapshot in the person's own folder, so that the next opening is quick."""
        if data := self.snapshot.to_save():
            with suppress(OSError):  # It only saves time.
                disk.write(self.home.snapshot_path(self.id), data)

    def _last_resumed(self) -> datetime | None:
        found = self.ledger.latest(Resumed)
        return found.time if found else None
