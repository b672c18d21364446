"""What a station runs and what it may do next, as pure functions of its journal.

1. An order counts only for its own registry, site and station, and only once.
2. An order made before the registry heard of a rollback at the station does not undo it.
3. What was backed out, or decides just like it, returns only with `again`.
4. Beside another inspection, an order must say whether to replace it or add to it.
5. A rollback restores what the apply displaced, passing over what is backed out or revoked.
6. A rollback stops an inspection only to undo the changeover that started it.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

from inspkg_packager.errors import BadInput, Refused, listing, suggestion
from inspkg_packager.manifest import Release
from inspkg_packager.station.marks import Marks, check_marks, marks_after
from inspkg_packager.station.records import (
    Applied,
    Configured,
    Learned,
    Order,
    Pruned,
    Record,
    RolledBack,
)


@dataclass(frozen=True, eq=False)
class Slot:
    """A running release, and what its apply displaced."""

    release: Release
    since: datetime
    displaced: tuple[Slot, ...] = field(repr=False)
    added: bool  # beside other inspections, displacing none


@dataclass(frozen=True)
class State:
    registry: str
    site: str
    station: str
    active: Mapping[str, Slot] = field(default_factory=dict)
    backed_out: Marks = field(default_factory=dict)
    revoked: frozenset[Release] = frozenset()
    pruned: frozenset[Release] = frozenset()
    last_order: Order | None = None
    last_rollback: int = 0
    provider: str | None = None
    hold: int = 0  # the last rollback that no order asked for

    def after(self, record: Record) -> State:
        state = replace(self, backed_out=marks_after(self.backed_out, record))
        if record.answers:
            state = replace(state, last_order=record.answers.unverified(Order))
        match record.act:
            case Applied(order=order):
                return state._applied(order.unverified(Order), record.time)
            case RolledBack(inspection=name):
                return state._rolled_back(name, record)
            case Learned(revoked=revoked):
                return replace(state, revoked=self.revoked.union(revoked))
            case Configured(provider=provider):
                return replace(state, provider=provider)
            case Pruned(releases=releases):
                return replace(state, pruned=self.pruned.union(releases))
        return state

    @property
    def barred(self) -> set[Release]:
        """What no rollback goes to."""
        return {*(mark.release for mark in self.backed_out.values()), *self.revoked, *self.pruned}

    def check_addressed(self, order: Order) -> None:
        """Raise Refused unless this order is ours, and new."""
        if (order.registry, order.site, order.station) != (self.registry, self.site, self.station):
            raise Refused(f"The order is for another station or registry, not for {self.site}.")
        if self.last_order and order.counter <= self.last_order.counter:
            raise Refused(f"{self.site} has already had this order, or a later one.")

    def admit(self, order: Order) -> None:
        """Raise Refused unless the station may carry out this order of its own now."""
        if order.heard < self.hold:
            raise Refused(
                f"{self.site} rolled back after this order was made.",
                "The registry must have its receipts first. Find out why, and then apply again.",
            )
        if not order.again:
            check_marks(self.backed_out, order.release, self.site)
        if order.changeover is None:
            check_changeover(self.active, order.release, self.site)

    def choose(self, name: str | None, how: str = "Name the one you mean.") -> str:
        """The running inspection that `name` means. None means the only one."""
        if not self.active:
            raise Refused(f"Nothing has been applied to {self.site} yet.")
        if name is None and len(self.active) > 1:
            raise BadInput(f"{self.site} runs {listing(self.active)}.", how)
        if name is not None and name not in self.active:
            raise Refused(f"{self.site} does not run {name}.", suggestion(name, self.active))
        return name or next(iter(self.active))

    def restorable(self, name: str) -> list[Release]:
        """What one rollback of this inspection would bring back."""
        slot = self.active[name]
        return [s.release for s in _restorable(slot, {*self.barred, *_undone_with(slot)})]

    def within_reach(self, rollbacks: int) -> set[Release]:
        """What runs, and all that this many rollbacks could bring back."""
        paths = [(slot, self.barred) for slot in self.active.values()]
        reach = {slot.release for slot, _ in paths}
        for _ in range(rollbacks):
            stepped = [(slot, {*barred, *_undone_with(slot)}) for slot, barred in paths]
            paths = [(s, barred) for slot, barred in stepped for s in _restorable(slot, barred)]
            reach |= {slot.release for slot, _ in paths}
        return reach

    def plan_rollback(self, name: str, version: int | None) -> tuple[Release, ...]:
        """The releases to back out, newest first, to go one step back or back to `version`."""
        slot = self.active[name]
        if version is None:
            if not self.restorable(name) and not (slot.added and len(self.active) > 1):
                raise Refused(
                    f"{self.site} has nothing before {slot.release} that it can go back to.",
                    "It keeps running. What was backed out, revoked or pruned is never gone back "
                    "to; an engineer can apply another package.",
                )
            return _undone_with(slot)
        line = [slot.release]
        while earlier := [
            s for s in _restorable(slot, {*self.barred, *line}) if s.release.inspection == name
        ]:
            slot = earlier[0]
            if slot.release.version == version:
                return tuple(line)
            line.append(slot.release)
        raise Refused(
            f"{self.site} runs {line[0]} and cannot go back to version {version}.",
            f"It can go back to: {listing(line[1:]) or 'no earlier version'}.",
        )

    def _applied(self, order: Order, time: datetime) -> State:
        release = order.release
        stopped = [
            slot
            for name, slot in self.active.items()
            if name == release.inspection or order.changeover == "replace"
        ]
        active = {name: slot for name, slot in self.active.items() if slot not in stopped}
        # Applying what already runs repairs its files, and is no step to roll back from.
        repair = [slot.release for slot in stopped] == [release]
        new = Slot(release, time, tuple(stopped), added=bool(active) and not stopped)
        active[release.inspection] = stopped[0] if repair else new
        return replace(self, active=active, pruned=self.pruned - {release})

    def _rolled_back(self, name: str, record: Record) -> State:
        active = dict(self.active)
        for slot in _restorable(active.pop(name), self.barred):
            active.setdefault(slot.release.inspection, replace(slot, since=record.time))
        hold = self.hold if record.answers else record.number
        return replace(self, active=active, last_rollback=record.number, hold=hold)


def check_changeover(running: Collection[str], release: Release, site: str) -> None:
    if running and release.inspection not in running:
        raise Refused(
            f"{site} runs another inspection: {listing(running)}.",
            "Use --replace to stop that one, or --add to run both.",
        )


def _undone_with(slot: Slot) -> tuple[Release, ...]:
    """An apply that kept its release, and only stopped others, has no release to back out."""
    return () if any(s.release == slot.release for s in slot.displaced) else (slot.release,)


def _restorable(slot: Slot, barred: Container[Release]) -> list[Slot]:
    found, waiting = [], list(slot.displaced)
    while waiting:
        earlier = waiting.pop(0)
        if earlier.release in barred:
            waiting += earlier.displaced
        else:
            found.append(earlier)
    return found
