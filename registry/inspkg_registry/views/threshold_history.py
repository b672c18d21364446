"""Every change to a threshold, and the sites that each change reached."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

from inspkg_packager.base.documents import Document
from inspkg_packager.recipe.site_thresholds import matches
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
    site: str | None = None  # a pattern. `old` and `new` are then only its own values.
    old_until: dict[str, date] = field(default_factory=dict)
    until: dict[str, date] = field(default_factory=dict)
    versions: list[int] = field(default_factory=list)  # that contain a value from this change
    sites: list[str] = field(default_factory=list)  # where those versions were applied
    rollouts: list[SiteEvent] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        """List the thresholds whose values or end dates changed."""
        dated = {name for name, _ in self.old_until.items() ^ self.until.items()}
        return sorted(dated.union(changed_names(self.old, self.new)))

    def applies_at(self, site: str, export: Exported) -> bool:
        """Say whether a site gets a value from this change in a package, and not another one."""
        if self.site:
            return matches(site, self.site)
        own = (
            values for pattern, values in export.site_thresholds.items() if matches(site, pattern)
        )
        return bool(set(self.names).difference(*own))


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
    # For each inspection, pattern and threshold, the change that gave it its current value.
    last_change: dict[str, dict[tuple[str | None, str], ThresholdChange]] = defaultdict(dict)
    end_dates: dict[tuple[str, str | None], dict[str, date]] = {}
    kinds: tuple[type[ThresholdsSet | Exported], ...] = (ThresholdsSet, Exported)
    for found in ledger.find(*kinds, inspection=inspection):
        event = found.event
        current = last_change[event.inspection]
        change = _change_in(found, roster.name(found.signer))
        if isinstance(event, ThresholdsSet):
            change.site = event.site
            change.old_until = end_dates.get((event.inspection, event.site), {})
            change.until = end_dates[event.inspection, event.site] = event.until
        if change.names:
            changes.append(change)
            current |= {(change.site, name): change for name in change.names}
        if isinstance(event, Exported):
            version = event.release.version
            reached = [
                SiteEvent(time=time, site=site, version=version, kind=kind)
                for time, site, kind in rollouts[short_hash(event.release)]
            ]
            for included in {each.entry: each for each in current.values()}.values():
                included.versions.append(version)
                included.rollouts += [
                    each for each in reached if included.applies_at(each.site, event)
                ]
    for change in changes:
        change.sites = sorted({rollout.site for rollout in change.rollouts})
    if sites is None:
        return changes
    return [
        change
        for change in changes
        if change.sites or (change.site and any(matches(site, change.site) for site in sites))
    ]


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
