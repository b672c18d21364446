"""What the registry has heard from a station. Receipts may come late, twice, or out of order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, reduce
from itertools import pairwise

from inspkg_packager.documents import EARLIEST
from inspkg_packager.errors import Refused, listing
from inspkg_packager.signed import Signed
from inspkg_packager.station.records import (
    CLOCK_SLACK,
    Applied,
    Declined,
    Learned,
    Order,
    Record,
    RolledBack,
)
from inspkg_packager.station.state import Marks, State, marks_after
from inspkg_registry.entries import Ordered, Receipt, Resumed, Updated
from inspkg_registry.ledger import Ledger
from inspkg_registry.sites import Site, all_stations

START_ANEW = "Remove the site, and add it again with a new folder."


@dataclass(frozen=True)
class Lost:
    """Signed things that a station has had, and the ledger lacks."""

    orders: list[Signed]
    updates: list[Signed]

    def __bool__(self) -> bool:
        return bool(self.orders or self.updates)


class Hearing:
    def __init__(self, ledger: Ledger, site: Site) -> None:
        self._ledger, self.site = ledger, site
        found = {f.event.record.number: f for f in ledger.find(Receipt, station=site.key.id)}
        self.signed = {number: found[number].event.signed for number in sorted(found)}
        self.entries = {number: each.number for number, each in found.items()}

    @cached_property
    def records(self) -> list[Record]:
        return [signed.unverified(Record) for signed in self.signed.values()]

    @cached_property
    def orders(self) -> list[Signed]:
        """All that were made for this station."""
        ordered = self._ledger.find(Ordered, station=self.site.key.id)
        recovered = (o for found in self._ledger.find(Resumed) for o in found.event.orders)
        ours = (o for o in recovered if o.unverified(Order).station == self.site.key.id)
        return [*(found.event.signed for found in ordered), *ours]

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
            if isinstance(record.act, Applied | Declined):
                earliest = max(earliest, record.act.order.unverified(Order).time)
            sound = not record.clock_is_off and record.time <= heard_by + CLOCK_SLACK
            earliest = record.time if sound else earliest
            spans[record.number] = (earliest, earliest if sound else max(earliest, heard_by))
        return spans

    @cached_property
    def state(self) -> State | None:
        """The station's own, as of its last record, if none is missing."""
        empty = State(self._ledger.roster().registry, self.site.name, self.site.key.id)
        return None if self.gaps else reduce(State.after, self.records, empty)

    def void(self, signed: Signed) -> str | None:
        """Why the station will refuse an order that it has yet to answer."""
        if signed.unverified(Order).heard < self.last_rollback:
            return "the station has rolled back since"
        ended_at = self._ledger.roster().keys[signed.key].ended_at
        ending = ended_at and self._ledger.latest(Updated, number=ended_at)
        return (
            "its signer's key has ended"
            if ending and ending.event.signed.hash in self.updates
            else None
        )

    @property
    def gaps(self) -> list[str]:
        """Such as "4" and "7 to 9"."""
        return [
            f"{low + 1}" if high - low == 2 else f"{low + 1} to {high - 1}"
            for low, high in pairwise([0, *self.signed])
            if high - low > 1
        ]

    @property
    def unbroken_until(self) -> int:
        return next(n for n in range(len(self.signed) + 1) if n + 1 not in self.signed)

    @property
    def pending(self) -> list[Signed]:
        """Orders that the station may yet carry out, or has carried out unheard."""
        acts = (record.act for record in self.records)
        answered = (a.order.unverified(Order) for a in acts if isinstance(a, Applied | Declined))
        newest = max((order.counter for order in answered), default=0)
        return [order for order in self.orders if order.unverified(Order).counter > newest]

    @property
    def last_rollback(self) -> int:
        return max((r.number for r in self.records if isinstance(r.act, RolledBack)), default=0)

    @property
    def updates(self) -> set[str]:
        """The hashes of those that the station is known to have."""
        return {u.hash for r in self.records if isinstance(r.act, Learned) for u in r.act.updates}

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
        for number in broken_links(self.signed | offered):
            raise _forked(self.site.name, number)
        return [offered[number] for number in sorted(offered.keys() - self.signed.keys())]

    def lost_in(self, records: Sequence[Signed]) -> Lost:
        acts = [signed.unverified(Record).act for signed in records]
        known = set(self.orders) if acts else set()
        orders = (act.order for act in acts if isinstance(act, Applied | Declined))
        updates = (update for act in acts if isinstance(act, Learned) for update in act.updates)
        return Lost([o for o in orders if o not in known], self._ledger.roster().lacking(updates))


def take_receipts(ledger: Ledger, site: Site, records: Sequence[Signed]) -> int:
    """Returns how many were new."""
    with ledger.database.transaction(write=True):
        hearing = Hearing(ledger, site)
        news = hearing.news_in(records)
        check_nothing_lost(hearing, news)
        for signed in news:
            ledger.carry_in(signed)
    return len(news)


def check_nothing_lost(hearing: Hearing, news: Sequence[Signed]) -> None:
    if lost := hearing.lost_in(news):
        orders = (f"an order for {signed.unverified(Order).release}" for signed in lost.orders)
        had = listing([*orders, *["changes to keys or revocations"] * bool(lost.updates)])
        raise Refused(
            f"{hearing.site.name} has had {had}, which this registry lacks: the ledger was "
            "cut off, or restored from an old copy.",
            "Use the current registry. If it is lost, an admin can carry on with: inspkg resume",
        )


def broken_links(journal: Mapping[int, Signed]) -> Iterator[int]:
    for number, signed in journal.items():
        before = journal.get(number - 1)
        if before and signed.unverified(Record).previous != before.hash:
            yield number


def backed_out_at(ledger: Ledger, site: str) -> Marks:
    """A site's marks outlive its station."""
    none: Marks = {}
    records = (
        r for station in all_stations(ledger, site) for r in Hearing(ledger, station).records
    )
    return reduce(marks_after, records, none)


def _forked(site: str, number: int) -> Refused:
    return Refused(
        f"The journal of {site} differs from the registry's at record {number}: the station's "
        "folder was restored from an old copy, cloned or edited.",
        START_ANEW,
    )
