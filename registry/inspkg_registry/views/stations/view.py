"""Where one station stands, as a pure function of its orders and receipts."""

from __future__ import annotations

from datetime import datetime

from msgspec.structs import replace

from inspkg_packager.base.documents import Document
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import (
    NEGLIGIBLE,
    Applied,
    ChangedOver,
    Checked,
    Configured,
    Enrolled,
    Learned,
    Record,
    Restored,
    RolledBack,
    Switching,
    Upgraded,
)
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.station.rules.faults import Faults
from inspkg_packager.station.rules.state import overtaken_by, standby_after


class Switch(Document, frozen=True, array_like=True, gc=False):
    """An apply, changeover or rollback, in few bytes: a fleet has them by the hundred thousand."""

    time: datetime
    started: tuple[int, ...]  # packages, each by its `short` hash
    is_apply: bool = True
    kept: tuple[tuple[int, datetime], ...] = ()  # those that went on running, and since when
    undone: tuple[int, ...] = ()
    repaired: int | None = None  # applied while it ran

    @classmethod
    def of(cls, record: Record) -> Switch:
        act, since = record.act, {short(each.release): each.since for each in record.active}
        kept = {key: time for key, time in since.items() if time != record.time}
        started = tuple(key for key in since if key not in kept)
        undone = tuple(map(short, act.backed_out)) if isinstance(act, RolledBack) else ()
        applied = short(act.order.unverified(Order).release) if isinstance(act, Applied) else None
        repaired = applied if applied in kept else None
        is_apply = not isinstance(act, RolledBack)
        return cls(record.time, started, is_apply, tuple(kept.items()), undone, repaired)

    @property
    def applied(self) -> tuple[int, ...]:
        return (self.repaired,) if self.repaired else self.started if self.is_apply else ()

    @property
    def active(self) -> dict[int, datetime]:
        return dict.fromkeys(self.started, self.time) | dict(self.kept)


def short(release: Release) -> int:
    return int(release.sha256[:15], 16)


class JournalSummary(Document, frozen=True):
    """What follows from a station's records, which must be taken in their own order."""

    last: Record | None = None
    last_hash: str | None = None
    gaps: tuple[tuple[int, int], ...] = ()  # the first and last number of each
    local_rollback: Record | None = None  # the last rollback that no order asked for
    answer: Record | None = None  # to the last order
    faults: Faults = Faults()
    switches: tuple[Switch, ...] = ()
    provider: str | None = None  # where the station has chosen one
    irregular: bool = False  # its clock was off, a record is lost, or active.json disagreed
    format: int = 1  # that the line PC's own inspkg reads
    changed_over: int = 0  # the last changeover that no order asked for
    last_run: dict[str, Release] = {}  # noqa: RUF012 (of each inspection that it ever ran)
    standby: dict[str, Release] = {}  # noqa: RUF012
    lost: tuple[int, ...] = ()  # records that the station has last reported as damaged

    @property
    def newest(self) -> int:
        return self.last.number if self.last else 0

    @property
    def unbroken_until(self) -> int:
        return self.gaps[0][0] - 1 if self.gaps else self.newest

    @property
    def missing(self) -> list[str]:
        """Such as "4" and "7 to 9"."""
        return [f"{low}" if low == high else f"{low} to {high}" for low, high in self.gaps]

    @property
    def releases(self) -> list[Release]:
        return self.last.releases if self.last else []

    @property
    def open_rollback(self) -> Record | None:
        """A rollback at the station, until it answers a later order."""
        answered = self.answer.number if self.answer else 0
        return (
            self.local_rollback
            if self.local_rollback and self.local_rollback.number > answered
            else None
        )

    @property
    def has_spares(self) -> bool:
        """Whether a changeover could start something that does not run."""
        return bool(self.standby) or len(self.last_run) > len(self.releases)

    def after(self, record: Record, digest: str) -> JournalSummary:
        act, at_station = record.act, record.answers is None
        gaps, lost = self.gaps, self.lost
        if record.number > self.newest + 1:
            gaps += ((self.newest + 1, record.number - 1),)
        if isinstance(act, Checked) and act.lost:  # Nobody waits for those any longer.
            lost = act.lost
            gaps = tuple(gap for gap in gaps if not _all_among(gap, set(lost)))
        went_back = self.last is not None and record.time < self.last.time
        clock_is_off = record.clock_is_off or record.time - record.clock > NEGLIGIBLE
        clocks_differ = went_back or clock_is_off or record.folder_clock is not None
        is_odd = clocks_differ or isinstance(act, Restored) or bool(lost)
        return JournalSummary(
            last=record,
            last_hash=digest,
            gaps=gaps,
            local_rollback=record
            if isinstance(act, RolledBack) and at_station
            else self.local_rollback,
            answer=self.answer if at_station else record,
            faults=self.faults.after(record),
            switches=(*self.switches, Switch.of(record))
            if isinstance(act, Switching)
            else self.switches,
            provider=act.provider if isinstance(act, Configured) else self.provider,
            irregular=self.irregular or is_odd,
            format=act.format if isinstance(act, Enrolled | Upgraded) else self.format,
            changed_over=record.number
            if isinstance(act, ChangedOver) and at_station
            else self.changed_over,
            last_run=self.last_run | {release.inspection: release for release in record.releases},
            standby=standby_after(self.standby, record),
            lost=lost,
        )


