"""Works out what a station's journal says: what runs, what ran before, and what is blocked.

This module never refuses anything. The rules for what may happen next are in `state.py`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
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
    Upgraded,
    Withdrawn,
)
from inspkg_packager.signing.updates import Revoke, Update
from inspkg_packager.station.rules.rolled_back import RollbackMark, RollbackMarks, marks_after


@dataclass(frozen=True)
class RunningSet:
    """The packages that run from one journal record on."""

    record: int
    releases: Sequence[Release]


@dataclass(frozen=True)
class JournalState:
    """What a journal says, up to one of its records."""

    registry: str
    site: str
    station: str  # the id of the station's key
    format: int = 1  # that the line PC's own inspkg reads
    active: Mapping[str, Active] = field(default_factory=dict)  # by inspection, as are the next two
    versions: Mapping[str, tuple[Release, ...]] = field(default_factory=dict)  # oldest first
    standby: Mapping[str, Release] = field(default_factory=dict)
    added: frozenset[str] = frozenset()  # inspections that were started beside others
    rolled_back: RollbackMarks = field(default_factory=dict)
    revoked: frozenset[Release] = frozenset()
    revoked_behaviors: frozenset[str] = frozenset()
    pruned: frozenset[Release] = frozenset()
    provider: str | None = None
    last_order: Order | None = None
    last_record: int = 0
    last_switch: RunningSet = RunningSet(1, ())
    switch_before: RunningSet | None = None
    local_rollback: int = 0  # the record of the last rollback that no order asked for
    changed_over: int = 0  # the record of the last changeover that no order asked for

    # Questions

    @property
    def releases(self) -> list[Release]:
        """Return the packages that run."""
        return [active.release for active in self.active.values()]

    @property
    def is_format_1(self) -> bool:
        """Return whether the line PC may still have the first inspkg. See `format_1.py`."""
        return self.format < 2

    def is_blocked(self, release: Release) -> bool:
        """Return whether a package was rolled back, revoked or pruned."""
        return (
            release.sha256 in self.rolled_back
            or release in self.revoked
            or release.behavior in self.revoked_behaviors
            or release in self.pruned
        )

    def earlier(self, name: str) -> list[Release]:
        """Return an inspection's earlier versions that are not blocked, the most recent first."""
        return [release for release in self._history(name)[1:] if not self.is_blocked(release)]

    def active_from(self, time: datetime, releases: Sequence[Release]) -> tuple[Active, ...]:
        """Return these packages as started at `time`. A running package keeps its start time."""
        since = {each.release: each.since for each in self.active.values()}
        return tuple(Active(release, since.get(release, time)) for release in releases)

    def _history(self, name: str) -> list[Release]:
        """Return each version of an inspection once, the most recent first."""
        return list(dict.fromkeys(reversed(self.versions[name])))

    # Reading the next record

    def after(self, record: Record) -> Self:
        """Return the state after one more record."""
        state = self
        follows_gap = record.number > self.last_record + 1
        if follows_gap and list(record.before) != self.releases:
            lost_switch = RunningSet(record.number - 1, record.before)
            state = self.after_lost_switch(lost_switch, record.time)
        state = replace(
            state,
            last_record=record.number,
            rolled_back=marks_after(state.rolled_back, record),
            standby=standby_after(state.standby, record),
        )
        if record.answers:
            state = replace(state, last_order=record.answers.unverified(Order))
        act = record.act
        match act:
            case Enrolled() | Upgraded():
                return replace(state, format=act.format)
            case Installed():
                return replace(state, pruned=state.pruned - {act.order.unverified(Order).release})
            case Learned():
                return state.after_updates(act)
            case Configured():
                return replace(state, provider=act.provider)
            case Pruned():
                return replace(state, pruned=state.pruned.union(act.releases))
            case Applied():
                return state._after_switch(record, going_back=False)
            case RolledBack():
                return state._after_switch(record, going_back=True)
            case ChangedOver():
                from_standby = act.release in self.standby.values()
                return state._after_switch(record, going_back=not from_standby)
        return state

    def after_updates(self, act: Learned) -> Self:
        """Return the state after the station has received trust updates."""
        revoked = self.revoked.union(act.revoked)
        behaviors = set()
        for signed in act.updates:
            change = signed.unverified(Update).change
            if isinstance(change, Revoke) and change.release in revoked:
                behaviors.add(change.release.behavior)
        return replace(self, revoked=revoked, revoked_behaviors=self.revoked_behaviors | behaviors)

    def after_trust_copy(self, record: Record) -> Self:
        """Return the state with what the second copy of a damaged record says."""
        if isinstance(record.act, Enrolled):
            return replace(self, format=max(self.format, record.act.format))
        if isinstance(record.act, Learned):
            return self.after_updates(record.act)
        return self

    def after_lost_switch(self, switch: RunningSet, time: datetime) -> Self:
        """Return the state after a switch whose record is damaged.

        A step to an earlier version counts as a rollback. The start of another inspection counts
        as a changeover.
        """
        state = self
        marks = dict(self.rolled_back)
        started = [release for release in switch.releases if release not in self.releases]
        for release in started:
            replaced = self.active.get(release.inspection)
            if replaced is None:
                state = replace(state, changed_over=switch.record)
            elif release in self.earlier(release.inspection):
                marks[replaced.release.sha256] = RollbackMark(
                    release=replaced.release,
                    who="Someone",
                    time=time,
                    reason="The journal record with the reason is damaged",
                    instead=release,
                )
                state = replace(state, local_rollback=switch.record)
        switched = {release.inspection for release in started}
        standby = {name: release for name, release in self.standby.items() if name not in switched}
        active = self.active_from(time, switch.releases)
        state = replace(state, rolled_back=marks, standby=standby)
        return state._running(switch.record, active, going_back=True)

    def _after_switch(self, record: Record, *, going_back: bool) -> Self:
        act = record.act
        added = self.added.difference(record.stopped)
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

    def _running(self, number: int, active: Sequence[Active], *, going_back: bool) -> Self:
        """Return the state in which these packages run from record `number` on.

        With `going_back`, a return to an earlier version removes the later ones from the history.
        """
        releases = [each.release for each in active]
        versions = dict(self.versions)
        for release in releases:
            history = versions.get(release.inspection, ())
            if going_back and release in history:
                later_versions = history[::-1].index(release)
                versions[release.inspection] = history[: len(history) - later_versions]
            elif history[-1:] != (release,):
                versions[release.inspection] = (*history, release)
        return replace(
            self,
            active={each.release.inspection: each for each in active},
            versions=versions,
            last_switch=RunningSet(number, releases),
            switch_before=self.last_switch,
        )


def standby_after(standby: Mapping[str, Release], record: Record) -> dict[str, Release]:
    """Return the packages on standby after one more record.

    A switch or a withdrawal of an inspection ends its standby, because the package on standby may
    have the same fault.
    """
    switched = None
    act = record.act
    match act:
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
