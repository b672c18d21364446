"""Every change to a threshold, and where each one went."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from inspkg_packager.station.records import Applied
from inspkg_registry.entries import Exported, Receipt, ThresholdsSet, Tuning
from inspkg_registry.ledger import Found, Ledger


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

    @property
    def names(self) -> list[str]:
        return sorted(n for n in {*self.old, *self.new} if self.old.get(n) != self.new.get(n))


def threshold_changes(ledger: Ledger, inspection: str | None) -> list[ThresholdChange]:
    """Oldest first. An export counts as a change if its recipe moved a key like `min_pixels`."""
    people = ledger.roster().people
    changes: list[ThresholdChange] = []
    in_force: dict[str, dict[str, ThresholdChange]] = defaultdict(dict)
    recipe_keys: dict[str, dict[str, float]] = {}
    sites = _sites_by_package(ledger, inspection)

    def note(
        found: Found[ThresholdsSet | Exported], old: dict[str, float], new: dict[str, float]
    ) -> None:
        name, who, reason = found.event.inspection, people[found.signer].name, found.event.reason
        tuning = getattr(found.event, "tuning", None)
        changes.append(
            ThresholdChange(found.number, found.time, name, who, reason, old, new, tuning)
        )
        in_force[name] |= dict.fromkeys(changes[-1].names, changes[-1])

    kinds: tuple[type[ThresholdsSet | Exported], ...] = (ThresholdsSet, Exported)
    for found in ledger.find(*kinds, inspection=inspection):
        event = found.event
        if isinstance(event, ThresholdsSet):
            note(found, event.old, event.new)
            continue
        before = recipe_keys.get(event.inspection, event.recipe_keys)
        if before != event.recipe_keys:
            note(found, before, event.recipe_keys)
        recipe_keys[event.inspection] = event.recipe_keys
        for change in {c.entry: c for c in in_force[event.inspection].values()}.values():
            change.versions.append(event.release.version)
            change.sites = sorted({*change.sites, *sites[event.release.sha256]})
    return changes


def _sites_by_package(ledger: Ledger, inspection: str | None) -> dict[str, set[str]]:
    sites = defaultdict(set)
    for found in ledger.find(Receipt, inspection=inspection):
        record = found.event.record
        if isinstance(record.act, Applied):
            for active in record.active:
                sites[active.release.sha256].add(record.site)
    return sites
