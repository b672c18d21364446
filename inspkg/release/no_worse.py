"""Checks on the evaluation sets that a new model is no worse than the model that a site runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from inspkg.fleet.sync import sync_stations
from inspkg.measure import datasets, independence
from inspkg.measure.datasets import Dataset
from inspkg.measure.model_under_test import ModelUnderTest, items_on, open_model
from inspkg.queries.sites import sites_like
from inspkg.workspace.workspace import Workspace
from inspkg_gates.golden import no_worse
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.recipe.thresholds import as_text


@dataclass
class NoWorseResult:
    """Has the sentences that go into the gate's evidence."""

    findings: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


class _Running(NamedTuple):
    release: Release
    site: str  # one of the sites that have the same thresholds, now and with the candidate


def compare_with_running(workspace: Workspace, candidate: ModelUnderTest) -> NoWorseResult:
    """Compare a candidate with each other model that the site in `no_worse_than` runs."""
    inspection = candidate.recipe.name
    site = candidate.recipe.gate.no_worse_than
    last = workspace.packages.last_export(inspection)
    if site is None or last is None:
        return NoWorseResult()
    running = _running_at(workspace, site, candidate)
    if not running and _is_other_model(workspace, last.release, candidate):
        refusal = (
            f"The model must be no worse than the model that {site} runs, "
            f"but {site} does not run {inspection}."
        )
        return NoWorseResult(refusals=[refusal])
    others = [each for each in running if _is_other_model(workspace, each.release, candidate)]
    if not others:
        finding = f"{site} runs no other model of {inspection}, so there is nothing to compare."
        return NoWorseResult(findings=[finding])
    all_sets = datasets.all_datasets(workspace, inspection)
    sets = [data for data in all_sets if data.role == "evaluation"]
    if {sample.label for data in sets for sample in data.content.samples} != {"good", "defective"}:
        packages = listing(dict.fromkeys(each.release for each in others))
        refusal = (
            f"The model must be no worse than {packages}, but {inspection} has "
            "no evaluation set with good and defective images."
        )
        return NoWorseResult(refusals=[refusal])
    result = NoWorseResult()
    for data in sets:
        _compare_on(workspace, data, candidate, others, site, result)
    return result


def _running_at(workspace: Workspace, pattern: str, candidate: ModelUnderTest) -> list[_Running]:
    """Sync the matching sites, and list each distinct comparison that they need."""
    names = sites_like(workspace, pattern)
    sync_stations(workspace, names)
    snapshot = workspace.snapshot
    export_of = cache(workspace.packages.export_of)
    running: dict[object, _Running] = {}
    for site in (site for site in snapshot.sites.values() if site.name in names):
        for release in snapshot.view_of(site).journal.releases:
            if release.inspection == candidate.recipe.name:
                old = as_text(export_of(release).event.thresholds_at(site.name))
                new = as_text(candidate.at_site(site.name).thresholds)
                running.setdefault((release, old, new), _Running(release, site.name))
    return sorted(running.values(), key=lambda each: each.release.version)


def _is_other_model(workspace: Workspace, release: Release, candidate: ModelUnderTest) -> bool:
    """Say whether the model or pipeline differs.

    Thresholds are not compared. The purpose of a threshold change is to trade one kind of mistake
    for another, so only the golden set checks it.
    """
    export = workspace.packages.export_of(release).event
    return not export.has_model(candidate.model_files, candidate.recipe)


def _compare_on(
    workspace: Workspace,
    data: Dataset,
    candidate: ModelUnderTest,
    others: Sequence[_Running],
    site: str,
    result: NoWorseResult,
) -> None:
    """Compare the candidate with the other packages on one set, and add to `result`."""
    recipe = candidate.recipe
    if caveats := independence.caveats(workspace, recipe.name, data):
        result.refusals.append(
            f"The set {data.name} cannot show that the model is no worse. {caveats[0]}"
        )
        return
    by_thresholds = {}
    for release, name in others:
        at_site = candidate.at_site(name)
        if (key := as_text(at_site.thresholds)) not in by_thresholds:
            by_thresholds[key] = items_on(workspace, at_site, data, recipe.part)
        unit, new = by_thresholds[key]
        with open_model(workspace, str(release), candidate.runtime.provider) as other:
            # Both use the same frame check, so that only the models are compared.
            with_same_frames = replace(other.at_site(name), frames=candidate.frames)
            _, old = items_on(workspace, with_same_frames, data, recipe.part)
        where = name if candidate.site_thresholds or other.site_thresholds else site
        against = f"{release}, which {where} runs, on {data.name} per {unit}"
        if increases := "; ".join(no_worse.increases(old, new)):
            result.refusals.append(f"The model is worse than {against}: {increases}.")
        else:
            counts = no_worse.counts(old, new)
            result.findings.append(f"The model is no worse than {against}: {counts}.")
    independence.record_use(workspace, recipe.name, data, "compare")
