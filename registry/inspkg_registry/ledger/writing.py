"""Adds entries to the ledger. No other module writes to its tables."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import islice

from sqlalchemy import Connection, delete, insert

from inspkg_packager.base.documents import encode, sha256
from inspkg_packager.signing.keys import PrivateKey
from inspkg_registry.ledger import rules
from inspkg_registry.ledger.entries import Entry, Event, Forked, Receipt, StoredEntry, Updated
from inspkg_registry.ledger.index import index_of
from inspkg_registry.ledger.reading import Ledger, blaming
from inspkg_registry.storage.tables import ENTRY, INDEX

_BATCH = 1000


def append(ledger: Ledger, events: Sequence[Event], key: PrivateKey) -> None:
    """Sign and add events. All are judged by the keys and rules that held before the first."""
    signed_now = [(event, key.public.id, datetime.now(UTC)) for event in events]
    _append(ledger, signed_now, key, ledger.station_key)


def append_receipts(
    ledger: Ledger, receipts: Iterable[Receipt | Forked], station_keys: rules.StationKeys
) -> None:
    """Add records that bear a station's signature, so that no person's key is needed."""
    events = [(each, each.signed.key, each.record.time) for each in receipts]
    _append(ledger, events, None, station_keys)


def fill(ledger: Ledger, entries: Iterable[StoredEntry]) -> None:
    """Fill an empty ledger with entries that have passed an audit."""
    waiting = iter(entries)
    with ledger.database.transaction(write=True) as connection:
        while batch := list(islice(waiting, _BATCH)):
            _insert(connection, [(stored, rules.parse(stored)) for stored in batch])


def rebuild_index(ledger: Ledger) -> None:
    """Derive the whole index from the entries again."""
    with ledger.database.transaction(write=True) as connection:
        connection.execute(delete(INDEX))
        for stored, _ in ledger.walk():
            with blaming(stored.number):
                connection.execute(insert(INDEX), index_of(rules.parse(stored)))


def _append(
    ledger: Ledger,
    events: Sequence[tuple[Event, str, datetime]],
    key: PrivateKey | None,
    station_keys: rules.StationKeys,
) -> None:
    if not events:
        return
    with ledger.database.transaction(write=True) as connection:
        head = ledger.head
        roster = ledger.roster() if head else None
        rows = []
        for event, signer, time in events:
            entry = Entry(
                registry=roster.registry if roster else None,
                number=head.number + 1 if head else 1,
                previous=head.hash if head else None,
                time=time,
                signer=signer,
                event=event,
            )
            payload = encode(entry)
            signature = key.sign(Entry.message(payload)) if key else b""
            stored = StoredEntry(entry.number, sha256(payload), payload, signature)
            roster = roster or rules.founding_roster(stored)
            head = stored.head
            rules.authenticate(stored, roster, station_keys)
            rows.append((stored, entry))
        _insert(connection, rows)
        if any(isinstance(event, Updated) for event, _, _ in events):
            ledger.roster()  # An update that cannot be taken must not be committed.


def _insert(connection: Connection, entries: Sequence[tuple[StoredEntry, Entry]]) -> None:
    rows = [{**vars(stored), "previous": entry.previous or ""} for stored, entry in entries]
    connection.execute(insert(ENTRY), rows)
    connection.execute(insert(INDEX), [index_of(entry) for _, entry in entries])
