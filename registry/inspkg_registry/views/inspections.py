"""What the ledger says about an inspection: its thresholds, sets and gate runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import get_args

from inspkg_packager.recipe.site_thresholds import thresholds_at
from inspkg_registry.ledger import entries
from inspkg_registry.ledger.reading import E, FoundEntry, Ledger

GateEvent = entries.Gated | entries.ExportRefused | entries.Exported
GoldenEvent = entries.GoldenStored | entries.GoldenAccepted | entries.GoldenExtended
_GATE_EVENTS: tuple[type[GateEvent], ...] = get_args(GateEvent)
_GOLDEN_EVENTS: tuple[type[GoldenEvent], ...] = get_args(GoldenEvent)
_RECENT_RUNS = 50

COMMON = ""  # in place of a pattern, for the thresholds of all other sites


@dataclass(frozen=True)
class ThresholdSet:
    """The common thresholds, or the own values of one pattern of sites."""

    values: dict[str, float] = field(default_factory=dict)
    until: dict[str, date] = field(default_factory=dict)
    dated_by: dict[str, FoundEntry[entries.ThresholdsSet]] = field(default_factory=dict)
    since: int = 0  # the entry since which a pattern has had values without a break


class Inspections:
    """Looks up an inspection by its name. Every list is oldest first, unless it says otherwise."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._threshold_sets: dict[str, tuple[object, dict[str, ThresholdSet]]] = {}

    def is_known(self, name: str) -> bool:
        """Say whether any entry names this inspection."""
        return bool(self._ledger.find(inspection=name, last=1))

    def thresholds(self, name: str, site: str | None = None) -> dict[str, float]:
        """Return the thresholds that the next export would get: the common ones, or a site's."""
        own = {pattern: each.values for pattern, each in self.threshold_sets(name).items()}
        return thresholds_at(site, own.pop(COMMON), own)

    def site_thresholds(self, name: str) -> dict[str, dict[str, float]]:
        """Return the own values of each pattern of sites that has any."""
        sets = self.threshold_sets(name)
        return {pattern: each.values for pattern, each in sets.items() if pattern != COMMON}

    def threshold_sets(self, name: str) -> dict[str, ThresholdSet]:
        """Return the current values under COMMON, and under each pattern that has its own."""
        newest = self._ledger.latest(entries.ThresholdsSet, inspection=name)
        if name not in self._threshold_sets or self._threshold_sets[name][0] != newest:
            self._threshold_sets[name] = (newest, self._read_threshold_sets(name))
        return dict(self._threshold_sets[name][1])

    def _read_threshold_sets(self, name: str) -> dict[str, ThresholdSet]:
        sets = {COMMON: ThresholdSet()}
        for found in self.threshold_entries(name):
            event = found.event
            pattern = event.site or COMMON
            old = sets.pop(pattern, ThresholdSet(since=found.number))
            kept = {key for key, day in event.until.items() if old.until.get(key) == day}
            dated_by = {key: old.dated_by[key] if key in kept else found for key in event.until}
            if event.new or pattern == COMMON:
                sets[pattern] = ThresholdSet(event.new, event.until, dated_by, old.since)
        return sets

    def threshold_entries(self, name: str | None = None) -> list[FoundEntry[entries.ThresholdsSet]]:
        """List the changes to thresholds, of one inspection or of all."""
        return self._ledger.find(entries.ThresholdsSet, inspection=name)

    def names(self) -> set[str]:
        """Return the inspections that have thresholds."""
        return {found.event.inspection for found in self.threshold_entries()}

    def golden_id(self, name: str) -> str | None:
        """Return the SHA-256 under which the current golden set is stored."""
        found = self._ledger.latest(*_GOLDEN_EVENTS, inspection=name)
        return found.event.golden_set if found else None

    def golden_entries(self, name: str) -> list[FoundEntry[GoldenEvent]]:
        """List the changes to the golden set."""
        return self._ledger.find(*_GOLDEN_EVENTS, inspection=name)

    def recent_gate_runs(
        self, name: str, signer: str | None = None
    ) -> list[tuple[FoundEntry[GateEvent], entries.GateRun]]:
        """List the last gate runs, newest first."""
        found = self._ledger.find(*_GATE_EVENTS, inspection=name, signer=signer, last=_RECENT_RUNS)
        return [(entry, entry.event.run) for entry in reversed(found) if entry.event.run]

    def gate_runs(self, name: str) -> list[entries.GateRun]:
        """List every gate run."""
        found = self._ledger.find(*_GATE_EVENTS, inspection=name)
        return [entry.event.run for entry in found if entry.event.run]

    def datasets(self, name: str) -> dict[str, entries.DatasetAdded]:
        """Return the newest content of each named set."""
        found = self._ledger.find(entries.DatasetAdded, inspection=name)
        return {entry.event.name: entry.event for entry in found}

    def dataset_uses(self, name: str) -> list[entries.DatasetUsed]:
        """List the evaluations, comparisons and tunings."""
        return [found.event for found in self._ledger.find(entries.DatasetUsed, inspection=name)]

    def thresholds_in_doubt(self, name: str) -> list[str]:
        """List the patterns, and COMMON, that a compromised key changed and nobody set since."""
        changes: dict[str, list[FoundEntry[entries.ThresholdsSet]]] = {}
        for found in self.threshold_entries(name):
            changes.setdefault(found.event.site or COMMON, []).append(found)
        redone_by = entries.ThresholdsSet
        return [pattern for pattern, own in changes.items() if self._in_doubt(own, redone_by)]

    def golden_in_doubt(self, name: str) -> bool:
        """Say whether a compromised key changed the golden set, and nobody has set it since."""
        return self._in_doubt(self.golden_entries(name), redone_by=entries.GoldenStored)

    def _in_doubt(self, changes: Sequence[FoundEntry[E]], redone_by: type[E]) -> bool:
        keys = self._ledger.roster().keys
        discovered_at = [
            keys[change.signer].compromised_at or 0
            for change in changes
            if keys[change.signer].in_doubt(change.number)
        ]
        redone_at = [change.number for change in changes if isinstance(change.event, redone_by)]
        return max(redone_at, default=0) < max(discovered_at, default=0)
