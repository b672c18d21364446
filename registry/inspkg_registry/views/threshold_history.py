"""Every change to a threshold, and where each one went."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from inspkg_packager.base.documents import Document
from inspkg_packager.recipe.thresholds import changed_names
from inspkg_registry.ledger.entries import Exported, ThresholdsSet, Tuning
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.view import short

SiteEventKind = Literal["applied", "rolled back"]


class SiteEvent(Document, frozen=True, gc=False):
    time: datetime
    site: str
    version: int
    kind: SiteEventKind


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
    rollouts: list[SiteEvent] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return changed_names(self.old, self.new)


def threshold_changes(
    snapshot: LedgerSnapshot, inspection: str | None, sites: Collection[str] | None
) -> list[ThresholdChange]:
    """Oldest first. An export counts as a change if its recipe moved a key like `min_pixels`."""
    ledger, rollouts = snapshot.ledger, _rollouts(snapshot, sites)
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
            version, key = event.release.version, short(event.release)
            reached = [SiteEvent(time, site, version, kind) for time, site, kind in rollouts[key]]
            for carried in {c.entry: c for c in in_force[name].values()}.values():
                carried.versions.append(version)
                carried.rollouts += reached
    for change in changes:
        change.sites = sorted({rollout.site for rollout in change.rollouts})
    return [change for change in changes if sites is None or change.sites]


def _rollouts(
    snapshot: LedgerSnapshot, sites: Collection[str] | None
) -> dict[int, list[tuple[datetime, str, SiteEventKind]]]:
    """By the short hash of the package."""
    by_package: dict[int, list[tuple[datetime, str, SiteEventKind]]] = defaultdict(list)
    for site in (site for site in snapshot.all_stations() if sites is None or site.name in sites):
        for switch in snapshot.view_of(site).journal.switches:
            for package in switch.applied:
                by_package[package].append((switch.time, site.name, "applied"))
            for package in switch.undone:
                by_package[package].append((switch.time, site.name, "rolled back"))
    return by_package
