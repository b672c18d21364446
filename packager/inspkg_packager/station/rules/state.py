"""What a station runs and what it may do next, as pure functions of its journal.

1. An order counts only for its own registry, site and station, and only once.
2. An order made before the registry heard of a rollback or changeover there does not undo it.
3. What was backed out, or decides just like it, returns only with `again`.
4. Beside another inspection, an order must say whether to replace it or add to it.
5. Each inspection has its own history of versions, and a rollback stays within that history.
6. A changeover takes the version on standby, or else the one that the inspection last had.
7. Both pass over what is backed out, revoked or pruned.
8. A rollback stops an inspection only if it was added beside others and has no earlier version.

Each record says what runs after it. So these rules judge only what comes next, never the past.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing, suggestion
from inspkg_packager.protocol.orders import Changeover, Order
from inspkg_packager.protocol.records import (
    Active,
    Applied,
    ChangedOver,
    Configured,
    Enrolled,
    Installed,
    Learned,
    Pruned,
    Record,
    RolledBack,
    Switching,
    Upgraded,
    Withdrawn,
)
from inspkg_packager.signing.updates import Revoke, Update
from inspkg_packager.station.rules.rolled_back import (
    RollbackMark,
    RollbackMarks,
    check_not_rolled_back,
    marks_after,
    same_behavior,
)


@dataclass(frozen=True)
class RunningSet:
    """What runs from one journal record on."""

    record: int
    releases: Sequence[Release]


@dataclass(frozen=True)
class SwitchPlan:
    """What a rollback or a changeover would do."""

    inspection: str
    release: Release | None  # None where the inspection stops
    runs: Sequence[Release]  # all that would run after it
    undone: tuple[Release, ...] = ()  # what it backs out, newest first


@dataclass(frozen=True)
class StationState:
    registry: str
    site: str
    station: str
    format: int = 1  # that the line PC's own inspkg reads
    active: Mapping[str, Active] = field(default_factory=dict)
    versions: Mapping[str, tuple[Release, ...]] = field(default_factory=dict)  # oldest first
    standby: Mapping[str, Release] = field(default_factory=dict)
    added: frozenset[str] = frozenset()  # inspections that were started beside others
    backed_out: RollbackMarks = field(default_factory=dict)
    revoked: frozenset[Release] = frozenset()
    revoked_behaviors: frozenset[str] = frozenset()
    pruned: frozenset[Release] = frozenset()
    provider: str | None = None
    last_order: Order | None = None
    last_record: int = 0
    last_switch: RunningSet = RunningSet(1, ())
    switch_before: RunningSet | None = None
    local_rollback: int = 0  # the last rollback that no order asked for
    changed_over: int = 0  # the last changeover that no order asked for

    # What the journal says

    def after(self, record: Record) -> StationState:
        state = self
        if record.number > self.last_record + 1 and list(record.before) != self.releases:
            state = self.after_lost_switch(
                RunningSet(record.number - 1, record.before), record.time
            )
        state = replace(
            state,
            last_record=record.number,
            backed_out=marks_after(state.backed_out, record),
            standby=standby_after(state.standby, record),
        )
        if record.answers:
            state = replace(state, last_order=record.answers.unverified(Order))
        match act := record.act:
            case Enrolled() | Upgraded():
                return replace(state, format=act.format)
            case Installed():
                pruned = state.pruned - {act.order.unverified(Order).release}
                return replace(state, pruned=pruned)
            case Learned():
                return state.after_updates(act)
            case Configured():
                return replace(state, provider=act.provider)
            case Pruned():
                return replace(state, pruned=state.pruned.union(act.releases))
        if not isinstance(act, Switching):
            return state
        from_standby = isinstance(act, ChangedOver) and act.release in self.standby.values()
        return state._switched(record, going_back=not (from_standby or isinstance(act, Applied)))

    def knowing(self, record: Record) -> StationState:
        """Take in the second copy of a damaged record."""
        if isinstance(record.act, Enrolled):
            return replace(self, format=max(self.format, record.act.format))
        return self.after_updates(record.act) if isinstance(record.act, Learned) else self

    def after_lost_switch(self, switch: RunningSet, time: datetime) -> StationState:
        """Take in a switch whose record is damaged. A step to an earlier version is a rollback."""
        state, marks = self, dict(self.backed_out)
        started = [release for release in switch.releases if release not in self.releases]
        for release in started:
            left = self.active.get(release.inspection)
            if left is None:
                state = replace(state, changed_over=switch.record)
            elif release in self.earlier(release.inspection):
                reason = "The journal record with the reason is damaged"
                marks[left.release.sha256] = RollbackMark(
                    left.release, "Someone", time, reason, release
                )
                state = replace(state, local_rollback=switch.record)
        switched = {release.inspection for release in started}
        standby = {name: release for name, release in self.standby.items() if name not in switched}
        active = self.active_from(time, switch.releases)
        state = replace(state, backed_out=marks, standby=standby)
        return state._running(switch.record, active, going_back=True)

    @property
    def releases(self) -> list[Release]:
        return [active.release for active in self.active.values()]

    @property
    def spares(self) -> list[Release]:
        """What a changeover could start."""
        chosen = (self._for_changeover(name) for name in sorted({*self.versions, *self.standby}))
        return [release for release in chosen if release and release not in self.releases]

    def active_from(self, time: datetime, releases: Sequence[Release]) -> tuple[Active, ...]:
        """These releases after a switch at that time. One that already runs keeps its start."""
        since = {each.release: each.since for each in self.active.values()}
        return tuple(Active(release, since.get(release, time)) for release in releases)

    def earlier(self, name: str) -> list[Release]:
        """The versions that rollbacks could go to, nearest first."""
        nearest_first = list(dict.fromkeys(reversed(self.versions[name])))
        return [release for release in nearest_first[1:] if not self.is_blocked(release)]

    def rollback_target(self, name: str) -> Release | None:
        return next(iter(self.earlier(name)), None)

    def within_reach(self, rollbacks: int) -> set[Release]:
        """What runs, and all that changeovers and this many rollbacks could start."""
        reach = {*self.releases, *self.spares}
        for name, versions in self.versions.items():
            usable = [r for r in dict.fromkeys(reversed(versions)) if not self.is_blocked(r)]
            runs_a_blocked_one = name in self.active and self.active[name].release not in usable
            reach.update(usable[: rollbacks if runs_a_blocked_one else rollbacks + 1])
        return reach

    # What may happen next

    def check_addressed(self, order: Order) -> None:
        """Raise Refused unless this order is ours, and new."""
        if (order.registry, order.site, order.station) != (self.registry, self.site, self.station):
            raise Refused(f"The order is for another station or registry, not for {self.site}.")
        if self.last_order and order.counter <= self.last_order.counter:
            raise Refused(f"{self.site} has already had this order, or a later one.")

    def admit(self, order: Order) -> None:
        """Raise Refused unless the station may carry out this order of its own now."""
        if event := overtaken_by(order, self.local_rollback, self.changed_over):
            raise Refused(
                f"{self.site} {event} after this order was made.",
                "The registry must have its receipts first. Find out why, and then order it again.",
            )
        if order.installs and not order.again:
            check_not_rolled_back(self.backed_out, order.release, self.site)
        if order.installs and not order.standby:
            check_beside(self.releases, order.release, order.changeover, self.site)

    def choose(self, name: str | None, how: str = "Name the one you mean.") -> str:
        """The running inspection that `name` means. None means the only one."""
        if not self.active:
            raise Refused(f"Nothing runs at {self.site} yet.")
        if name is None and len(self.active) > 1:
            raise BadInput(f"{self.site} runs {listing(self.active)}.", how)
        if name is not None and name not in self.active:
            raise Refused(f"{self.site} does not run {name}.", suggestion(name, self.active))
        return name or next(iter(self.active))

    def runs_with(self, release: Release, changeover: Changeover | None) -> list[Release]:
        """All that would run once this release is started."""
        others = [] if changeover == "replace" else self._all_but(release.inspection)
        return [*others, release]

    def plan_rollback(self, name: str | None, version: int | None = None) -> SwitchPlan:
        """Go one step back, or back to `version`."""
        if name and "@" in name:
            raise BadInput(
                f"Give the name alone, not {name}.", "To choose a version, add --to VERSION."
            )
        name = self.choose(name, "Name the one you mean, as in: inspkg rollback NAME")
        running, earlier = self.active[name].release, self.earlier(name)
        for steps, target in enumerate(earlier):
            if version in (None, target.version):
                undone = (running, *earlier[:steps])
                return SwitchPlan(name, target, self.runs_with(target, None), undone)
        if version is not None:
            raise Refused(
                f"{self.site} runs {running} and cannot go back to version {version}.",
                f"It can go back to: {listing(earlier) or 'no earlier version'}.",
            )
        if name in self.added and len(self.active) > 1:
            return SwitchPlan(name, None, self._all_but(name), (running,))
        advice = "It keeps running. A version that was backed out, revoked or pruned cannot be "
        advice += "restored. An engineer can apply another package."
        if others := [spare.inspection for spare in self.spares if spare.inspection != name]:
            advice += (
                f"\nTo inspect the product {others[0]} instead, run: inspkg changeover {others[0]}"
            )
        raise Refused(f"{self.site} has nothing before {running} that it can go back to.", advice)

    def plan_changeover(self, name: str, changeover: Changeover | None = None) -> SwitchPlan:
        """By default, an inspection that starts takes the place of all others."""
        held = {*self.versions, *self.standby}
        if "@" in name:
            raise BadInput(
                f"Give the name alone, not {name}.", "The station chooses the version itself."
            )
        if name not in held:
            raise Refused(
                f"{self.site} does not hold {name}.",
                f"{suggestion(name, held)} An engineer can install it with `apply --standby`.",
            )
        if (release := self._for_changeover(name)) is None:
            raise Refused(
                f"Every version of {name} at {self.site} was backed out, revoked or pruned.",
                "Nothing was switched. An engineer can apply another package.",
            )
        usual: Changeover = "add" if name in self.active else "replace"
        return SwitchPlan(name, release, self.runs_with(release, changeover or usual))

    def is_blocked(self, release: Release) -> bool:
        """Whether rollbacks and changeovers pass over it."""
        return (
            release.sha256 in self.backed_out
            or release in self.revoked
            or release.behavior in self.revoked_behaviors
            or release in self.pruned
        )

    def _for_changeover(self, name: str) -> Release | None:
        waiting = self.standby.get(name)
        if waiting and not self.is_blocked(waiting) and not same_behavior(self.backed_out, waiting):
            return waiting
        if name in self.active:  # Leaving the version that runs is a rollback's job.
            return self.active[name].release
        if name not in self.versions:
            return None
        if not self.is_blocked(last := self.versions[name][-1]):
            return last
        return next((r for r in self.earlier(name) if not same_behavior(self.backed_out, r)), None)

    def _all_but(self, name: str) -> list[Release]:
        return [release for release in self.releases if release.inspection != name]

    def after_updates(self, act: Learned) -> StationState:
        revoked = self.revoked.union(act.revoked)
        changes = (signed.unverified(Update).change for signed in act.updates)
        named = {
            c.release.behavior for c in changes if isinstance(c, Revoke) and c.release in revoked
        }
        return replace(self, revoked=revoked, revoked_behaviors=self.revoked_behaviors | named)

    def _switched(self, record: Record, *, going_back: bool) -> StationState:
        act, added = record.act, self.added.difference(record.stopped)
        if not isinstance(act, RolledBack) and record.before and not record.stopped:
            added = added.union(record.started)
        state = replace(self, added=added)
        if isinstance(act, Applied):
            state = replace(state, pruned=self.pruned - {act.order.unverified(Order).release})
        elif record.answers is None and isinstance(act, ChangedOver):
            state = replace(state, changed_over=record.number)
        elif record.answers is None:
            state = replace(state, local_rollback=record.number)
        return state._running(record.number, record.active, going_back=going_back)

    def _running(self, number: int, active: Sequence[Active], *, going_back: bool) -> StationState:
        versions = dict(self.versions)
        for release in (each.release for each in active):
            history = versions.get(release.inspection, ())
            if going_back and release in history:
                versions[release.inspection] = history[
                    : len(history) - history[::-1].index(release)
                ]
            elif history[-1:] != (release,):
                versions[release.inspection] = (*history, release)
        return replace(
            self,
            active={each.release.inspection: each for each in active},
            versions=versions,
            last_switch=RunningSet(number, [each.release for each in active]),
            switch_before=self.last_switch,
        )


def standby_after(standby: Mapping[str, Release], record: Record) -> dict[str, Release]:
    """A switch or recall of an inspection ends its standby, which may have the same fault."""
    switched = None
    match act := record.act:
        case Installed():
            release = act.order.unverified(Order).release
            return {**standby, release.inspection: release}
        case Applied() | Withdrawn():
            switched = act.order.unverified(Order).release.inspection
        case ChangedOver():
            switched = act.release.inspection
        case RolledBack():
            switched = act.inspection
    return {name: release for name, release in standby.items() if name != switched}


def overtaken_by(order: Order, rolled_back: int, changed_over: int) -> str | None:
    """What an order would undo, given the records of the last switches made at the station."""
    if order.recall:
        return None
    if order.heard < rolled_back:
        return "rolled back"
    if order.heard < changed_over and order.changeover:
        return "changed over"
    return None


def check_beside(
    running: Collection[Release], release: Release, changeover: Changeover | None, site: str
) -> None:
    """Raise Refused unless an order says rightly what happens to the releases that run."""
    own = [each for each in running if each.inspection == release.inspection]
    if running and not own and changeover is None:
        raise Refused(
            f"{site} runs another inspection: {listing(each.inspection for each in running)}.",
            "Use --replace to stop that one, --add to run both, or --standby to only install it.",
        )
    if own and own != [release] and changeover == "add":
        raise Refused(
            f"{site} runs {own[0]}, and {release} cannot run beside it: they are one inspection.",
            f"To replace {own[0]}, leave out --add.",
        )
