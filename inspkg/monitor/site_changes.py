"""Lists the changes at a site: how the new package differs from the old, and who changed it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from inspkg.workspace.stored import read_evidence
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Applied, Checked, Configured, Record, Restored
from inspkg_packager.recipe.site_thresholds import matches
from inspkg_packager.recipe.thresholds import changed_names, changes_as_text
from inspkg_registry.ledger.entries import Event, Exported
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.history import HistoryItem, at_station, history_item

DifferenceKind = Literal["model", "recipe", "thresholds", "golden set", "runtime"]

_HASH_DIGITS = 12


@dataclass(frozen=True)
class ReleaseDifference:
    """Describes one difference between two packages, with the ledger entries that caused it."""

    kind: DifferenceKind
    detail: str
    made_by: list[HistoryItem] = field(default_factory=list)
    undoes: bool = False  # whether the site went back, so that those entries were undone


@dataclass(frozen=True)
class SiteChange:
    """Describes an event at the site, and what was different after it."""

    happening: HistoryItem
    differences: list[ReleaseDifference]


def changes_at(
    workspace: Workspace, journal: Sequence[tuple[int, Record]], inspection: str
) -> Iterator[SiteChange]:
    """List the records that matter for an inspection. `journal` has their ledger entry numbers."""
    roster = workspace.roster
    runtime = None  # of the last self-test
    for entry, record in journal:
        act = record.act
        old = _release_of(inspection, record.before)
        new = _release_of(inspection, record.releases)
        differences = []
        if old and new and old != new:
            differences = list(_differences(workspace, record.site, old, new))
        if old and new and new.version < old.version:
            differences = [replace(each, undoes=each.kind != "golden set") for each in differences]
        if isinstance(act, Applied | Configured) and act.self_test:
            if runtime not in (None, act.self_test):
                differences.append(ReleaseDifference("runtime", f"{runtime} -> {act.self_test}"))
            runtime = act.self_test
        if new and not old:
            differences.append(ReleaseDifference("model", f"none -> {new}"))
        ordered = record.answers and record.answers.unverified(Order).release.inspection
        is_problem = isinstance(act, Restored) or (isinstance(act, Checked) and act.problems)
        if differences or old != new or ordered == inspection or is_problem:
            yield SiteChange(at_station(entry, record, roster), differences)


def _release_of(inspection: str, releases: Iterable[Release]) -> Release | None:
    return next((release for release in releases if release.inspection == inspection), None)


def _differences(
    workspace: Workspace, site: str, old: Release, new: Release
) -> Iterator[ReleaseDifference]:
    roster = workspace.roster
    old_entry = workspace.packages.find_export(old.sha256)
    new_entry = workspace.packages.find_export(new.sha256)
    if not (old_entry and new_entry):
        yield ReleaseDifference("model", "unknown, because an export was lost in a restore")
        return
    before = old_entry.event
    after = new_entry.event
    first, last = sorted((old_entry.number, new_entry.number))  # A rollback goes to an older one.

    def between_exports(entries: Iterable[FoundEntry[Event]]) -> list[HistoryItem]:
        items = (history_item(entry, roster) for entry in entries if first < entry.number <= last)
        return [item for item in items if not item.site or matches(site, item.site)]

    exports = workspace.packages.exports(new.inspection)
    new_models = between_exports(entry for entry in exports if entry.event.new_model)
    if before.model != after.model:
        yield ReleaseDifference("model", _changed_files(workspace, before, after), new_models)
    if before.pipeline != after.pipeline:
        yield ReleaseDifference("recipe", "the steps or settings changed", new_models)
    if before.deciding_keys != after.deciding_keys:
        detail = changes_as_text(before.deciding_keys, after.deciding_keys)
        key_changes = between_exports(
            entry
            for entry in exports
            if changed_names(entry.event.old_recipe_keys, entry.event.recipe_keys)
        )
        yield ReleaseDifference("recipe", detail, key_changes)
    if detail := changes_as_text(before.thresholds_at(site), after.thresholds_at(site)):
        threshold_changes = between_exports(workspace.inspections.threshold_entries(new.inspection))
        yield ReleaseDifference("thresholds", detail, threshold_changes)
    if golden_changes := between_exports(workspace.inspections.golden_entries(new.inspection)):
        yield ReleaseDifference("golden set", "changed, but only the gate uses it", golden_changes)


def _changed_files(workspace: Workspace, before: Exported, after: Exported) -> str:
    """Name the model files that differ, with the hashes that every other view shows."""
    old, new = (read_evidence(workspace, export.run).model_files for export in (before, after))
    return ", ".join(
        f"{name.removeprefix('model/')} {old.get(name, 'none')[:_HASH_DIGITS]} -> "
        f"{new.get(name, 'none')[:_HASH_DIGITS]}"
        for name in old | new
        if old.get(name) != new.get(name)
    )
