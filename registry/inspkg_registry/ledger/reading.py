"""Reads the ledger. Every entry that a query returns has had its signature checked."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar, cast, get_args

from sqlalchemy import select

from inspkg_packager.base.errors import NeedsNewerInspkg, Refused
from inspkg_packager.base.references import Head
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.trust import Roster
from inspkg_registry.ledger import queries, rules
from inspkg_registry.ledger.entries import (
    Entry,
    Event,
    SiteAdded,
    StoredEntry,
    Updated,
)
from inspkg_registry.ledger.index import index_of
from inspkg_registry.storage.database import Database
from inspkg_registry.storage.tables import ENTRY, INDEX, sortable

E = TypeVar("E", bound=Event, covariant=True)

IndexRow = dict[str, Any]


@dataclass(frozen=True)
class FoundEntry(Generic[E]):
    number: int
    time: datetime
    signer: str
    event: E


class Ledger:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.checked_before: set[StoredEntry] = set()  # by this reader, byte for byte
        self._roster: Roster | None = None
        self._roster_from: list[str] = []
        self._roster_until = 0
        self._station_keys: dict[tuple[str, str], PublicKey] = {}

    @property
    def head(self) -> Head | None:
        rows = self._select(queries.NEWEST)
        return rows[0].head if rows else None

    def stored(self, number: int) -> StoredEntry | None:
        rows = self._select(queries.NUMBERED, {"number": number})
        return rows[0] if rows else None

    def holds(self, head: Head) -> bool:
        stored = self.stored(head.number)
        return stored is not None and stored.hash == head.hash

    def roster(self) -> Roster:
        """Who and what is trusted as of now."""
        updates = self._matching([Updated])
        # Kept only while it is from the same entries: a transaction may have been undone.
        if self._roster is None or self._roster_from != [stored.hash for stored in updates]:
            with blaming(1):
                if (first := self.stored(1)) is None:
                    raise Refused("It is missing.")
                roster = rules.founding_roster(first)
            for stored in updates:
                with blaming(stored.number):
                    event = rules.authenticate(stored, roster, lambda _site, _key: None).event
                    if not isinstance(event, Updated):
                        raise Refused("The index is wrong about it.")
                    roster.take(event.signed, stored.number)
            self._roster, self._roster_from = roster, [stored.hash for stored in updates]
        return self._roster

    def find(
        self,
        *kinds: type[E],
        since: datetime | None = None,
        until: datetime | None = None,
        last: int | None = None,
        before: int | None = None,
        **equal: str | int | None,
    ) -> list[FoundEntry[E]]:
        """Entries, oldest first, whose index columns equal the values that are not None."""
        wanted = {column: value for column, value in equal.items() if value is not None}
        period = {"since": since and sortable(since), "until": until and sortable(until)}
        if not kinds and wanted.keys() - {"number"}:
            kinds = get_args(Event)  # Every index of the database begins with the kind.
        found = []
        with self.database.transaction():
            for stored in self._matching(kinds, last, before=before, **period, **wanted):
                entry = self.authenticated(stored, self.station_key)
                with blaming(stored.number):
                    of_kind = not kinds or isinstance(entry.event, kinds)
                    if not of_kind or (wanted and not wanted.items() <= index_of(entry).items()):
                        raise Refused("The index is wrong about it.")
                found.append(
                    FoundEntry(entry.number, entry.time, entry.signer, cast(E, entry.event))
                )
        return found

    def latest(
        self, *kinds: type[E], until: datetime | None = None, **equal: str | int | None
    ) -> FoundEntry[E] | None:
        found = self.find(*kinds, since=None, until=until, last=1, before=None, **equal)
        return found[0] if found else None

    def signed_after(self, number: int) -> datetime | None:
        """When a person next signed an entry."""
        with self.database.transaction() as connection:
            time = connection.scalar(queries.SIGNED_AFTER, {"after": number})
        return datetime.fromisoformat(time) if time else None

    def time_of(self, head: Head) -> datetime | None:
        """None for an entry that was lost in a restore."""
        with self.database.transaction() as connection:
            time = connection.scalar(queries.TIME_OF, {"number": head.number, "hash": head.hash})
        return datetime.fromisoformat(time) if time else None

    def walk(self, after: int | None = None) -> Iterator[tuple[StoredEntry, IndexRow | None]]:
        """Every entry with its index row, unchecked. In batches, so that writers get their turn."""
        while batch := self._indexed(queries.WALK, after=-(2**31) if after is None else after):
            yield from batch
            after = batch[-1][0].number

    def of_kinds(self, kinds: Iterable[type[Event]]) -> list[tuple[StoredEntry, IndexRow | None]]:
        """Unchecked, oldest first, and at no cost for the entries of other kinds."""
        found = self._indexed(queries.OF_KINDS, kinds=[kind.kind() for kind in kinds])
        return sorted(found, key=lambda row: row[0].number)

    def linked(self, previous: Head | None = None) -> Iterator[tuple[StoredEntry, IndexRow]]:
        """The entries after `previous`. Refuses if one was taken out, or the index hides it."""
        for stored, index in self.walk(previous.number if previous else None):
            with blaming(stored.number):
                entry = rules.parse(stored)
                rules.check_link(entry, previous)
                if index is None or index != index_of(entry):
                    raise Refused("The index is wrong about it.")
            yield stored, index
            previous = stored.head

    def check_links(self) -> None:
        deque(self.linked(), maxlen=0)

    def authenticated(self, stored: StoredEntry, station_keys: rules.StationKeys) -> Entry:
        with blaming(stored.number):
            if stored in self.checked_before:
                return rules.parse(stored)
        roster = self._roster_for(stored.number)
        with blaming(stored.number):
            return rules.authenticate(stored, roster, station_keys)

    def stray_index_rows(self) -> int:
        query = select(INDEX).where(INDEX.c.number.not_in(select(ENTRY.c.number)))
        with self.database.transaction() as connection:
            return len(connection.execute(query).all())

    def _roster_for(self, number: int) -> Roster:
        """An entry is judged by the updates before it, so newer ones need not be looked for."""
        if self._roster is None or number > self._roster_until:
            self._roster_until = head.number if (head := self.head) else 0
            return self.roster()
        return self._roster

    def station_key(self, site: str, key_id: str) -> PublicKey | None:
        if (site, key_id) not in self._station_keys:
            if (added := self.latest(SiteAdded, site=site, station=key_id)) is None:
                return None
            self._station_keys[site, key_id] = PublicKey.from_pem(added.event.public_key)
        return self._station_keys[site, key_id]

    def _matching(
        self, kinds: Sequence[type[E]], last: int | None = None, **values: object
    ) -> list[StoredEntry]:
        given = {name: value for name, value in values.items() if value is not None}
        query = queries.matching(tuple(kind.kind() for kind in kinds), tuple(given), last)
        return self._select(query, given)[::-1]

    def _select(self, query: Any, values: dict[str, object] | None = None) -> list[StoredEntry]:
        with self.database.transaction() as connection:
            return [_stored(row) for row in connection.execute(query, values)]

    def _indexed(self, query: Any, **values: object) -> list[tuple[StoredEntry, IndexRow | None]]:
        width, names = len(ENTRY.c), INDEX.c.keys()
        with self.database.transaction() as connection:
            return [
                (_stored(r), None if r[width] is None else dict(zip(names, r[width:], strict=True)))
                for r in connection.execute(query, values)
            ]


def _stored(row: Sequence[Any]) -> StoredEntry:
    number, digest, _previous, payload, signature, *_ = row
    return StoredEntry(number, digest, _bytes(payload), _bytes(signature))


def _bytes(cell: object) -> bytes:
    """SQLite lets an editor put any type in any column. That must fail a check, not crash."""
    return cell if isinstance(cell, bytes) else str(cell).encode()


class LedgerDamaged(Refused):
    """An entry failed a check."""


@contextmanager
def blaming(number: int) -> Iterator[None]:
    try:
        yield
    except LedgerDamaged:
        raise
    except NeedsNewerInspkg as error:
        raise NeedsNewerInspkg(f"Ledger entry {number}", error.unknown) from error
    except Refused as error:
        cause = f"Ledger entry {number} cannot be trusted. {error.cause}"
        raise LedgerDamaged(
            cause, "`inspkg audit` says more. Rollback with --station still works."
        ) from error
