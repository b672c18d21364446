"""The list of packages, and the review page of one package."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from inspkg.fleet.receipts import collect_receipts
from inspkg.measure.pictures import changed_or_wrong
from inspkg.queries.approvals import (
    ApprovalStatus,
    approval_status,
    check_may_judge,
    sites_with_order,
    waiting_packages,
)
from inspkg.queries.exposure import exposure_of
from inspkg.queries.history import missing_records
from inspkg.release.review.comparison import review_of
from inspkg.reports import review as review_wording
from inspkg.reports import site_thresholds
from inspkg.server.console.parameters import export_with_hash
from inspkg.server.console.views import PageValues
from inspkg.workspace.packages import stored_package
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import natural_key
from inspkg_packager.signing.updates import Approval
from inspkg_registry.ledger.entries import PackageDeclined
from inspkg_registry.views.packages import Decline


@dataclass(frozen=True)
class _Verdict:
    kind: Literal["approved", "declined"]
    name: str
    time: datetime
    text: str
    remark: str  # why it has no effect now


def packages(workspace: Workspace) -> PageValues:
    """Gather every export, with its state and the number of sites that run it."""
    collect_receipts(workspace)

    snapshot = workspace.snapshot
    journals = (snapshot.view_of(each).journal for each in snapshot.sites.values())
    exports = workspace.packages.exports()[::-1]
    releases = (each.event.release for each in exports)
    return {
        "exports": exports,
        "roster": workspace.roster,
        "waiting": waiting_packages(workspace),
        "running": Counter(release for journal in journals for release in journal.releases),
        "statuses": {release: approval_status(workspace, release) for release in releases},
    }


def package(workspace: Workspace, digest: str, key: str | None) -> PageValues:
    """Gather all that is known about a package. `key` is the key of a person who can sign here."""
    export = export_with_hash(workspace, digest)
    contacts = collect_receipts(workspace)

    release = export.event.release
    status = approval_status(workspace, release)
    windows = exposure_of(workspace, contacts, release)
    values = {
        "export": export,
        "release": release,
        "exporter": workspace.roster.name(export.signer),
        "status": status,
        "verdicts": sorted(_verdicts(workspace, release, status), key=lambda each: each.time),
        "ordered_for": sites_with_order(workspace, release, "agent"),
        "needs_approval": workspace.roster.approval_required,
        "cannot_judge": _why_not_judge(workspace, release, key),
        "warnings": missing_records(contacts),
        "windows": sorted(windows, key=lambda each: natural_key(each.site)),
    }
    try:
        opened = stored_package(workspace, release)
    except Refused:  # The error names a folder or a bucket, which a viewer must not see.
        return values | {"review": None}
    evidence = opened.evidence
    return values | {
        "review": review_of(workspace, opened),
        "review_wording": review_wording,
        "evidence": evidence,
        "caveats": [*site_thresholds.sentences(evidence), *evidence.caveats],
        "wrong": changed_or_wrong(evidence.outcomes, opened.manifest.recipe.part),
    }


def _verdicts(workspace: Workspace, release: Release, status: ApprovalStatus) -> Iterator[_Verdict]:
    for signed, fault in workspace.packages.approvals(release).items():
        approval = signed.unverified(Approval)
        remark = f"The package is {status.blocked_as} now." if status.blocked_as else ""
        if fault:
            remark = f"This approval does not count. {fault}"
        yield _Verdict("approved", approval.name, approval.time, approval.meaning, remark)
    for found in workspace.ledger.find(PackageDeclined, package=release.sha256):
        decline = Decline.of(found, workspace.roster)
        remark = "" if decline in status.declines else "This decline has ended, or was replaced."
        yield _Verdict("declined", decline.name, decline.time, decline.reason, remark)


def _why_not_judge(workspace: Workspace, release: Release, key: str | None) -> str | None:
    try:
        if key:
            check_may_judge(workspace, release, key)
    except Refused as error:
        return error.cause
    return None
