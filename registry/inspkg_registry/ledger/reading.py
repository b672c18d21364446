"""Reads the ledger. Every entry that `find` and `latest` return has passed its signature check."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar, cast, get_args

from inspkg_packager.base.errors import NeedsNewerInspkg, Refused
from inspkg_packager.base.references import Head
from inspkg_packager.signing.keys import Proofs, PublicKey
from inspkg_packager.signing.trust import Roster
from inspkg_registry.errors import EntryNotTrusted, LedgerDamaged
from inspkg_registry.ledger import queries, rules
from inspkg_registry.ledger.entries import Entry, Event, SiteAdded, StoredEntry, Updated
from inspkg_registry.ledger.index import IndexValues, index_of
from inspkg_registry.storage.database import Database
from inspkg_registry.storage.tables import sortable

E = TypeVar("E", bound=Event, covariant=True)

IndexedEntry = tuple[StoredEntry, IndexValues | None]
"""An entry with its row in the index, if it has one. Neither has been checked."""

_BELOW_ALL_NUMBERS = -(2**31)  # A walk must also find a row that someone numbered 0 or less.
_WRONG_INDEX = "The index is wrong about this entry."


@dataclass(frozen=True)
class FoundEntry(Generic[E]):
    """An entry that has passed its checks."""

    number: int
    time: datetime
    signer: str
    event: E


class Ledger:
    """Finds and checks the entries in one database. For use from one thread at a time."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.proofs = Proofs()  # One command meets the same record as a receipt and in a query.
        self.checked_before: set[StoredEntry] = set()  # by this person, byte for byte
        self._roster: Roster | None = None
        self._roster_updates: list[str] = []  # the hashes of the entries that it was built from
        self._roster_until = 0  # It has every update up to this entry.
        self._station_keys: dict[tuple[str, str], PublicKey] = {}

    @property
    def head(self) -> Head | None:
        """Return the number and hash of the newest entry, or None for an empty ledger."""
        rows = self._select_once(queries.NEWEST)
        return rows[0].head if rows else None

    def stored(self, number: int) -> StoredEntry | None:
        """Return one entry as it is stored, without checking it."""
        rows = self._select_once(queries.NUMBERED, number=number)
        return rows[0] if rows else None

    def holds(self, head: Head) -> bool:
        """Say whether the ledger has an entry with this number and hash."""
        stored = self.stored(head.number)
        return stored is not None and stored.hash == head.hash

    def roster(self) -> Roster:
        """Return the keys, revocations and rules that are valid now."""
        updates = self._select_once(queries.matching((Updated.kind(),), (), None))[::-1]
        hashes = [stored.hash for stored in updates]
        # Compare all of them, because a transaction may have been rolled back.
        if self._roster is None or self._roster_updates != hashes:
            self._roster = self._build_roster(updates)
            self._roster_updates = hashes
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
        """List the entries of these kinds, oldest first.

        `equal` gives the values that columns of the index must have. None means any value.
        """
        wanted = _without_none(equal)
        if not kinds and wanted.keys() - {"number"}:
            kinds = get_args(Event)  # Every index of the database begins with the kind.
        bounds = {
            "before": before,
            "since": since and sortable(since),
            "until": until and sortable(until),
        }
        values = _without_none(bounds) | wanted
        query = queries.matching(tuple(kind.kind() for kind in kinds), tuple(values), last)
        select = self._select_once if last == 1 else self._select
        with self.database.transaction():
            rows = select(query, **values)
            return [self._checked_match(stored, kinds, wanted) for stored in reversed(rows)]

    def latest(
        self, *kinds: type[E], until: datetime | None = None, **equal: str | int | None
    ) -> FoundEntry[E] | None:
        """Return the newest entry that `find` would list."""
        found = self.find(*kinds, since=None, until=until, last=1, before=None, **equal)
        return found[0] if found else None

    def signed_after(self, number: int) -> datetime | None:
        """Return the time of the first entry that a person signed after this entry."""
        with self.database.transaction() as session:
            time = session.exec(queries.SIGNED_AFTER, params={"after": number}).first()
        return datetime.fromisoformat(time) if time else None

    def time_of(self, head: Head) -> datetime | None:
        """Return the time of an entry, or None if the entry was lost in a restore."""
        values = {"number": head.number, "hash": head.hash}
        with self.database.transaction() as session:
            time = session.exec(queries.TIME_OF, params=values).first()
        return datetime.fromisoformat(time) if time else None

    def walk(self, after: int | None = None) -> Iterator[IndexedEntry]:
        """Yield every entry, unchecked. It reads in batches, so that others can write too."""
        position = _BELOW_ALL_NUMBERS if after is None else after
        while True:
            batch = self._select_indexed(queries.WALK, after=position)
            yield from batch
            if len(batch) < queries.WALK_BATCH:
                return
            position = batch[-1][0].number

    def of_kinds(self, kinds: Iterable[type[Event]]) -> list[IndexedEntry]:
        """List the entries of these kinds, unchecked and oldest first. No other entry is read."""
        found = self._select_indexed(queries.OF_KINDS, kinds=[kind.kind() for kind in kinds])
        return sorted(found, key=lambda row: row[0].number)

    def linked(self, previous: Head | None = None) -> Iterator[tuple[StoredEntry, IndexValues]]:
        """Yield the entries after `previous`. Refuse if one was removed, or the index hides it."""
        for stored, index in self.walk(previous.number if previous else None):
            yield stored, checked_index(stored, index, previous)
            previous = stored.head

    def check_links(self) -> None:
        """Refuse unless all entries form one chain, and the index is right about each."""
        for _ in self.linked():
            pass

    def authenticated(
        self, stored: StoredEntry, station_keys: rules.StationKeys, proofs: Proofs | None = None
    ) -> Entry:
        """Return an entry, after checking its signature and its signer's right."""
        if stored in self.checked_before:
            with checking_entry(stored.number):
                return rules.parse(stored)
        roster = self._roster_for(stored.number)
        with checking_entry(stored.number):
            return rules.authenticate(stored, roster, station_keys, proofs or self.proofs)

    def stray_index_rows(self) -> int:
        """Count the rows of the index that have no entry."""
        with self.database.transaction() as session:
            return session.exec(queries.STRAY_INDEX_ROWS).one()

    def station_key(self, site: str, key_id: str) -> PublicKey | None:
        """Return the key with this id, if it was ever enrolled for this site."""
        if (site, key_id) not in self._station_keys:
            added = self.latest(SiteAdded, site=site, station=key_id)
            if added is None:
                return None
            self._station_keys[site, key_id] = PublicKey.from_pem(added.event.public_key)
        return self._station_keys[site, key_id]

    def forget_reads(self) -> None:
        """Forget what the current transaction has read. Every write must call this."""
        with self.database.transaction() as session:
            session.info.clear()

    def _build_roster(self, updates: Sequence[StoredEntry]) -> Roster:
        with checking_entry(1):
            first = self.stored(1)
            if first is None:
                raise Refused("The entry is missing.")
            roster = rules.founding_roster(first)
        for stored in updates:
            with checking_entry(stored.number):
                event = rules.authenticate(stored, roster, rules.no_stations, self.proofs).event
                if not isinstance(event, Updated):
                    raise Refused(_WRONG_INDEX)
                roster.take(event.signed, stored.number)
        return roster

    def _roster_for(self, number: int) -> Roster:
        """Return a roster that has every update before this entry. Later ones do not matter."""
        if self._roster is None or number > self._roster_until:
            head = self.head
            self._roster_until = head.number if head else 0
            return self.roster()
        return self._roster

    def _checked_match(
        self, stored: StoredEntry, kinds: tuple[type[E], ...], wanted: IndexValues
    ) -> FoundEntry[E]:
        """Check an entry that the index found, and that it really is what was asked for."""
        entry = self.authenticated(stored, self.station_key)
        with checking_entry(stored.number):
            if kinds and not isinstance(entry.event, kinds):
                raise Refused(_WRONG_INDEX)
            if wanted and not wanted.items() <= index_of(entry).items():
                raise Refused(_WRONG_INDEX)
        event = cast(E, entry.event)
        return FoundEntry(number=entry.number, time=entry.time, signer=entry.signer, event=event)

    def _select_once(self, query: queries.EntryQuery, **values: object) -> list[StoredEntry]:
        """Run a small query once in a transaction, where only our own writes change its result."""
        key = (query, *values.items())
        with self.database.transaction() as session:
            if key not in session.info:
                session.info[key] = self._select(query, **values)
            rows: list[StoredEntry] = session.info[key]
        return rows

    def _select(self, query: queries.EntryQuery, **values: object) -> list[StoredEntry]:
        with self.database.transaction() as session:
            return [_stored_entry(row) for row in session.exec(query, params=values)]

    def _select_indexed(self, query: Any, **values: object) -> list[IndexedEntry]:
        with self.database.transaction() as session:
            rows = session.exec(query, params=values)
            return [(_stored_entry(row), _index_values(row)) for row in rows]


