"""Every change to a threshold, and where each one went."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from inspkg_packager.station.records import Applied, Order, RolledBack
from inspkg_packager.thresholds import changed_names
from inspkg_registry.entries import Exported, Receipt, ThresholdsSet, Tuning
from inspkg_registry.overview import Overview


@dataclass(frozen=True)
class Rollout:
    time: datetime
    site: str
    version: int
    kind: Literal["applied", "rolled back"]


@dataclass
class ThresholdChange:
    entry: int
    time: datetime
    inspection: str
    who: str
    reason: str
    old: dict[str, float]
    new: dict[str, float]
    tuning: Tuning | None
    versions: list[int] = field(default_factory=list)  # that carried a value which it set
    sites: list[str] = field(default_factory=list)  # that those versions were applied to
    rollouts: list[Rollout] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return changed_names(self.old, self.new)


def threshold_changes(
    overview: Overview, inspection: str | None, sites: Collection[str] | None
) -> list[ThresholdChange]:
    """Oldest first. An export counts as a change if its recipe moved a key like `min_pixels`."""
    ledger, rollouts = overview.ledger, _rollouts(overview, inspection, sites)
    roster = ledger.roster()
    changes: list[ThresholdChange] = []
    in_force: dict[str, dict[str, ThresholdChange]] = defaultdict(dict)
    kinds: tuple[type[ThresholdsSet | Exported], ...] = (ThresholdsSet, Exported)
    for found in ledger.find(*kinds, inspection=inspection):
        event, name = found.event, found.event.inspection
        if isinstance(event, ThresholdsSet):
            values = (event.old, event.new, event.tuning)
        else:
            values = (event.old_recipe_keys, event.recipe_keys, None)
        who = roster.name(found.signer)
        change = ThresholdChange(found.number, found.time, name, who, event.reason, *values)
        if change.names:
            changes.append(change)
            in_force[name] |= dict.fromkeys(change.names, change)
        if isinstance(event, Exported):
            for carried in {c.entry: c for c in in_force[name].values()}.values():
                carried.versions.append(event.release.version)
                carried.rollouts += rollouts[event.release.sha256]
                carried.sites = sorted({rollout.site for rollout in carried.rollouts})
    return [change for change in changes if sites is None or change.sites]


def _rollouts(
    overview: Overview, inspection: str | None, sites: Collection[str] | None
) -> dict[str, list[Rollout]]:
    by_package = defaultdict(list)
    places = [None] if sites is None else sorted(sites)
    for found in (f for site in places for f in overview.traffic(Receipt, site, inspection)):
        record = found.event.record
        place = (record.time, record.site)
        if isinstance(record.act, Applied):
            release = record.act.order.unverified(Order).release
            by_package[release.sha256].append(Rollout(*place, release.version, "applied"))
        for release in record.act.undone if isinstance(record.act, RolledBack) else ():
            by_package[release.sha256].append(Rollout(*place, release.version, "rolled back"))
    return by_package
