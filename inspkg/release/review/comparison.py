"""Chooses the packages to compare with, and compares each one.

Sites that run the same package, and that have the same thresholds before and after, share one
comparison. If no site runs an earlier version, the package is compared with its base.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from inspkg.measure.pictures import Picture
from inspkg.queries.approvals import ApprovalStatus, approval_status
from inspkg.release.review.changes import (
    GoldenChanges,
    attribution,
    changed_decisions,
    golden_changes,
)
from inspkg.workspace.packages import stored_package
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import in_natural_order
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.site_thresholds import matches
from inspkg_packager.recipe.thresholds import changed_names
from inspkg_registry.ledger.entries import Exported
from inspkg_registry.views.approval_rules import APPROVAL_EVENTS, ApprovalRules, Export


@dataclass(frozen=True)
class Comparison:
    """What changes for some sites. Both packages have the thresholds of those sites."""

    old: Package | None  # None for an inspection's first package
    new: Package
    sites: Sequence[str]  # that run the old package now
    decisions: list[Picture]  # that have changed, with the new escapes first
    threshold_notes: dict[str, str]  # who set each changed threshold, when and why
    golden: GoldenChanges | None


@dataclass(frozen=True)
class Review:
    """All that a person must see before they approve or decline a package."""

    release: Release
    status: ApprovalStatus
    comparisons: list[Comparison]
    not_compared: list[str]  # why some packages that run could not be read

    @property
    def new_escapes(self) -> int:
        """Count the defective images that now pass, at any site."""
        changes = (change for each in self.comparisons for change in each.decisions)
        return len({each.outcome.sha256 for each in changes if each.kind == "new escape"})


@dataclass(frozen=True)
class _Pair:
    old: Release | None
    old_pattern: str | None
    new_pattern: str | None


def review_of(workspace: Workspace, package: Package) -> Review:
    """Compare a package with what the sites run, by the receipts that the registry has."""
    release = package.release
    export = workspace.packages.export_of(release)
    rules = workspace.packages.rules(release.inspection)
    opened = cache(lambda old: stored_package(workspace, old))
    comparisons = []
    not_compared = []
    for pair, sites in _pairs(workspace, export, rules).items():
        try:
            old = _at(opened(pair.old), pair.old_pattern) if pair.old else None
        except Refused:
            not_compared.append(
                f"{release} was NOT compared with {pair.old}, because the registry's copy of that "
                "package is missing or damaged."
            )
            old = None
        new = _at(package, pair.new_pattern)
        comparisons.append(_compare(workspace, rules, old, new, sites if old else []))
    return Review(
        release=release,
        status=approval_status(workspace, release),
        comparisons=comparisons,
        not_compared=list(dict.fromkeys(not_compared)),
    )


def _pairs(workspace: Workspace, export: Export, rules: ApprovalRules) -> dict[_Pair, list[str]]:
    """Group the sites. Each set of thresholds in the package gets at least one comparison."""
    new = export.event
    exports = {each.event.release: each.event for each in rules.between(Exported)}
    snapshot = workspace.snapshot
    running: dict[_Pair, list[str]] = {}
    for name in in_natural_order(snapshot.sites):
        for old in snapshot.view_of(snapshot.sites[name]).journal.releases:
            if old.inspection == new.inspection and old != new.release:
                pair = _Pair(old, _pattern(exports.get(old), name), _pattern(new, name))
                running.setdefault(pair, []).append(name)

    by_size = sorted(running, key=lambda pair: -len(running[pair]))
    pairs = [each for each in by_size if each.old and each.old.version <= new.release.version]
    earlier = rules.base_of(export) or next(iter(rules.between(Exported, before=export)), None)
    usual = earlier.event.release if earlier else None
    if pairs:
        usual = pairs[0].old
    for pattern in (None, *new.site_thresholds):
        if all(pair.new_pattern != pattern for pair in pairs):
            old_pattern = _pattern(exports.get(usual), pattern) if pattern and usual else None
            pairs.append(_Pair(usual, old_pattern, pattern))
    return {pair: running.get(pair, []) for pair in (*pairs, *by_size)}


def _pattern(export: Exported | None, site: str) -> str | None:
    patterns = export.site_thresholds if export else ()
    return next((pattern for pattern in patterns if matches(site, pattern)), None)


def _at(package: Package, pattern: str | None) -> Package:
    return package.for_pattern(pattern) if pattern else package


def _compare(
    workspace: Workspace,
    rules: ApprovalRules,
    old: Package | None,
    new: Package,
    sites: Sequence[str],
) -> Comparison:
    roster = workspace.roster
    export = workspace.packages.export_of(new.release)
    old_export = workspace.packages.find_export(old.release.sha256) if old else None
    old_was_used = bool(sites or rules.base_of(export))
    between = rules.between(*APPROVAL_EVENTS, after=old_export, before=export)
    unreviewed = between if old_was_used else rules.between(*APPROVAL_EVENTS, before=export)

    is_forward = old is None or old.release.version < new.release.version
    setters = rules.setters(export, old_export) if is_forward else {}
    threshold_notes = {}
    for name in changed_names(old.thresholds if old else {}, new.thresholds):
        patterns = (new.pattern, old.pattern if old else None, "")
        keys = [(each, name) for each in patterns if each is not None and (each, name) in setters]
        if keys:
            threshold_notes[name] = attribution(setters[keys[0]], "set this", roster)

    return Comparison(
        old=old,
        new=new,
        sites=sites,
        decisions=changed_decisions(old, new, unreviewed, roster, old_was_used=old_was_used),
        threshold_notes=threshold_notes,
        golden=golden_changes(old, new, between, roster) if old else None,
    )
