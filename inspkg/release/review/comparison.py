"""Chooses the packages to compare with, and compares each one.

Sites that have the same package, and the same thresholds before and after, share one comparison.
If no site has an earlier version, the package is compared with its base.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from inspkg.deploy.rolled_back import sites_needing_again
from inspkg.measure.pictures import Picture
from inspkg.queries.approvals import ApprovalStatus, approval_status
from inspkg.release.review.changes import Changes, GoldenChanges, attribution
from inspkg.workspace.packages import stored_package
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import in_natural_order
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.site_thresholds import matches
from inspkg_packager.recipe.thresholds import changed_names
from inspkg_registry.ledger.entries import Exported
from inspkg_registry.views.approval_rules import APPROVAL_EVENTS, ApprovalRules, Export

_ROLLBACKS_SHOWN = 3


@dataclass(frozen=True)
class Comparison:
    """What changes for some sites. Both packages have the thresholds of those sites."""

    old: Package | None  # None for an inspection's first package
    new: Package
    sites: Sequence[str]  # that have the old package now
    is_running: bool  # False if those sites have it only for a changeover
    decisions: list[Picture]  # that have changed, with the new escapes first
    threshold_notes: dict[str, str]  # who set each changed threshold, when and why
    golden: GoldenChanges | None

    @property
    def risks(self) -> list[Picture]:
        """List the defects that the old package catches, and the new one may pass."""
        lost = self.golden.lost_defects if self.golden else ()
        return [each for each in (*self.decisions, *lost) if each.is_risk]


@dataclass(frozen=True)
class Review:
    """All that a person must see before they approve or decline a package."""

    release: Release
    status: ApprovalStatus
    comparisons: list[Comparison]  # the most serious first
    unreadable: list[Release]  # packages that it should have been compared with
    related: list[str]  # declines, revocations and rollbacks of the versions that led to it

    @property
    def risks(self) -> list[tuple[str, str]]:
        """List the kind and the image's SHA-256 of each risk, at any site."""
        risks = (risk for each in self.comparisons for risk in each.risks)
        return list(dict.fromkeys((risk.kind, risk.outcome.sha256) for risk in risks))

    @property
    def needs_confirmation(self) -> bool:
        """Say whether there is something that an approver must not overlook."""
        return bool(self.risks or self.unreadable or self.status.declines)

    @property
    def fingerprint(self) -> str:
        """Return a hash of all that needs a confirmation."""
        return fingerprint(sorted(self.risks), self.unreadable, self.status.declines)


@dataclass(frozen=True)
class _Pair:
    old: Release | None
    old_pattern: str | None
    new_pattern: str | None
    is_running: bool = True


def review_of(workspace: Workspace, package: Package) -> Review:
    """Compare a package with what the sites run, by the receipts that the registry has."""
    release = package.release
    export = workspace.packages.export_of(release)
    rules = workspace.packages.rules(release.inspection)
    unreadable = []

    @cache
    def opened(old: Release | None) -> Package | None:
        if old is None:
            return None
        with suppress(Refused):
            return stored_package(workspace, old)
        unreadable.append(old)
        return None

    at_sites = {
        pair: sites for pair, sites in _at_sites(workspace, export).items() if opened(pair.old)
    }
    comparisons = [
        _compare(workspace, rules, pair, opened(pair.old), package, at_sites.get(pair, []))
        for pair in (*at_sites, *_without_sites(export, rules, list(at_sites)))
    ]
    comparisons.sort(key=lambda each: (not each.risks, -len(each.sites)))
    return Review(
        release=release,
        status=approval_status(workspace, release),
        comparisons=comparisons,
        unreadable=unreadable,
        related=list(_related(workspace, export, rules, comparisons)),
    )


def _at_sites(workspace: Workspace, export: Export) -> dict[_Pair, list[str]]:
    """Group the sites by the other version that they run, or that a changeover would start."""
    new = export.event
    find_export = cache(workspace.packages.find_export)
    snapshot = workspace.snapshot
    groups: dict[_Pair, list[str]] = {}
    for name in in_natural_order(snapshot.sites):
        journal = snapshot.view_of(snapshot.sites[name]).journal
        old = journal.last_run.get(new.inspection)
        is_running = old in journal.releases
        if not is_running:
            old = journal.standby.get(new.inspection, old)
        if old and old != new.release:
            old_export = find_export(old.sha256)
            old_pattern = _pattern(old_export.event, name) if old_export else None
            pair = _Pair(old, old_pattern, _pattern(new, name), is_running)
            groups.setdefault(pair, []).append(name)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def _without_sites(export: Export, rules: ApprovalRules, at_sites: list[_Pair]) -> Iterator[_Pair]:
    """Yield a pair for each set of thresholds that no site with an earlier version would get."""
    new = export.event
    forward = [each for each in at_sites if each.old and each.old.version <= new.release.version]
    earlier = rules.between(Exported, before=export)
    usual = (each for each in earlier if forward and each.event.release == forward[0].old)
    old = next(usual, None) or rules.base_of(export) or next(iter(earlier), None)
    for pattern in (None, *new.site_thresholds):
        if all(pair.new_pattern != pattern for pair in forward):
            old_pattern = _pattern(old.event, pattern) if old and pattern else None
            yield _Pair(old.event.release if old else None, old_pattern, pattern)


def _pattern(export: Exported, site: str) -> str | None:
    return next((pattern for pattern in export.site_thresholds if matches(site, pattern)), None)


def _compare(
    workspace: Workspace,
    rules: ApprovalRules,
    pair: _Pair,
    old: Package | None,
    new: Package,
    sites: Sequence[str],
) -> Comparison:
    roster = workspace.roster
    if old and pair.old_pattern:
        old = old.for_pattern(pair.old_pattern)
    if pair.new_pattern:
        new = new.for_pattern(pair.new_pattern)
    export = workspace.packages.export_of(new.release)
    old_export = workspace.packages.find_export(pair.old.sha256) if pair.old else None
    old_was_used = bool(sites or rules.base_of(export))
    between = rules.between(*APPROVAL_EVENTS, after=old_export, before=export)
    unreviewed = between if old_was_used else rules.between(*APPROVAL_EVENTS, before=export)

    is_forward = old is None or old.release.version < new.release.version
    setters = rules.setters(export, old_export) if is_forward else {}
    threshold_notes = {}
    for name in changed_names(old.thresholds if old else {}, new.thresholds):
        patterns = (*filter(None, (pair.new_pattern, pair.old_pattern)), "")
        if setter := next(filter(None, (setters.get((each, name)) for each in patterns)), None):
            threshold_notes[name] = attribution(setter, roster)

    return Comparison(
        old=old,
        new=new,
        sites=sites,
        is_running=pair.is_running,
        decisions=Changes(old, new, unreviewed, roster).decisions(old_was_used=old_was_used),
        threshold_notes=threshold_notes,
        golden=Changes(old, new, between, roster).golden(),
    )


def _related(
    workspace: Workspace, export: Export, rules: ApprovalRules, comparisons: list[Comparison]
) -> Iterator[str]:
    """Say what has gone wrong with the compared versions, and with those since the base."""
    since_base = rules.between(Exported, after=rules.base_of(export), before=export)
    compared = (each.old.release for each in comparisons if each.old)
    for other in dict.fromkeys((*compared, *(each.event.release for each in since_base))):
        yield from approval_status(workspace, other).objections(other)
    rollbacks = sites_needing_again(workspace, export.event.release)
    yield from list(rollbacks.values())[:_ROLLBACKS_SHOWN]
