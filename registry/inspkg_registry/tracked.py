"""Where one station stands, as a pure function of its orders and receipts."""

from __future__ import annotations

from datetime import datetime

from msgspec.structs import replace

from inspkg_packager.documents import Document
from inspkg_packager.manifest import Release
from inspkg_packager.signed import Signed
from inspkg_packager.station.records import (
    Applied,
    Configured,
    Learned,
    Order,
    Record,
    Restored,
    RolledBack,
)
from inspkg_packager.station.troubles import Troubles
from inspkg_packager.trust import Roster


class Switch(Document, frozen=True, array_like=True, gc=False):
    """An apply or a rollback, in few bytes: a fleet has them by the hundred thousand."""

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
        undone = tuple(map(short, act.undone)) if isinstance(act, RolledBack) else ()
        applied = short(act.order.unverified(Order).release) if isinstance(act, Applied) else None
        repaired = applied if applied in kept else None
        return cls(record.time, started, applied is not None, tuple(kept.items()), undone, repaired)

    @property
    def applied(self) -> tuple[int, ...]:
        return (self.repaired,) if self.repaired else self.started if self.is_apply else ()

    @property
    def active(self) -> dict[int, datetime]:
        return dict.fromkeys(self.started, self.time) | dict(self.kept)


def short(release: Release) -> int:
    return int(release.sha256[:15], 16)


class Journaled(Document, frozen=True):
    """What follows from a station's records, which must be taken in their own order."""

    last: Record | None = None
    last_hash: str | None = None
    gaps: tuple[tuple[int, int], ...] = ()  # the first and last number of each
    hold: Record | None = None  # the last rollback that no order asked for
    answer: Record | None = None  # to the last order
    troubles: Troubles = Troubles()
    switches: tuple[Switch, ...] = ()
    provider: str | None = None  # where the station has chosen one
    irregular: bool = False  # its clock was off, or active.json disagreed with it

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
    def held_by(self) -> Record | None:
        """A rollback at the station, until it answers a later order."""
        answered = self.answer.number if self.answer else 0
        return self.hold if self.hold and self.hold.number > answered else None

    def after(self, record: Record, digest: str) -> Journaled:
        skipped = ((self.newest + 1, record.number - 1),) if record.number > self.newest + 1 else ()
        holds = isinstance(record.act, RolledBack) and not record.answers
        switched = isinstance(record.act, Applied | RolledBack)
        went_back = self.last is not None and record.time < self.last.time
        return Journaled(
            record,
            digest,
            self.gaps + skipped,
            record if holds else self.hold,
            record if record.answers else self.answer,
            self.troubles.after(record),
            (*self.switches, Switch.of(record)) if switched else self.switches,
            record.act.provider if isinstance(record.act, Configured) else self.provider,
            self.irregular or went_back or record.clock_is_off or isinstance(record.act, Restored),
        )


class Tracked(Document, frozen=True):
    lacking: frozenset[str] = frozenset()  # updates that it is not known to have
    counter: int = 0  # of its newest order
    answered: int = 0  # the counter of the newest that it has answered
    pending: tuple[Signed, ...] = ()  # it may yet carry these out, or has done so unheard
    journal: Journaled = Journaled()

    def ordered(self, signed: Signed) -> Tracked:
        counter = _counter(signed)
        waiting = {*self.pending, signed} if counter > self.answered else self.pending
        pending = tuple(sorted(waiting, key=_counter))
        return replace(self, counter=max(self.counter, counter), pending=pending)

    def heard(self, record: Record) -> Tracked:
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
        order, hold = signed.unverified(Order), self.journal.hold
        if not order.recall and hold and order.heard < hold.number:
            return "the station has rolled back since"
        if (ending := roster.keys[signed.key].ended_by) and ending not in self.lacking:
            return "its signer's key has ended"
        if not order.recall and not self.lacking and order.release in roster.revoked:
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

    def unrecalled(self, roster: Roster) -> bool:
        """Whether it still runs something whose recall it has refused, or will never get."""
        void = (signed.unverified(Order) for signed in self.pending if self.void(signed, roster))
        running = self.journal.releases
        return bool(self.journal.troubles.unrecalled) or any(
            o.recall and o.release in running for o in void
        )

    def _undoes(self, later: Order, earlier: Order) -> bool:
        """A station that was off must not run, even briefly, what has been given up."""
        if earlier.recall:
            return False
        if later.recall:  # Stopping what runs waits for no download.
            return later.release in (earlier.release, *self.journal.releases)
        same = later.release.inspection == earlier.release.inspection
        return same and earlier.changeover in (None, later.changeover)


def _counter(order: Signed) -> int:
    return order.unverified(Order).counter
