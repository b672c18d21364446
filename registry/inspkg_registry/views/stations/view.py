"""The present state of one station, computed only from its orders and receipts."""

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
from inspkg_packager.station.rules.journal_state import standby_after
from inspkg_packager.station.rules.state import overtaken_by

_SHORT_HASH_DIGITS = 15  # 60 bits, which fit in a signed 64-bit integer


class Switch(Document, frozen=True, array_like=True, gc=False):
    """An apply, changeover or rollback. It is small, as a fleet has hundreds of thousands."""

    time: datetime
    started: tuple[int, ...]  # packages, each by its `short` hash
    is_apply: bool = True
    kept: tuple[tuple[int, datetime], ...] = ()  # packages that kept running, and since when
    undone: tuple[int, ...] = ()
    repaired: int | None = None  # a package that was applied while it was already running

    @classmethod
    def of(cls, record: Record) -> Switch:
        """Return the switch that a record describes."""
        act = record.act
        since = {short_hash(each.release): each.since for each in record.active}
        kept = {package: time for package, time in since.items() if time != record.time}
        applied = (
            short_hash(act.order.unverified(Order).release) if isinstance(act, Applied) else None
        )
        return cls(
            time=record.time,
            started=tuple(package for package in since if package not in kept),
            is_apply=not isinstance(act, RolledBack),
            kept=tuple(kept.items()),
            undone=tuple(map(short_hash, act.rolled_back)) if isinstance(act, RolledBack) else (),
            repaired=applied if applied in kept else None,
        )

    @property
    def applied(self) -> tuple[int, ...]:
        """Return the packages that were applied or changed over to. A rollback has none."""
        if self.repaired:
            return (self.repaired,)
        return self.started if self.is_apply else ()

    @property
    def active(self) -> dict[int, datetime]:
        """Return the packages that run after this switch, and since when."""
        return dict.fromkeys(self.started, self.time) | dict(self.kept)


def short_hash(release: Release) -> int:
    """Return the start of a package's hash as a number, which takes little space."""
    return int(release.sha256[:_SHORT_HASH_DIGITS], 16)


class JournalSummary(Document, frozen=True):
    """What follows from a station's records. They must be added in their own order."""

    last: Record | None = None
    last_hash: str | None = None
    gaps: tuple[tuple[int, int], ...] = ()  # the first and last number of each
    local_rollback: Record | None = None  # the last rollback that no order asked for
    answer: Record | None = None  # the answer to the last order
    faults: Faults = Faults()
    switches: tuple[Switch, ...] = ()
    provider: str | None = None  # set if one was chosen at the station
    irregular: bool = False  # its clock was off, a record is lost, or active.json disagreed
    format: int = 1  # the station format that inspkg on the line PC can read
    changed_over: int = 0  # the last changeover that no order asked for
    last_run: dict[str, Release] = {}  # noqa: RUF012 (for each inspection that ever ran)
    standby: dict[str, Release] = {}  # noqa: RUF012
    lost: tuple[int, ...] = ()  # records that the station has last reported as damaged

    @property
    def newest(self) -> int:
        """Return the number of the newest record, or 0."""
        return self.last.number if self.last else 0

    @property
    def unbroken_until(self) -> int:
        """Return the number of the last record before the first gap."""
        return self.gaps[0][0] - 1 if self.gaps else self.newest

    @property
    def missing(self) -> list[str]:
        """List the gaps as text, such as "4" and "7 to 9"."""
        return [f"{low}" if low == high else f"{low} to {high}" for low, high in self.gaps]

    @property
    def releases(self) -> list[Release]:
        """List the packages that run now."""
        return self.last.releases if self.last else []

    @property
    def open_rollback(self) -> Record | None:
        """Return the last rollback made at the station, unless it has answered an order since."""
        answered = self.answer.number if self.answer else 0
        if self.local_rollback and self.local_rollback.number > answered:
            return self.local_rollback
        return None

    @property
    def can_change_over(self) -> bool:
        """Say whether a changeover could start a package that is not running."""
        return bool(self.standby) or len(self.last_run) > len(self.releases)

    def after(self, record: Record, digest: str) -> JournalSummary:
        """Return the summary after one more record. `digest` is the hash of that record."""
        act = record.act
        is_local = record.answers is None  # No order asked for it.
        gaps = self.gaps
        lost = self.lost
        if record.number > self.newest + 1:
            gaps += ((self.newest + 1, record.number - 1),)
        if isinstance(act, Checked) and act.lost:  # The station can never send those records.
            lost = act.lost
            gaps = tuple(gap for gap in gaps if not _all_among(gap, set(lost)))
        switches = self.switches
        if isinstance(act, Switching):
            switches += (Switch.of(record),)
        is_local_rollback = is_local and isinstance(act, RolledBack)
        is_local_changeover = is_local and isinstance(act, ChangedOver)
        is_irregular = self._clocks_disagree(record) or isinstance(act, Restored) or bool(lost)
        return JournalSummary(
            last=record,
            last_hash=digest,
            gaps=gaps,
            local_rollback=record if is_local_rollback else self.local_rollback,
            answer=self.answer if is_local else record,
            faults=self.faults.after(record),
            switches=switches,
            provider=act.provider if isinstance(act, Configured) else self.provider,
            irregular=self.irregular or is_irregular,
            format=act.format if isinstance(act, Enrolled | Upgraded) else self.format,
            changed_over=record.number if is_local_changeover else self.changed_over,
            last_run=self.last_run | {release.inspection: release for release in record.releases},
            standby=standby_after(self.standby, record),
            lost=lost,
        )

    def _clocks_disagree(self, record: Record) -> bool:
        went_back = self.last is not None and record.time < self.last.time
        clock_is_off = record.clock_is_off or record.time - record.clock > NEGLIGIBLE
        return went_back or clock_is_off or record.folder_clock is not None


