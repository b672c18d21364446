"""Keeps a station usable for a line PC whose inspkg reads only format 1.

That inspkg refuses any record that it does not know. It also works out what runs by its own rule:
a rollback restores whatever the last apply replaced, even if that was another product.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Applied, Learned, Pruned, Record, RolledBack, Withdrawn
from inspkg_packager.station.rules.state import SwitchPlan


@dataclass(frozen=True, eq=False)
class _Slot:
    """A package that was started, and the packages that its apply replaced."""

    release: Release
    displaced: tuple[_Slot, ...] = field(repr=False)


def undone_for(plan: SwitchPlan, records: Sequence[Record]) -> tuple[Release, ...] | None:
    """Return what a rollback must list as undone, so that format 1's rule agrees with the plan.

    Return None if no list gives that result.
    """
    active, blocked = _replay(records)
    slot = active.pop(plan.inspection, None)
    undone = plan.undone
    while slot:
        restored = [
            earlier.release
            for earlier in _restorable(slot, {*blocked, *undone})
            if earlier.release.inspection not in active
        ]
        unwanted = [release for release in restored if release != plan.release]
        if not unwanted:
            return undone if bool(restored) == bool(plan.release) else None
        undone = (*undone, *dict.fromkeys(unwanted))
    return None


def _replay(records: Sequence[Record]) -> tuple[dict[str, _Slot], set[Release]]:
    """Return what runs by format 1's rule, and the packages that its rollbacks skip."""
    active: dict[str, _Slot] = {}
    marked: set[Release] = set()
    revoked: set[Release] = set()
    pruned: set[Release] = set()
    for record in records:
        act = record.act
        match act:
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
    replaces_all = order.changeover == "replace"
    stopped = [slot for key, slot in active.items() if key == name or replaces_all]
    if [slot.release for slot in stopped] == [order.release]:  # The apply only repaired the files.
        return active
    kept = {key: slot for key, slot in active.items() if slot not in stopped}
    return kept | {name: _Slot(order.release, tuple(stopped))}


def _restorable(slot: _Slot, blocked: Container[Release]) -> list[_Slot]:
    """Return what a format 1 rollback of this slot would start."""
    found = []
    waiting = list(slot.displaced)
    while waiting:
        earlier = waiting.pop(0)
        if earlier.release in blocked:
            waiting += earlier.displaced
        else:
            found.append(earlier)
    return found
