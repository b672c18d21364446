"""Rolls back and changes over, with nothing but the station's own folder."""

import logging
from dataclasses import replace
from pathlib import Path

from inspkg_packager.base.errors import Refused
from inspkg_packager.base.names import checked_reason, person_name
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.orders import Changeover, Order, Witness
from inspkg_packager.protocol.records import ChangedOver, Record, RolledBack, Withdrawn
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.folder import Station
from inspkg_packager.station.rules import format_1
from inspkg_packager.station.rules.rolled_back import same_behavior
from inspkg_packager.station.rules.state import RunningSet, SwitchPlan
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
    """Back out the running version. `by` is taken as claimed; a `key` proves who it was.

    It refuses if the station has switched since `seen`, which is by default since this call began.
    """
    reason = checked_reason(reason)
    by = None if by is None else person_name(by)
    opened = _opened(folder)
    seen = seen or opened.state.last_switch

    def roll_back(station: Station) -> Record:
        # Someone who repeats a rollback that did not take effect means that one, not a second.
        if station.finished and is_same_rollback(station.finished, name, to):
            return station.finished
        _check_as_seen(station, seen)
        plan = plan_rollback(station, name, to)
        act = RolledBack(plan.inspection, plan.undone, by, _witness(station, key, reason), reason)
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
) -> Record:
    """Start an inspection that the station holds. `by` and `key` are as for a rollback."""
    reason = checked_reason(reason)
    by = None if by is None else person_name(by)

    def change_over(station: Station) -> Record:
        plan = plan_changeover(station, name, changeover)
        assert plan.release is not None
        act = ChangedOver(plan.release, by, _witness(station, key, reason), reason)
        return station.commit(act, plan.runs)

    return Station.change(_opened(folder), "changeover", change_over, urgent=True)


def plan_rollback(station: StationSnapshot, name: str | None, to: int | None) -> SwitchPlan:
    """What a rollback would do, once what it brings back has been verified."""
    plan = station.state.plan_rollback(name, to)
    further = station.state.earlier(plan.inspection)[len(plan.undone) :]
    advice = f"go further back with --to {further[0].version}" if further else "ask an engineer"
    _verify(station, plan, advice)
    if station.state.format > 1:
        return plan
    undone = format_1.undone_for(plan, station.journal.records)
    if undone is None and not station.journal.damaged:  # Damage has stopped the older inspkg.
        raise format_1.NeedsUpgrade(station.state.site, "This rollback", instead=plan.release)
    return replace(plan, undone=undone or plan.undone)


def plan_changeover(
    station: StationSnapshot, name: str, changeover: Changeover | None
) -> SwitchPlan:
    """What a changeover would do, once what it starts has been verified."""
    plan = station.state.plan_changeover(name, changeover)
    if station.state.format < 2:
        raise format_1.NeedsUpgrade(station.state.site, "A changeover")
    _verify(station, plan, "have an engineer apply the package again")
    return plan


def carry_out_withdrawal(station: Station, signed: Signed) -> Record:
    """Back out the release of a verified order, and never any other."""
    order = signed.unverified(Order)
    assert order.recall is not None
    if order.release not in station.state.releases:
        return station.commit(Withdrawn(signed))
    plan = plan_rollback(station, order.release.inspection, order.recall.to)
    act = RolledBack(plan.inspection, plan.undone, order.recall.by, None, order.reason, signed)
    return _commit_rollback(station, act, plan)


def carry_out_changeover(station: Station, signed: Signed) -> Record:
    """Start the release of a verified order, if it is the one that the station would choose."""
    order = signed.unverified(Order)
    assert order.start is not None
    station.state.admit(order)
    plan = plan_changeover(station, order.release.inspection, order.changeover)
    if plan.release != order.release:
        raise Refused(f"A changeover would now start {plan.release}, not {order.release}.")
    act = ChangedOver(order.release, order.start.by, None, order.reason, signed)
    return station.commit(act, plan.runs)


def is_same_rollback(record: Record, name: str | None, to: int | None) -> bool:
    if not isinstance(record.act, RolledBack):
        return False
    versions = [r.version for r in record.releases if r.inspection == record.act.inspection]
    return name in (None, record.act.inspection) and to in (None, *versions)


def _opened(place: Path | str | Station) -> Station:
    return place if isinstance(place, Station) else Station(Path(place))


def _check_as_seen(station: Station, seen: RunningSet) -> None:
    """Otherwise it would back out a release that this person has never seen."""
    if station.state.releases != list(seen.releases):
        raise Refused(
            f"Someone else has just switched {station.state.site} to "
            f"{listing(station.state.releases)}.",
            "Nothing was rolled back. Repeat the command only if you mean to go back from that.",
        )


def _commit_rollback(station: Station, act: RolledBack, plan: SwitchPlan) -> Record:
    record = station.commit(act, plan.runs)
    if plan.release and (same := same_behavior(station.state.backed_out, plan.release)):
        log.warning(
            "%s decides exactly as %s, which was backed out here.", plan.release, same[-1].release
        )
    return record


def _witness(station: Station, key: PrivateKey | None, reason: str) -> Signed | None:
    previous = station.journal.hash_of(station.journal.newest)
    if key is None or previous is None:
        return None
    return Signed.by(key, Witness(station.state.registry, previous, reason))


def _verify(station: StationSnapshot, plan: SwitchPlan, otherwise: str) -> None:
    if plan.release and (damage := station.damage(plan.release)):
        raise Refused(
            f"{damage} Nothing was switched.",
            f"Take out any file that was added there. Otherwise {otherwise}.",
        )
