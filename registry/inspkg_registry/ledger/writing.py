"""Adds entries to the ledger. No other module writes to its tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from sqlmodel import delete, insert

from inspkg_packager.base.documents import encode, sha256
from inspkg_packager.base.references import Head
from inspkg_packager.signing.keys import PrivateKey
from inspkg_registry.ledger import rules
from inspkg_registry.ledger.entries import Entry, Event, Forked, Receipt, StoredEntry, Updated
from inspkg_registry.ledger.index import index_of
from inspkg_registry.ledger.reading import Ledger, checking_entry
from inspkg_registry.storage.tables import EntryRow, IndexRow

_BATCH = 1000

_INSERT_ENTRIES = insert(EntryRow)
# Without this option, rows that have None in different columns would need separate statements.
_INSERT_INDEX = insert(IndexRow).execution_options(render_nulls=True)


@dataclass(frozen=True)
class _Draft:
    """An entry that has no place in the chain yet."""

    event: Event
    signer: str
    time: datetime

    def entry_after(self, head: Head | None, registry: str | None) -> Entry:
        return Entry(
            registry=registry,
            number=head.number + 1 if head else 1,
            previous=head.hash if head else None,
            time=self.time,
            signer=self.signer,
            event=self.event,
        )


def append(ledger: Ledger, events: Sequence[Event], key: PrivateKey) -> None:
    """Sign and add events. All are checked against the keys and rules from before the first."""
    drafts = [_Draft(event, key.public.id, datetime.now(UTC)) for event in events]
    _append(ledger, drafts, key, ledger.station_key)


def append_receipts(
    ledger: Ledger, receipts: Iterable[Receipt | Forked], station_keys: rules.StationKeys
) -> None:
    """Add records that a station has signed. No person's key is needed."""
    drafts = [_Draft(receipt, receipt.signed.key, receipt.record.time) for receipt in receipts]
    _append(ledger, drafts, None, station_keys)


def fill(ledger: Ledger, entries: Iterable[StoredEntry]) -> None:
    """Fill an empty ledger with entries that have passed an audit."""
    waiting = iter(entries)
    with ledger.database.transaction(write=True):
        while batch := list(islice(waiting, _BATCH)):
            _insert(ledger, [(stored, rules.parse(stored)) for stored in batch])


def rebuild_index(ledger: Ledger) -> None:
    """Derive the whole index from the entries again."""
    with ledger.database.transaction(write=True) as session:
        session.exec(delete(IndexRow))
        waiting = ledger.walk()
        while batch := list(islice(waiting, _BATCH)):
            rows = []
            for stored, _ in batch:
                with checking_entry(stored.number):
                    rows.append(index_of(rules.parse(stored)))
            session.exec(_INSERT_INDEX, params=rows)
        ledger.forget_reads()


def _append(
    ledger: Ledger,
    drafts: Sequence[_Draft],
    key: PrivateKey | None,
    station_keys: rules.StationKeys,
) -> None:
    if not drafts:
        return
    with ledger.database.transaction(write=True):
        head = ledger.head
        roster = ledger.roster() if head else None
        checked = []
        for draft in drafts:
            entry = draft.entry_after(head, roster.registry if roster else None)
            stored = _signed(entry, key)
            roster = roster or rules.founding_roster(stored)
            rules.authenticate(stored, roster, station_keys, ledger.proofs)
            checked.append((stored, entry))
            head = stored.head
        _insert(ledger, checked)
        if any(isinstance(draft.event, Updated) for draft in drafts):
            ledger.roster()  # This refuses an update that is not valid, before it is committed.


def _signed(entry: Entry, key: PrivateKey | None) -> StoredEntry:
    """Encode and sign an entry. A receipt gets no signature, as it contains the station's."""
    payload = encode(entry)
    signature = key.sign(Entry.message(payload)) if key else b""
    return StoredEntry(
        number=entry.number, hash=sha256(payload), payload=payload, signature=signature
    )


def _insert(ledger: Ledger, entries: Sequence[tuple[StoredEntry, Entry]]) -> None:
    rows = [{**vars(stored), "previous": entry.previous or ""} for stored, entry in entries]
    with ledger.database.transaction(write=True) as session:
        ledger.forget_reads()
        session.exec(_INSERT_ENTRIES, params=rows)
        session.exec(_INSERT_INDEX, params=[index_of(entry) for _, entry in entries])
