"""Decides what a station may do next. The rules depend only on what its journal says.

1. An order is valid only for its own registry, site and station, and only once.
2. An order cannot undo a rollback or a changeover that the registry did not know about when the
   order was made.
3. A package that was rolled back can return only by an order with `again`. The same applies to a
   package that makes the same decisions.
4. If another inspection runs, an order must say whether to replace it or to run both.
5. Each inspection has its own history of versions, and a rollback stays within that history.
6. A changeover starts the version on standby, or else the version that the inspection last had.
7. Rollbacks and changeovers skip every version that was rolled back, revoked or pruned.
8. A rollback stops an inspection only if it was added beside others and has no earlier version.

Each record says what runs after it. So these rules judge only the next step, never the past.
`journal_state.py` reads the past.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Changeover, Order
from inspkg_packager.station.errors import (
    CannotRollBackToVersion,
    ChangeoverNotAsPreviewed,
    InspectionNotInstalled,
    InspectionNotNamed,
    InspectionNotRunning,
    NothingRuns,
    NothingToRollBackTo,
    NoUsableVersion,
    OrderAlreadyUsed,
    OrderOutdated,
    OtherInspectionRuns,
    RollbackNeedsName,
    SameInspectionRuns,
    VersionInRollbackName,
    WrongStation,
)
from inspkg_packager.station.rules.journal_state import JournalState
from inspkg_packager.station.rules.rolled_back import check_not_rolled_back, same_behavior


@dataclass(frozen=True)
class SwitchPlan:
    """What a rollback or a changeover would do."""

    inspection: str
    release: Release | None  # the package that would start; None if the inspection stops
    runs: Sequence[Release]  # all packages that would run afterward
    undone: tuple[Release, ...] = ()  # the packages that would be rolled back, newest first

    def check_as_previewed(self, previewed: Sequence[Release] | None, site: str) -> None:
        """Refuse a changeover that would run other packages than its preview showed."""
        if previewed is not None and set(self.runs) != set(previewed):
            raise ChangeoverNotAsPreviewed(site, self.runs)


@dataclass(frozen=True)
class StationState(JournalState):
    """What a journal says, together with the rules for the station's next step."""

    # Orders

    def check_addressed(self, order: Order) -> None:
        """Refuse an order that is for another station, or that is not new (rule 1)."""
        if (order.registry, order.site, order.station) != (self.registry, self.site, self.station):
            raise WrongStation(
                f"The order is for another station or registry, not for {self.site}."
            )
        if self.last_order and order.counter <= self.last_order.counter:
            raise OrderAlreadyUsed(self.site)

    def admit(self, order: Order) -> None:
        """Refuse an order that this station may not carry out now (rules 2 to 4)."""
        if event := overtaken_by(order, self.local_rollback, self.changed_over):
            raise OrderOutdated(self.site, event)
        if order.installs and not order.again:
            check_not_rolled_back(self.rolled_back, order.release, self.site)
        if order.installs and not order.standby:
            check_beside(self.releases, order.release, order.changeover, self.site)

    def runs_with(self, release: Release, changeover: Changeover | None) -> list[Release]:
        """Return all packages that would run after this package is started."""
        others = [] if changeover == "replace" else self._running_except(release.inspection)
        return [*others, release]

    # Rollbacks

    def choose(self, name: str | None) -> str:
        """Return the name of a running inspection. None means the only one that runs."""
        return choose_inspection(self.active, name, self.site)

    def rollback_target(self, name: str) -> Release | None:
        """Return the version that one rollback of an inspection would start."""
        return next(iter(self.earlier(name)), None)

    def plan_rollback(self, name: str | None, version: int | None = None) -> SwitchPlan:
        """Plan to go back one step, or back to `version` (rules 5, 7 and 8)."""
        name = inspection_to_roll_back(self.active, name, self.site)
        running = self.active[name].release
        earlier = self.earlier(name)
        for skipped, target in enumerate(earlier):
            if version in (None, target.version):
                undone = (running, *earlier[:skipped])
                return SwitchPlan(name, target, runs=self.runs_with(target, None), undone=undone)
        if version is not None:
            raise CannotRollBackToVersion(self.site, running, version, earlier)
        if name in self.added and len(self.active) > 1:
            return SwitchPlan(name, None, runs=self._running_except(name), undone=(running,))
        others = (spare.inspection for spare in self.spares if spare.inspection != name)
        raise NothingToRollBackTo(self.site, running, next(others, None))

    # Changeovers

    @property
    def spares(self) -> list[Release]:
        """Return the packages that do not run, but that a changeover could start."""
        targets = (self._changeover_target(name) for name in sorted(self._installed))
        return [release for release in targets if release and release not in self.releases]

    def plan_changeover(self, name: str, changeover: Changeover | None = None) -> SwitchPlan:
        """Plan to start an installed inspection (rules 6 and 7).

        By default, an inspection that does not run yet replaces all others.
        """
        if "@" in name:
            raise BadInput(
                f"Give only the name of the inspection, not {name}.",
                "The station chooses the version itself.",
            )
        if name not in self._installed:
            raise InspectionNotInstalled(self.site, name, self._installed)
        release = self._changeover_target(name)
        if release is None:
            raise NoUsableVersion(self.site, name)
        default: Changeover = "add" if name in self.active else "replace"
        return SwitchPlan(name, release, runs=self.runs_with(release, changeover or default))

    def within_reach(self, rollbacks: int) -> set[Release]:
        """Return what runs, and what changeovers and this many rollbacks could start."""
        reach = {*self.releases, *self.spares}
        for name in self.versions:
            usable = [release for release in self._history(name) if not self.is_blocked(release)]
            runs_a_blocked_one = name in self.active and self.active[name].release not in usable
            count = rollbacks if runs_a_blocked_one else rollbacks + 1
            reach.update(usable[:count])
        return reach

    @property
    def _installed(self) -> set[str]:
        return {*self.versions, *self.standby}

    def _changeover_target(self, name: str) -> Release | None:
        waiting = self.standby.get(name)
        if (
            waiting
            and not self.is_blocked(waiting)
            and not same_behavior(self.rolled_back, waiting)
        ):
            return waiting
        if name in self.active:  # Only a rollback goes back from the version that runs.
            return self.active[name].release
        if name not in self.versions:
            return None
        last = self.versions[name][-1]
        if not self.is_blocked(last):
            return last
        for release in self.earlier(name):
            if not same_behavior(self.rolled_back, release):
                return release
        return None

    def _running_except(self, name: str) -> list[Release]:
        return [release for release in self.releases if release.inspection != name]


