"""Adds a station's journal records to the ledger."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from inspkg_packager.protocol.records import Record
from inspkg_packager.signing.signed import Signed
from inspkg_registry.errors import JournalForked
from inspkg_registry.ledger.entries import Forked, Receipt
from inspkg_registry.ledger.writing import append_receipts
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.history import (
    StationHistory,
    check_nothing_lost,
    continues_journal,
)


def take_receipts(snapshot: LedgerSnapshot, site: Site, records: Sequence[Signed]) -> int:
    """Add the records that the ledger does not have yet, and return how many there were."""
    ledger = snapshot.ledger
    new_records = records
    with ledger.database.transaction(write=True):
        if not continues_journal(snapshot.current(), site, records):
            history = StationHistory(snapshot, site)
            new_records = history.new_records_in(records)
            check_nothing_lost(history, new_records)
        append_receipts(ledger, map(Receipt, new_records), snapshot.station_key)
    return len(new_records)


@contextmanager
def recording_forks(snapshot: LedgerSnapshot) -> Iterator[None]:
    """Record the proof of a fork in the ledger, after the block's transaction is rolled back."""
    try:
        yield
    except JournalForked as error:
        with snapshot.ledger.database.transaction(write=True):
            known = snapshot.current().view_of(error.site).forks
            new = [signed for signed in error.records if signed.unverified(Record) not in known]
            append_receipts(snapshot.ledger, map(Forked, new), snapshot.station_key)
        raise