class StationView(Document, frozen=True):
    lacking: frozenset[str] = frozenset()  # updates that it is not known to have
    counter: int = 0  # of its newest order
    answered: int = 0  # the counter of the newest that it has answered
    pending: tuple[Signed, ...] = ()  # it may yet carry these out, or has done so unheard
    journal: JournalSummary = JournalSummary()
    forks: tuple[Record, ...] = ()  # records that contradict that journal, as they came in

    def ordered(self, signed: Signed) -> StationView:
        counter = _counter(signed)
        waiting = {*self.pending, signed} if counter > self.answered else self.pending
        pending = tuple(sorted(waiting, key=_counter))
        return replace(self, counter=max(self.counter, counter), pending=pending)

    def heard(self, record: Record) -> StationView:
        """The part that holds in whatever order records come."""
        if isinstance(record.act, Learned):
            return replace(self, lacking=self.lacking - {u.hash for u in record.act.updates})
        if record.answers:
            answered = max(self.answered, _counter(record.answers))
            pending = tuple(order for order in self.pending if _counter(order) > answered)
            return replace(self, answered=answered, pending=pending)
        return self

    def void(self, signed: Signed, roster: Roster) -> str | None:
        """Why the station will refuse an order that it has yet to answer."""
        order, local_rollback = signed.unverified(Order), self.journal.local_rollback
        if event := overtaken_by(
            order, local_rollback.number if local_rollback else 0, self.journal.changed_over
        ):
            return f"the station has {event} since the order was made"
        if (ending := roster.keys[signed.key].ended_by) and ending not in self.lacking:
            return "its signer's key has ended"
        if not order.recall and not self.lacking and roster.revocation(order.release):
            return "its package is revoked"
        return None

    def due(self, roster: Roster) -> list[Signed]:
        """The orders worth carrying out, oldest first: not void, nor undone by a later one."""
        due: list[Signed] = []
        for signed in reversed(self.pending):
            order = signed.unverified(Order)
            undone = any(self._undoes(later.unverified(Order), order) for later in due)
            if not undone and not self.void(signed, roster):
                due.insert(0, signed)
        return due

    def refused_withdrawal(self, roster: Roster) -> bool:
        """Whether it still runs something whose recall it has refused, or will never get."""
        void = (signed.unverified(Order) for signed in self.pending if self.void(signed, roster))
        running = self.journal.releases
        return bool(self.journal.faults.refused_withdrawal) or any(
            o.recall and o.release in running for o in void
        )

    def _undoes(self, later: Order, earlier: Order) -> bool:
        """A station that was off must not run, even briefly, what has been given up."""
        if earlier.recall:
            return False
        if later.recall:  # Stopping what runs waits for no download.
            return later.release in (earlier.release, *self.journal.releases)
        same = later.release.inspection == earlier.release.inspection
        if later.standby or later.start or earlier.start:  # The later one needs what came before.
            return same and later.standby and earlier.standby
        return same and earlier.changeover in (None, later.changeover)


def _all_among(gap: tuple[int, int], numbers: set[int]) -> bool:
    return all(number in numbers for number in range(gap[0], gap[1] + 1))


def _counter(order: Signed) -> int:
    return order.unverified(Order).counter