def choose_inspection(running: Collection[str], name: str | None, site: str) -> str:
    """Return the name of a running inspection. None means the only one that runs."""
    if not running:
        raise NothingRuns(site)
    if name is None and len(running) > 1:
        raise InspectionNotNamed(site, running)
    if name is not None and name not in running:
        raise InspectionNotRunning(site, name, running)
    return name or next(iter(running))


def inspection_to_roll_back(running: Collection[str], name: str | None, site: str) -> str:
    """Choose the inspection for a rollback, which never names a version."""
    if name and "@" in name:
        raise VersionInRollbackName(name)
    if name is None and len(running) > 1:
        raise RollbackNeedsName(site, running)
    return choose_inspection(running, name, site)


def overtaken_by(order: Order, rolled_back: int, changed_over: int) -> str | None:
    """Return "rolled back" or "changed over" if an order would undo such a switch (rule 2).

    The two numbers are the records of the last rollback and changeover made at the station itself.
    """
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
    """Refuse an order that does not say correctly what happens to the running packages (rule 4)."""
    same_inspection = [each for each in running if each.inspection == release.inspection]
    if running and not same_inspection and changeover is None:
        raise OtherInspectionRuns(site, [each.inspection for each in running])
    if same_inspection and same_inspection != [release] and changeover == "add":
        raise SameInspectionRuns(site, same_inspection[0], release)
