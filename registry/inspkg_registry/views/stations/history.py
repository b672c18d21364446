"""What the registry has heard from a station. Receipts may come late, twice, or out of order."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, reduce

from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Head
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import CLOCK_SLACK, Learned, Record, broken_links
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.rules.state import StationState
from inspkg_registry.ledger.entries import Ordered, Receipt, Resumed
from inspkg_registry.ledger.reading import Ledger
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.clocks import Readings, TimeSpan, spans_of


class LedgerBehind(Refused):
    """A station has had what the ledger lacks."""


class JournalForked(Refused):
    """A station has signed records that contradict its receipts."""

    def __init__(self, site: Site, number: int, records: Sequence[Signed] = ()) -> None:
        super().__init__(
            f"The journal of {site.name} differs from the registry's at record {number}: the "
            "station's folder was restored from an old copy, cloned or edited.",
            "`inspkg status` shows what it runs, and a rollback still works. Switch off any clone, "
            f"and then give the site a new journal: inspkg site reset {site.name}",
        )
        self.site, self.records = site, records


@dataclass(frozen=True)
class Lost:
    """Signed things that a station has had, and the ledger lacks."""

    orders: list[Signed]
    updates: list[Signed]

    def __bool__(self) -> bool:
        return bool(self.orders or self.updates)


class StationHistory:
    """A station's whole history. For the present alone, `tracked` is enough."""

    def __init__(self, snapshot: LedgerSnapshot, site: Site) -> None:
        self._snapshot, self._ledger, self.site = snapshot.current(), snapshot.ledger, site
        self.view = snapshot.view_of(site)
        self.replaced_at = snapshot.replaced_at(site)
        receipts = (f for f in snapshot.traffic(Receipt, site.name) if f.signer == site.station)
        found = {each.event.record.number: each for each in receipts}
        self.signed = {number: found[number].event.signed for number in sorted(found)}
        self.entries = {number: each.number for number, each in found.items()}

    @cached_property
    def records(self) -> list[Record]:
        return [signed.unverified(Record) for signed in self.signed.values()]

    @cached_property
    def orders(self) -> list[Signed]:
        """All that were made for this station."""
        ordered = (found.event.signed for found in self._snapshot.traffic(Ordered, self.site.name))
        recovered = (o for found in self._ledger.find(Resumed) for o in found.event.orders)
        every = (*ordered, *recovered)
        return [order for order in every if order.unverified(Order).station == self.site.station]

    def last(self, at: datetime | None = None) -> Record | None:
        past = (
            r
            for r in self.records[::-1]
            if at is None or min(r.time, self.spans[r.number].latest) <= at
        )
        return next(past, None)

    @cached_property
    def spans(self) -> dict[int, TimeSpan]:
        """When each record can have been written, by its number."""
        now, ledger = datetime.now(UTC), self._ledger
        readings = []
        for record in self.records:
            order = record.answers and record.answers.unverified(Order)
            seen = order and ledger.time_of(order.ledger_head)
            before = [time for time in (seen, order and order.time) if time]
            after = ledger.signed_after(self.entries[record.number]) or now
            readings.append(Readings(before, record.clock, after))
        spans = spans_of(readings, ledger.time_of(Head(1, ledger.roster().registry)) or now, now)
        pairs = zip(self.records, spans, strict=True)
        return {record.number: span.including(record.folder_clock) for record, span in pairs}

    def ordered_from(self, order: Order) -> datetime:
        """The earliest that an order can have been signed, if its signer's clock was ahead."""
        later = self._ledger.signed_after(order.ledger_head.number + 1) or datetime.now(UTC)
        if order.time <= later + CLOCK_SLACK:
            return order.time
        before = self._ledger.time_of(order.ledger_head) or later
        return before if before <= later else later - (order.time - later)

    @cached_property
    def state(self) -> StationState | None:
        """The station's own, as of its last record, if none is missing."""
        return None if self.gaps else self.state_after(self.records)

    def state_after(self, records: Iterable[Record]) -> StationState:
        empty = StationState(self._ledger.roster().registry, self.site.name, self.site.station)
        return reduce(StationState.after, records, empty)

    @property
    def gaps(self) -> list[str]:
        return self.view.journal.missing

    def is_open(self, order: Signed) -> bool:
        """Whether the station may yet carry it out, or has done so unheard."""
        return order in self.view.pending and not self.view.void(order, self._ledger.roster())

    def news_in(self, records: Iterable[Signed]) -> list[Signed]:
        """The genuine records among these that the ledger lacks. Raises JournalForked."""
        offered: dict[int, Signed] = {}
        conflicts = []
        for signed in records:
            record = signed.verified(Record, self.site.key)
            if (record.registry, record.site) != (self._ledger.roster().registry, self.site.name):
                raise Refused(
                    f"Record {record.number} is not of {self.site.name} in this registry."
                )
            known = self.signed.get(record.number)
            if signed != offered.setdefault(record.number, signed) or known not in (None, signed):
                conflicts.append(record.number)
        news = {n: signed for n, signed in sorted(offered.items()) if signed != self.signed.get(n)}
        for number in broken_links(self.signed | offered):
            conflicts.append(number if number in news and number - 1 not in news else number - 1)
        if conflicts:
            branch = [signed for number, signed in news.items() if number >= min(conflicts)]
            raise JournalForked(self.site, min(conflicts), branch)
        return list(news.values())

    def lost_in(self, records: Sequence[Signed]) -> Lost:
        return _lost(records, self.orders if records else [], self._ledger)


def check_not_forked(snapshot: LedgerSnapshot, site: Site) -> None:
    if forks := snapshot.view_of(site).forks:
        raise JournalForked(site, min(record.number for record in forks))


def simply_follow(snapshot: LedgerSnapshot, site: Site, records: Sequence[Signed]) -> bool:
    """The everyday case, which needs none of the station's history."""
    view = snapshot.view_of(site)
    number, previous = view.journal.newest, view.journal.last_hash
    for signed in records:
        record = signed.verified(Record, site.key)
        if (record.site, record.number, record.previous) != (site.name, number + 1, previous):
            return False
        number, previous = record.number, signed.hash
    return not _lost(records, view.pending, snapshot.ledger)


def _lost(records: Sequence[Signed], known: Sequence[Signed], ledger: Ledger) -> Lost:
    told = [signed.unverified(Record) for signed in records]
    orders = [record.answers for record in told if record.answers and record.answers not in known]
    updates = [u for record in told if isinstance(record.act, Learned) for u in record.act.updates]
    return Lost(orders, ledger.roster().lacking(updates) if updates else [])


def check_nothing_lost(history: StationHistory, news: Sequence[Signed]) -> None:
    if lost := history.lost_in(news):
        orders = (f"an order for {signed.unverified(Order)}" for signed in lost.orders)
        had = listing([*orders, *["changes to keys or revocations"] * bool(lost.updates)])
        raise LedgerBehind(
            f"{history.site.name} has had {had}, which this registry lacks: the ledger was "
            "cut off, or restored from an old copy.",
            "Use the current registry. If it is lost, an admin can carry on with: inspkg resume",
        )
