"""Adds a station's journal records to the ledger."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from inspkg_packager.protocol.records import Record
from inspkg_packager.signing.signed import Signed
from inspkg_registry.ledger.entries import Forked, Receipt
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.history import (
    JournalForked,
    StationHistory,
    check_nothing_lost,
    simply_follow,
)


def take_receipts(overview: LedgerSnapshot, site: Site, records: Sequence[Signed]) -> int:
    """Returns how many were new."""
    ledger, news = overview.ledger, records
    with ledger.database.transaction(write=True):
        if not simply_follow(overview.current(), site, records):
            hearing = StationHistory(overview, site)
            news = hearing.news_in(records)
            check_nothing_lost(hearing, news)
        ledger.carry_in(map(Receipt, news), overview.station_key)
    return len(news)


@contextmanager
def recording_forks(overview: LedgerSnapshot) -> Iterator[None]:
    """Put the proof of a fork in the ledger, after the block's own transaction is undone."""
    try:
        yield
    except JournalForked as error:
        with overview.ledger.database.transaction(write=True):
            known = overview.current().tracked(error.site).forks
            new = [signed for signed in error.records if signed.unverified(Record) not in known]
            overview.ledger.carry_in(map(Forked, new), overview.station_key)
        raise
