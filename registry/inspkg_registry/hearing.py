"""What the registry has heard from a station. Receipts may come late, twice, or out of order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, reduce

from inspkg_packager.documents import EARLIEST
from inspkg_packager.errors import Refused, listing
from inspkg_packager.signed import Signed
from inspkg_packager.station.records import (
    CLOCK_SLACK,
    Learned,
    Order,
    Record,
)
from inspkg_packager.station.state import State
from inspkg_registry.entries import Ordered, Receipt, Resumed
from inspkg_registry.ledger import Ledger
from inspkg_registry.overview import Overview
from inspkg_registry.sites import Site

START_ANEW = "Remove the site, and add it again with a new folder."


class LedgerBehind(Refused):
    """A station has had what the ledger lacks."""


@dataclass(frozen=True)
class Lost:
    """Signed things that a station has had, and the ledger lacks."""

    orders: list[Signed]
    updates: list[Signed]

    def __bool__(self) -> bool:
        return bool(self.orders or self.updates)


class Hearing:
    """A station's whole history. For the present alone, `tracked` is enough."""

    def __init__(self, overview: Overview, site: Site) -> None:
        self._overview, self._ledger, self.site = overview.current(), overview.ledger, site
        self.tracked = overview.tracked(site)
        receipts = (f for f in overview.traffic(Receipt, site.name) if f.signer == site.station)
        found = {each.event.record.number: each for each in receipts}
        self.signed = {number: found[number].event.signed for number in sorted(found)}
        self.entries = {number: each.number for number, each in found.items()}

    @cached_property
    def records(self) -> list[Record]:
        return [signed.unverified(Record) for signed in self.signed.values()]

    @cached_property
    def orders(self) -> list[Signed]:
        """All that were made for this station."""
        ordered = (found.event.signed for found in self._overview.traffic(Ordered, self.site.name))
        recovered = (o for found in self._ledger.find(Resumed) for o in found.event.orders)
        every = (*ordered, *recovered)
        return [order for order in every if order.unverified(Order).station == self.site.station]

    def last(self, at: datetime | None = None) -> Record | None:
        past = (
            r
            for r in self.records[::-1]
            if at is None or min(r.time, self.spans[r.number][1]) <= at
        )
        return next(past, None)

    @cached_property
    def spans(self) -> dict[int, tuple[datetime, datetime]]:
        """The earliest and latest that each record can have happened: equal, by a sound clock.

        A record follows its order, and precedes the next entry that a person signed.
        """
        spans, earliest, now = {}, EARLIEST, datetime.now(UTC)
        for record in self.records:
            heard_by = self._ledger.signed_after(self.entries[record.number]) or now
            if record.answers:
                earliest = max(earliest, record.answers.unverified(Order).time)
            sound = not record.clock_is_off and record.time <= heard_by + CLOCK_SLACK
            earliest = record.time if sound else earliest
            spans[record.number] = (earliest, earliest if sound else max(earliest, heard_by))
        return spans

    @cached_property
    def state(self) -> State | None:
        """The station's own, as of its last record, if none is missing."""
        empty = State(self._ledger.roster().registry, self.site.name, self.site.station)
        return None if self.gaps else reduce(State.after, self.records, empty)

    @property
    def gaps(self) -> list[str]:
        return self.tracked.journal.missing

    def is_open(self, order: Signed) -> bool:
        """Whether the station may yet carry it out, or has done so unheard."""
        return order in self.tracked.pending and not self.tracked.void(order, self._ledger.roster())

    def news_in(self, records: Iterable[Signed], *, whole: bool = False) -> list[Signed]:
        """The genuine records among these that the ledger lacks. `whole` means a whole journal."""
        offered: dict[int, Signed] = {}
        for signed in records:
            record = signed.verified(Record, self.site.key)
            if (record.registry, record.site) != (self._ledger.roster().registry, self.site.name):
                raise Refused(
                    f"Record {record.number} is not of {self.site.name} in this registry."
                )
            if signed != offered.setdefault(record.number, self.signed.get(record.number, signed)):
                raise _forked(self.site.name, record.number)
        if whole and (absent := self.signed.keys() - offered.keys()):
            raise _forked(self.site.name, min(absent))
        for number in _broken_links(self.signed | offered):
            raise _forked(self.site.name, number)
        return [offered[number] for number in sorted(offered.keys() - self.signed.keys())]

    def lost_in(self, records: Sequence[Signed]) -> Lost:
        return _lost(records, self.orders if records else [], self._ledger)


def take_receipts(overview: Overview, site: Site, records: Sequence[Signed]) -> int:
    """Returns how many were new."""
    ledger, news = overview.ledger, records
    with ledger.database.transaction(write=True):
        if not simply_follow(overview.current(), site, records):
            hearing = Hearing(overview, site)
            news = hearing.news_in(records)
            check_nothing_lost(hearing, news)
        ledger.carry_in(news, overview.station_key)
    return len(news)


def simply_follow(overview: Overview, site: Site, records: Sequence[Signed]) -> bool:
    """The everyday case, which needs none of the station's history."""
    tracked = overview.tracked(site)
    number, previous = tracked.journal.newest, tracked.journal.last_hash
    for signed in records:
        record = signed.verified(Record, site.key)
        if (record.site, record.number, record.previous) != (site.name, number + 1, previous):
            return False
        number, previous = record.number, signed.hash
    return not _lost(records, tracked.pending, overview.ledger)


def _lost(records: Sequence[Signed], known: Sequence[Signed], ledger: Ledger) -> Lost:
    told = [signed.unverified(Record) for signed in records]
    orders = [record.answers for record in told if record.answers and record.answers not in known]
    updates = [u for record in told if isinstance(record.act, Learned) for u in record.act.updates]
    return Lost(orders, ledger.roster().lacking(updates) if updates else [])


def check_nothing_lost(hearing: Hearing, news: Sequence[Signed]) -> None:
    if lost := hearing.lost_in(news):
        orders = (f"an order for {signed.unverified(Order)}" for signed in lost.orders)
        had = listing([*orders, *["changes to keys or revocations"] * bool(lost.updates)])
        raise LedgerBehind(
            f"{hearing.site.name} has had {had}, which this registry lacks: the ledger was "
            "cut off, or restored from an old copy.",
            "Use the current registry. If it is lost, an admin can carry on with: inspkg resume",
        )


def _broken_links(journal: Mapping[int, Signed]) -> Iterator[int]:
    for number, signed in journal.items():
        before = journal.get(number - 1)
        if before and signed.unverified(Record).previous != before.hash:
            yield number


def _forked(site: str, number: int) -> Refused:
    return Refused(
        f"The journal of {site} differs from the registry's at record {number}: the station's "
        "folder was restored from an old copy, cloned or edited.",
        START_ANEW,
    )
