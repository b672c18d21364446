"""Every change to a threshold, and the sites that each change reached."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from inspkg_packager.base.documents import Document
from inspkg_packager.recipe.thresholds import changed_names
from inspkg_registry.ledger.entries import Exported, ThresholdsSet, Tuning
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.view import short_hash

SiteEventKind = Literal["applied", "rolled back"]


class SiteEvent(Document, frozen=True, gc=False):
    """A version was applied or rolled back at a site."""

    time: datetime
    site: str
    version: int
    kind: SiteEventKind


@dataclass
class ThresholdChange:
    """One change to the thresholds of an inspection, and where it was used."""

    entry: int
    time: datetime
    inspection: str
    who: str
    reason: str
    old: dict[str, float]
    new: dict[str, float]
    tuning: Tuning | None
    versions: list[int] = field(default_factory=list)  # that contain a value from this change
    sites: list[str] = field(default_factory=list)  # where those versions were applied
    rollouts: list[SiteEvent] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """List the thresholds whose values changed."""
        return changed_names(self.old, self.new)


def threshold_changes(
    snapshot: LedgerSnapshot, inspection: str | None, sites: Collection[str] | None
) -> list[ThresholdChange]:
    """List the changes, oldest first.

    An export also counts as a change if its recipe changed a key such as `min_pixels`.
    """
    ledger = snapshot.ledger
    roster = ledger.roster()
    rollouts = _rollouts(snapshot, sites)
    changes: list[ThresholdChange] = []
    # For each inspection and threshold, the change that gave it its current value.
    last_change: dict[str, dict[str, ThresholdChange]] = defaultdict(dict)
    kinds: tuple[type[ThresholdsSet | Exported], ...] = (ThresholdsSet, Exported)
    for found in ledger.find(*kinds, inspection=inspection):
        event = found.event
        current = last_change[event.inspection]
        change = _change_in(found, roster.name(found.signer))
        if change.names:
            changes.append(change)
            current |= dict.fromkeys(change.names, change)
        if isinstance(event, Exported):
            version = event.release.version
            reached = [
                SiteEvent(time=time, site=site, version=version, kind=kind)
                for time, site, kind in rollouts[short_hash(event.release)]
            ]
            for included in {each.entry: each for each in current.values()}.values():
                included.versions.append(version)
                included.rollouts += reached
    for change in changes:
        change.sites = sorted({rollout.site for rollout in change.rollouts})
    return [change for change in changes if sites is None or change.sites]


def _change_in(found: FoundEntry[ThresholdsSet | Exported], who: str) -> ThresholdChange:
    event = found.event
    return ThresholdChange(
        entry=found.number,
        time=found.time,
        inspection=event.inspection,
        who=who,
        reason=event.reason,
        old=event.old if isinstance(event, ThresholdsSet) else event.old_recipe_keys,
        new=event.new if isinstance(event, ThresholdsSet) else event.recipe_keys,
        tuning=event.tuning if isinstance(event, ThresholdsSet) else None,
    )


def _rollouts(
    snapshot: LedgerSnapshot, sites: Collection[str] | None
) -> dict[int, list[tuple[datetime, str, SiteEventKind]]]:
    """List the applies and rollbacks of each package, by the package's short hash."""
    by_package: dict[int, list[tuple[datetime, str, SiteEventKind]]] = defaultdict(list)
    for site in (site for site in snapshot.all_stations() if sites is None or site.name in sites):
        for switch in snapshot.view_of(site).journal.switches:
            for package in switch.applied:
                by_package[package].append((switch.time, site.name, "applied"))
            for package in switch.undone:
                by_package[package].append((switch.time, site.name, "rolled back"))
    return by_package
