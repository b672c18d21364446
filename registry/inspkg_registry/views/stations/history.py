"""What the registry has received from a station. Receipts may be late, repeated or unordered."""

from collections.abc import Iterable, Iterator, Sequence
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
from inspkg_registry.errors import JournalForked, LedgerBehind
from inspkg_registry.ledger.entries import Ordered, Receipt, Resumed
from inspkg_registry.ledger.reading import Ledger
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.clocks import Readings, TimeSpan, spans_of


@dataclass(frozen=True)
class MissingFromLedger:
    """The orders and updates that a station has received, but the ledger does not have."""

    orders: list[Signed]
    updates: list[Signed]

    def __bool__(self) -> bool:
        return bool(self.orders or self.updates)


class StationHistory:
    """A station's whole history. For the present state, its StationView is enough."""

    def __init__(self, snapshot: LedgerSnapshot, site: Site) -> None:
        self._snapshot = snapshot.current()
        self._ledger = snapshot.ledger
        self.site = site
        self.view = snapshot.view_of(site)
        self.replaced_at = snapshot.replaced_at(site)
        receipts = {
            found.event.record.number: found
            for found in snapshot.traffic(Receipt, site.name)
            if found.signer == site.station
        }
        # By the number of each record: the signed record, and the number of its ledger entry.
        self.signed = {number: receipts[number].event.signed for number in sorted(receipts)}
        self.entries = {number: found.number for number, found in receipts.items()}

    @cached_property
    def records(self) -> list[Record]:
        """List the station's records in their own order."""
        return [signed.unverified(Record) for signed in self.signed.values()]

    @cached_property
    def orders(self) -> list[Signed]:
        """List all orders that were made for this station."""
        ordered = (found.event.signed for found in self._snapshot.traffic(Ordered, self.site.name))
        recovered = (order for found in self._ledger.find(Resumed) for order in found.event.orders)
        every = (*ordered, *recovered)
        return [order for order in every if order.unverified(Order).station == self.site.station]

    def last(self, at: datetime | None = None) -> Record | None:
        """Return the newest record, or the newest one that was written by a time."""
        for record in reversed(self.records):
            if at is None or min(record.time, self.spans[record.number].latest) <= at:
                return record
        return None

    @cached_property
    def spans(self) -> dict[int, TimeSpan]:
        """Return when each record can have been written, by the record's number."""
        now = datetime.now(UTC)
        with self._ledger.database.transaction():  # One for all of these queries is quicker.
            readings = [self._readings(record, now) for record in self.records]
            founded = self._ledger.time_of(Head(1, self._ledger.roster().registry))
        spans = spans_of(readings, founded or now, now)
        pairs = zip(self.records, spans, strict=True)
        return {record.number: span.including(record.folder_clock) for record, span in pairs}

    def ordered_from(self, order: Order) -> datetime:
        """Return the earliest time at which an order can have been signed.

        That is before the order's own time if the signer's clock was ahead.
        """
        later = self._ledger.signed_after(order.ledger_head.number + 1) or datetime.now(UTC)
        if order.time <= later + CLOCK_SLACK:
            return order.time
        before = self._ledger.time_of(order.ledger_head) or later
        return before if before <= later else later - (order.time - later)

    @cached_property
    def state(self) -> StationState | None:
        """Return the station's state after its last record, or None if a record is missing."""
        return None if self.gaps else self.state_after(self.records)

    def state_after(self, records: Iterable[Record]) -> StationState:
        """Return the state that a station has after these records."""
        empty = StationState(self._ledger.roster().registry, self.site.name, self.site.station)
        return reduce(StationState.after, records, empty)

    @property
    def gaps(self) -> list[str]:
        """List the ranges of missing records, as text."""
        return self.view.journal.missing

    def is_open(self, order: Signed) -> bool:
        """Say whether the station may still carry out an order, or may have done so unreported."""
        return order in self.view.pending and not self.view.why_invalid(
            order, self._ledger.roster()
        )

    def new_records_in(self, records: Iterable[Signed]) -> list[Signed]:
        """Return those of these records that the ledger does not have yet.

        Raises JournalForked if the records contradict the ledger or each other.
        """
        offered: dict[int, Signed] = {}
        conflicts = []
        for signed, number in self._checked(records):
            first_offered = offered.setdefault(number, signed)
            if signed != first_offered or self.signed.get(number) not in (None, signed):
                conflicts.append(number)
        new = {
            number: signed
            for number, signed in sorted(offered.items())
            if signed != self.signed.get(number)
        }
        for number in broken_links(self.signed | offered):
            conflicts.append(number if number in new and number - 1 not in new else number - 1)
        if conflicts:
            forked_at = min(conflicts)
            branch = [signed for number, signed in new.items() if number >= forked_at]
            raise JournalForked(self.site, forked_at, branch)
        return list(new.values())

    def lost_in(self, records: Sequence[Signed]) -> MissingFromLedger:
        """Return the orders and updates in these records that the ledger does not have."""
        return _lost(records, self.orders if records else [], self._ledger)

    def _checked(self, records: Iterable[Signed]) -> Iterator[tuple[Signed, int]]:
        """Yield each record with its number. Refuse one that is not from this station."""
        registry = self._ledger.roster().registry
        # A record that is byte for byte in the ledger was checked when it was read from there.
        known = {signed: number for number, signed in self.signed.items()}
        for signed in records:
            if signed in known:
                yield signed, known[signed]
                continue
            record = signed.verified(Record, self.site.key, self._ledger.proofs)
            if record.registry != registry or record.site != self.site.name:
                raise Refused(
                    f"Record {record.number} does not belong to {self.site.name} in this registry."
                )
            yield signed, record.number

    def _readings(self, record: Record, now: datetime) -> Readings:
        before = []
        if record.answers:
            order = record.answers.unverified(Order)
            if entry_before_order := self._ledger.time_of(order.ledger_head):
                before.append(entry_before_order)
            before.append(order.time)
        after = self._ledger.signed_after(self.entries[record.number]) or now
        return Readings(before=before, own=record.clock, after=after)


