"""Holds a retrained model to what a site runs, on the evaluation sets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from inspkg.fleet.sync import sync_stations
from inspkg.measure import datasets
from inspkg.measure.model_under_test import ModelUnderTest, items_on, open_model
from inspkg.queries.sites import sites_like
from inspkg.workspace.workspace import Workspace
from inspkg_gates.metrics.items import Item
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.recipe.thresholds import Decision

# Each apart, since fewer false rejects must not buy more escapes.
_FAULTS: dict[str, Callable[[Item], bool]] = {
    "escapes": lambda item: item.escape,
    "false rejects": lambda item: item.false_reject,
    "good ones held up": lambda item: item.label == "good" and item.decision != Decision.OK,
    "errors": lambda item: item.error,
}


@dataclass
class Held:
    findings: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


def hold_to_running(workspace: Workspace, candidate: ModelUnderTest) -> Held:
    recipe, held = candidate.recipe, Held()
    site, last = recipe.gate.no_worse_than, workspace.packages.last_export(recipe.name)
    if site is None or last is None:
        return held
    running = _running(workspace, site, recipe.name)
    if not running and _differs(workspace, last.release, candidate):
        return Held(
            refusals=[f"It must be no worse than what {site} runs, and that is no {recipe.name}."]
        )
    if not (rivals := [release for release in running if _differs(workspace, release, candidate)]):
        return Held([f"{site} runs no other model of {recipe.name} to hold this one to."])
    sets = [d for d in datasets.all_datasets(workspace, recipe.name) if d.role == "evaluation"]
    if len({sample.label for data in sets for sample in data.content.samples}) < 2:
        lacking = "has no evaluation set with good and defective images"
        return Held(refusals=[f"It must be no worse than {listing(rivals)}, but {lacking}."])
    for data in sets:
        if caveats := datasets.caveats(workspace, recipe.name, data):
            held.refusals.append(f"{data.name} cannot show that it is no worse. {caveats[0]}")
            continue
        unit, ours = items_on(workspace, candidate, data, recipe.part)
        for release in rivals:
            with open_model(workspace, str(release), candidate.runtime.provider) as rival:
                # One frame check for both, so that only the models are compared.
                on_same_frames = replace(rival, frames=candidate.frames)
                theirs = items_on(workspace, on_same_frames, data, recipe.part)[1]
            worse = list(_worse(ours, theirs))
            against = f"{release}, which {site} runs, on {data.name} per {unit}"
            if worse:
                held.refusals.append(f"It is worse than {against}: {'; '.join(worse)}.")
            else:
                held.findings.append(f"It is no worse than {against}: {_counts(ours, theirs)}.")
        datasets.record_use(workspace, recipe.name, data, "compare")
    return held


def _running(workspace: Workspace, pattern: str, inspection: str) -> list[Release]:
    sync_stations(workspace, names := sites_like(workspace, pattern))
    snapshot = workspace.snapshot
    sites = (site for site in snapshot.sites.values() if site.name in names)
    releases = {r for site in sites for r in snapshot.view_of(site).journal.releases}
    return sorted((r for r in releases if r.inspection == inspection), key=lambda r: r.version)


def _differs(workspace: Workspace, release: Release, candidate: ModelUnderTest) -> bool:
    """A threshold is meant to trade one fault for another, and answers to the golden set alone."""
    export = workspace.packages.export_of(release).event
    ours = (fingerprint(candidate.model_files), fingerprint(candidate.recipe.pipeline))
    return (export.model, export.pipeline) != ours


def _worse(ours: Sequence[Item], theirs: Sequence[Item]) -> Iterator[str]:
    for fault, has in _FAULTS.items():
        if (now := sum(map(has, ours))) > (before := sum(map(has, theirs))):
            new = (a.name for a, b in zip(ours, theirs, strict=True) if has(a) and not has(b))
            yield f"{fault} {before} -> {now} ({listing(new, 5)})"


def _counts(ours: Sequence[Item], theirs: Sequence[Item]) -> str:
    return ", ".join(
        f"{fault} {sum(map(has, theirs))} -> {sum(map(has, ours))}"
        for fault, has in _FAULTS.items()
    )
