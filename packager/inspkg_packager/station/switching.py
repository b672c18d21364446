"""Rolls back and changes over. Both need only the station's own folder."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from inspkg_packager.base.names import checked_reason, person_name
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Changeover, Order, Witness
from inspkg_packager.protocol.records import ChangedOver, Record, RolledBack, Withdrawn
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.errors import (
    NeedsUpgrade,
    SwitchedBySomeoneElse,
    TargetDamaged,
    WrongPackage,
)
from inspkg_packager.station.folder import Station
from inspkg_packager.station.rules import format_1
from inspkg_packager.station.rules.journal_state import RunningSet
from inspkg_packager.station.rules.rolled_back import same_behavior
from inspkg_packager.station.rules.state import SwitchPlan
from inspkg_packager.station.snapshot import StationSnapshot

log = logging.getLogger("inspkg")


def rollback_station(
    folder: Path | str | Station,
    name: str | None = None,
    *,
    reason: str,
    to: int | None = None,
    by: str | None = None,
    key: PrivateKey | None = None,
    seen: RunningSet | None = None,
) -> Record:
    """Roll back the running version of an inspection, by one step or to version `to`.

    `by` is recorded as given, and `key` proves who did it. The rollback is refused if the station
    has switched since `seen`, so that nobody rolls back a package that they have not seen. By
    default, `seen` is the state at the start of this call.
    """
    reason = checked_reason(reason)
    by = None if by is None else person_name(by)
    opened = _opened(folder)
    seen = seen or opened.state.last_switch

    def roll_back(station: Station) -> Record:
        # Repeating an interrupted rollback finishes it, and does not go back a second step.
        if station.finished and is_same_rollback(station.finished, name, to):
            return station.finished
        if station.state.releases != list(seen.releases):
            raise SwitchedBySomeoneElse(station.state.site, station.state.releases)
        plan = verified_rollback_plan(station, name, to)
        act = RolledBack(
            inspection=plan.inspection,
            undone=plan.undone,
            by=by,
            witness=_witness(station, key, reason),
            reason=reason,
        )
        return _commit_rollback(station, act, plan)

    return Station.change(opened, "rollback", roll_back, urgent=True)


def changeover_station(
    folder: Path | str | Station,
    name: str,
    *,
    reason: str,
    changeover: Changeover | None = None,
    by: str | None = None,
    key: PrivateKey | None = None,
    previewed: Sequence[Release] | None = None,
) -> Record:
    """Start an inspection that is installed at a station.

    `by` and `key` work as in a rollback. `previewed` is what a preview said would run afterward.
    """
    reason = checked_reason(reason)
    by = None if by is None else person_name(by)

    def change_over(station: Station) -> Record:
        plan = verified_changeover_plan(station, name, changeover)
        plan.check_as_previewed(previewed, station.state.site)
        assert plan.release is not None
        act = ChangedOver(
            release=plan.release, by=by, witness=_witness(station, key, reason), reason=reason
        )
        return station.commit(act, plan.runs)

    return Station.change(_opened(folder), "changeover", change_over, urgent=True)


def verified_rollback_plan(
    station: StationSnapshot, name: str | None, to: int | None
) -> SwitchPlan:
    """Return what a rollback would do, after verifying the package that it would start."""
    plan = station.state.plan_rollback(name, to)
    if plan.release and (damage := station.damage(plan.release)):
        further = station.state.earlier(plan.inspection)[len(plan.undone) :]
        if further:
            raise TargetDamaged(damage, "roll back to an earlier version", further[0])
        raise TargetDamaged(damage, "ask an engineer")
    if not station.state.is_format_1:
        return plan
    undone = format_1.undone_for(plan, station.journal.records)
    # If the journal is damaged, the older inspkg has already stopped, so nothing more can break.
    if undone is None and not station.journal.damaged:
        raise NeedsUpgrade(station.state.site, "This rollback", instead=plan.release)
    return replace(plan, undone=undone or plan.undone)


def verified_changeover_plan(
    station: StationSnapshot, name: str, changeover: Changeover | None
) -> SwitchPlan:
    """Return what a changeover would do, after verifying the package that it would start."""
    plan = station.state.plan_changeover(name, changeover)
    if station.state.is_format_1:
        raise NeedsUpgrade(station.state.site, "A changeover")
    if plan.release and (damage := station.damage(plan.release)):
        raise TargetDamaged(damage, "ask an engineer to apply the package again")
    return plan


def carry_out_withdrawal(station: Station, signed: Signed) -> Record:
    """Roll back or block the package that a verified order names, and never any other."""
    order = signed.unverified(Order)
    assert order.recall is not None
    if order.release not in station.state.releases:
        return station.commit(Withdrawn(signed))
    plan = verified_rollback_plan(station, order.release.inspection, order.recall.to)
    act = RolledBack(
        inspection=plan.inspection,
        undone=plan.undone,
        by=order.recall.by,
        witness=None,
        reason=order.reason,
        order=signed,
    )
    return _commit_rollback(station, act, plan)


def carry_out_changeover(station: Station, signed: Signed) -> Record:
    """Start the package of a verified order, if the station would choose the same package."""
    order = signed.unverified(Order)
    assert order.start is not None
    station.state.admit(order)
    plan = verified_changeover_plan(station, order.release.inspection, order.changeover)
    if plan.release != order.release:
        raise WrongPackage(f"A changeover would now start {plan.release}, not {order.release}.")
    act = ChangedOver(
        release=order.release, by=order.start.by, witness=None, reason=order.reason, order=signed
    )
    return station.commit(act, plan.runs)


def is_same_rollback(record: Record, name: str | None, to: int | None) -> bool:
    """Return whether a record is the rollback that these arguments ask for."""
    if not isinstance(record.act, RolledBack):
        return False
    inspection = record.act.inspection
    versions = [release.version for release in record.releases if release.inspection == inspection]
    return name in (None, inspection) and to in (None, *versions)


def _opened(place: Path | str | Station) -> Station:
    return place if isinstance(place, Station) else Station(Path(place))


def _commit_rollback(station: Station, act: RolledBack, plan: SwitchPlan) -> Record:
    record = station.commit(act, plan.runs)
    if plan.release and (same := same_behavior(station.state.rolled_back, plan.release)):
        log.warning(
            "The rollback is done, but %s has the same model and thresholds as %s, which was "
            "rolled back here. So the problem may continue. Call an engineer.",
            plan.release,
            same[-1].release,
        )
    return record


def _witness(station: Station, key: PrivateKey | None, reason: str) -> Signed | None:
    """Return a signed proof of who makes the next switch, if that person's key is available."""
    previous = station.journal.hash_of(station.journal.newest)
    if key is None or previous is None:
        return None
    return Signed.by(
        key, Witness(registry=station.state.registry, previous=previous, reason=reason)
    )