def check_not_forked(snapshot: LedgerSnapshot, site: Site) -> None:
    """Refuse if a fork of the station's journal is recorded in the ledger."""
    if forks := snapshot.view_of(site).forks:
        raise JournalForked(site, min(record.number for record in forks))


def continues_journal(snapshot: LedgerSnapshot, site: Site, records: Sequence[Signed]) -> bool:
    """Say whether these records directly continue the known journal, with nothing lost.

    This is the usual case, and it does not need to load the station's history.
    """
    view = snapshot.view_of(site)
    number = view.journal.newest
    previous = view.journal.last_hash
    for signed in records:
        record = signed.verified(Record, site.key, snapshot.ledger.proofs)
        if record.site != site.name or record.number != number + 1 or record.previous != previous:
            return False
        number = record.number
        previous = signed.hash
    return not _lost(records, view.pending, snapshot.ledger)


def check_nothing_lost(history: StationHistory, news: Sequence[Signed]) -> None:
    """Refuse if these new records name orders or updates that the ledger does not have."""
    if lost := history.lost_in(news):
        missing = [f"an order for {signed.unverified(Order)}" for signed in lost.orders]
        if lost.updates:
            missing.append("changes to keys or revocations")
        raise LedgerBehind(history.site.name, listing(missing))


def _lost(
    records: Sequence[Signed], known_orders: Sequence[Signed], ledger: Ledger
) -> MissingFromLedger:
    orders = []
    updates: list[Signed] = []
    for record in (signed.unverified(Record) for signed in records):
        if record.answers and record.answers not in known_orders:
            orders.append(record.answers)
        if isinstance(record.act, Learned):
            updates += record.act.updates
    return MissingFromLedger(orders, ledger.roster().lacking(updates) if updates else [])
