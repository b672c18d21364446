"""Keeps a station usable for a line PC whose inspkg reads only format 1.

That inspkg refuses any record that it does not know. It also works out what runs by its own rule,
in which a rollback restores whatever the last apply displaced, even another product.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Applied, Learned, Pruned, Record, RolledBack, Withdrawn
from inspkg_packager.station.rules.state import SwitchPlan


class NeedsUpgrade(Refused):
    """The inspkg at a line PC would stop if this were done to its station."""

    def __init__(self, site: str, what: str, instead: Release | None = None) -> None:
        advice = "At that line PC, with this version of inspkg, run: inspkg station upgrade"
        if instead:
            advice += f"\nOr an engineer runs: inspkg apply {instead} --site {site} --again"
        super().__init__(
            f"{what} needs station format 2, but {site} still has format 1. Nothing was changed.",
            advice,
        )


@dataclass(frozen=True, eq=False)
class _Slot:
    """A release that was started, and what its apply displaced."""

    release: Release
    displaced: tuple[_Slot, ...] = field(repr=False)


def undone_for(plan: SwitchPlan, records: Sequence[Record]) -> tuple[Release, ...] | None:
    """What a rollback must list as undone, so that format 1's rule ends where the plan does.

    None if no list would do that.
    """
    active, barred = _replay(records)
    slot = active.pop(plan.inspection, None)
    undone = plan.undone
    while slot:
        restored = [
            earlier.release
            for earlier in _restorable(slot, {*barred, *undone})
            if earlier.release.inspection not in active
        ]
        if not (unwanted := [release for release in restored if release != plan.release]):
            return undone if bool(restored) == bool(plan.release) else None
        undone = (*undone, *dict.fromkeys(unwanted))
    return None


def _replay(records: Sequence[Record]) -> tuple[dict[str, _Slot], set[Release]]:
    """What runs by format 1's rule, and what its rollbacks pass over."""
    active: dict[str, _Slot] = {}
    marked: set[Release] = set()
    revoked: set[Release] = set()
    pruned: set[Release] = set()
    for record in records:
        match act := record.act:
            case Applied():
                order = act.order.unverified(Order)
                active = _applied(active, order)
                marked = {each for each in marked if each.behavior != order.release.behavior}
                pruned.discard(order.release)
            case RolledBack():
                marked.update(act.undone)
                if slot := active.pop(act.inspection, None):
                    for earlier in _restorable(slot, marked | revoked | pruned):
                        active.setdefault(earlier.release.inspection, earlier)
            case Withdrawn():
                marked.add(act.order.unverified(Order).release)
            case Learned():
                revoked.update(act.revoked)
            case Pruned():
                pruned.update(act.releases)
    return active, marked | revoked | pruned


def _applied(active: dict[str, _Slot], order: Order) -> dict[str, _Slot]:
    name = order.release.inspection
    stopped = [s for key, s in active.items() if key == name or order.changeover == "replace"]
    if [slot.release for slot in stopped] == [order.release]:  # It only repaired the files.
        return active
    kept = {key: slot for key, slot in active.items() if slot not in stopped}
    return kept | {name: _Slot(order.release, tuple(stopped))}


def _restorable(slot: _Slot, barred: Container[Release]) -> list[_Slot]:
    found, waiting = [], list(slot.displaced)
    while waiting:
        earlier = waiting.pop(0)
        if earlier.release in barred:
            waiting += earlier.displaced
        else:
            found.append(earlier)
    return found