class StationView(Document, frozen=True):
    """What the registry knows about a station's orders, updates and journal."""

    lacking: frozenset[str] = frozenset()  # updates that the station has not confirmed yet
    counter: int = 0  # of its newest order
    answered: int = 0  # the counter of the newest order that it has answered
    pending: tuple[Signed, ...] = ()  # orders with no answer yet
    journal: JournalSummary = JournalSummary()
    forks: tuple[Record, ...] = ()  # records that contradict that journal, in the order of arrival

    def after_order(self, signed: Signed) -> StationView:
        """Return the view after a new order."""
        counter = _counter(signed)
        waiting = {*self.pending, signed} if counter > self.answered else self.pending
        pending = tuple(sorted(waiting, key=_counter))
        return replace(self, counter=max(self.counter, counter), pending=pending)

    def after_receipt(self, record: Record) -> StationView:
        """Return the view after a receipt, in any order of arrival. `journal` is not changed."""
        if isinstance(record.act, Learned):
            received = {update.hash for update in record.act.updates}
            return replace(self, lacking=self.lacking - received)
        if record.answers:
            answered = max(self.answered, _counter(record.answers))
            pending = tuple(order for order in self.pending if _counter(order) > answered)
            return replace(self, answered=answered, pending=pending)
        return self

    def why_invalid(self, signed: Signed, roster: Roster) -> str | None:
        """Return why the station will refuse a pending order, or None if the order is valid."""
        order = signed.unverified(Order)
        journal = self.journal
        rolled_back = journal.local_rollback.number if journal.local_rollback else 0
        if event := overtaken_by(order, rolled_back, journal.changed_over):
            return f"the station has {event} since the order was made"
        ending_update = roster.keys[signed.key].ended_by
        if ending_update and ending_update not in self.lacking:
            return "its signer's key is no longer valid"
        if not order.recall and not self.lacking and roster.revocation(order.release):
            return "its package is revoked"
        return None

    def due(self, roster: Roster) -> list[Signed]:
        """List the pending orders that are valid and not undone by a later one, oldest first."""
        due: list[Signed] = []
        for signed in reversed(self.pending):
            order = signed.unverified(Order)
            undone = any(self._undoes(later.unverified(Order), order) for later in due)
            if not undone and not self.why_invalid(signed, roster):
                due.insert(0, signed)
        return due

    def refused_withdrawal(self, roster: Roster) -> bool:
        """Say whether a withdrawn package still runs, as the order was refused or is not valid."""
        if self.journal.faults.refused_withdrawal:
            return True
        invalid = (
            signed.unverified(Order) for signed in self.pending if self.why_invalid(signed, roster)
        )
        return any(order.recall and order.release in self.journal.releases for order in invalid)

    def _undoes(self, later: Order, earlier: Order) -> bool:
        """Say whether a later order makes an earlier one unnecessary.

        A station that was switched off must not run a replaced package, even for a moment.
        """
        if earlier.recall:
            return False
        if later.recall:  # A rollback must not wait for the download of an earlier order.
            return later.release in (earlier.release, *self.journal.releases)
        same = later.release.inspection == earlier.release.inspection
        if later.standby or later.start or earlier.start:  # The later order needs the earlier one.
            return same and later.standby and earlier.standby
        return same and earlier.changeover in (None, later.changeover)


def _all_among(gap: tuple[int, int], numbers: set[int]) -> bool:
    return all(number in numbers for number in range(gap[0], gap[1] + 1))


def _counter(order: Signed) -> int:
    return order.unverified(Order).counter
