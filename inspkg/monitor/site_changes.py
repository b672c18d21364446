"""Each switch at a site: how what ran after it differs, and who made that so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Applied, Checked, Configured, Record, Restored
from inspkg_packager.recipe.identity import FRAME_KEYS, SCORE_KEYS
from inspkg_packager.recipe.thresholds import changed_names, changes_as_text
from inspkg_registry.ledger.entries import Event
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.history import HistoryItem, at_station, history_item

DifferenceKind = Literal["model", "recipe", "thresholds", "golden set", "runtime"]


@dataclass(frozen=True)
class ReleaseDifference:
    kind: DifferenceKind
    detail: str
    made_by: list[HistoryItem] = field(default_factory=list)


@dataclass(frozen=True)
class SiteChange:
    """Something that happened at the site, and how what ran after it differs."""

    happening: HistoryItem
    differences: list[ReleaseDifference]


def changes_at(
    workspace: Workspace, journal: Sequence[tuple[int, Record]], inspection: str
) -> Iterator[SiteChange]:
    roster, tested_on = workspace.roster, None
    for entry, record in journal:
        act = record.act
        old, new = (
            next((r for r in each if r.inspection == inspection), None)
            for each in (record.before, record.releases)
        )
        differences = list(_differences(workspace, old, new)) if old and new and old != new else []
        if isinstance(act, Applied | Configured) and act.self_test:
            if tested_on not in (None, act.self_test):
                differences.append(ReleaseDifference("runtime", f"{tested_on} -> {act.self_test}"))
            tested_on = act.self_test
        if new and not old:
            differences.append(ReleaseDifference("model", f"{inspection} was started here"))
        ordered = record.answers and record.answers.unverified(Order).release.inspection
        is_trouble = isinstance(act, Restored) or (isinstance(act, Checked) and act.problems)
        if differences or old != new or ordered == inspection or is_trouble:
            yield SiteChange(at_station(entry, record, roster), differences)


def _differences(workspace: Workspace, old: Release, new: Release) -> Iterator[ReleaseDifference]:
    roster = workspace.roster
    before, after = (workspace.packages.find_export(release.sha256) for release in (old, new))
    if not (before and after):
        yield ReleaseDifference("model", "unknown: an export was lost in a restore")
        return
    a, b, (low, high) = before.event, after.event, sorted((before.number, after.number))

    def makers(found: Sequence[FoundEntry[Event]]) -> list[HistoryItem]:
        return [history_item(each, roster) for each in found if low < each.number <= high]

    exports = workspace.packages.exports(new.inspection)
    remodeled = makers([found for found in exports if found.event.new_model])
    if a.model != b.model:
        yield ReleaseDifference("model", f"{a.model[:12]} -> {b.model[:12]}", remodeled)
    if a.pipeline != b.pipeline:
        yield ReleaseDifference("recipe", "its steps or settings", remodeled)
    deciding = (*SCORE_KEYS, *FRAME_KEYS)
    keys = [{k: v for k, v in e.recipe_keys.items() if k in deciding} for e in (a, b)]
    if keys[0] != keys[1]:
        rekeyed = [
            f for f in exports if changed_names(f.event.old_recipe_keys, f.event.recipe_keys)
        ]
        yield ReleaseDifference("recipe", changes_as_text(*keys), makers(rekeyed))
    if a.thresholds != b.thresholds:
        settings = makers(workspace.inspections.threshold_entries(new.inspection))
        yield ReleaseDifference("thresholds", changes_as_text(a.thresholds, b.thresholds), settings)
    if golden := makers(workspace.inspections.golden_entries(new.inspection)):
        yield ReleaseDifference("golden set", "which only the gate uses", golden)