def checked_index(
    stored: StoredEntry, index: IndexValues | None, previous: Head | None, *, is_right: bool = False
) -> IndexValues:
    """Return an entry's index row. Refuse a wrong row, or an entry that does not follow `previous`.

    `is_right` says that the caller has already compared the row with the entry.
    """
    with checking_entry(stored.number):
        entry = rules.parse(stored)
        rules.check_link(entry, previous)
        if index is None or not (is_right or index == index_of(entry)):
            raise Refused(_WRONG_INDEX)
    return index


@contextmanager
def checking_entry(number: int) -> Iterator[None]:
    """Turn a refusal inside the block into an error that names this ledger entry."""
    try:
        yield
    except LedgerDamaged:
        raise
    except NeedsNewerInspkg as error:
        raise NeedsNewerInspkg(f"Ledger entry {number}", error.unknown) from error
    except Refused as error:
        raise EntryNotTrusted(number, error.cause) from error


def _without_none(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _stored_entry(row: Sequence[Any]) -> StoredEntry:
    number, digest, payload, signature, *_ = row
    return StoredEntry(
        number=number, hash=digest, payload=_as_bytes(payload), signature=_as_bytes(signature)
    )


def _index_values(row: Sequence[Any]) -> IndexValues | None:
    cells = row[-len(queries.INDEX_COLUMNS) :]
    if cells[0] is None:  # The outer join found no row.
        return None
    return dict(zip(queries.INDEX_COLUMNS, cells, strict=True))


def _as_bytes(cell: object) -> bytes:
    """SQLite lets an editor put any type in any column. That must fail a check, not crash."""
    return cell if isinstance(cell, bytes) else str(cell).encode()
