"""Approves, declines and revokes packages, and sets whether packages need an approval."""

import logging
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from inspkg.fleet.receipts import collect_receipts
from inspkg.fleet.trust_updates import record_update, tell_stations
from inspkg.queries.approvals import check_may_judge, sites_that_have
from inspkg.release.errors import AlreadyRevoked, DeclineOfOwnWork, MeaningSaysNo
from inspkg.workspace.packages import PackageName, open_package, release_named
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.names import checked_reason
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.signing import updates
from inspkg_packager.signing.errors import SelfApproval
from inspkg_packager.signing.signed import Signed
from inspkg_registry.errors import ApproverIsAuthor
from inspkg_registry.ledger.entries import Approved, PackageDeclined

log = logging.getLogger("inspkg")

# The usual ways to say no, in the languages of the operator's page.
_MEANS_NO = re.compile(
    r"\bnot (approved|accepted|released)\b|\bdo not (approve|use|apply|release)\b"
    r"|^\W*(rejected|declined|denied|refused|abgelehnt|반려|거부|却下|否認)|^\W*no\W*$"
    r"|\bnicht (freigegeben|genehmigt)\b|불승인|미승인|승인하지 ?않|不承認|承認し(ない|ません)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Declined:
    """A package that was just declined, and the sites that the decline does not reach."""

    release: Release
    sites: list[str]

    @property
    def notes(self) -> list[str]:
        """Say which sites can still run the package."""
        if not self.sites:
            return []
        return [
            f"These sites already have {self.release}, or a file with it: {listing(self.sites)}. "
            "A decline does not stop them. An engineer can revoke the package, and roll them back."
        ]


def require_approval(workspace: Workspace, required: bool, *, reason: str) -> None:
    """Set whether a package needs an approval before it is applied, and tell the stations."""
    with workspace.writing():
        record_update(workspace, updates.RequireApproval(required), reason)
    tell_stations(workspace)


def approve(workspace: Workspace, package: PackageName, *, meaning: str) -> updates.Approval:
    """Sign an approval with your name and the time. `meaning` says what you confirm with it."""
    meaning = checked_reason(meaning)
    if _MEANS_NO.search(meaning):
        raise MeaningSaysNo(meaning)
    release = open_package(workspace, package).release
    with workspace.writing():
        approver = workspace.require_right("approve")
        check_may_judge(workspace, release, workspace.key.public.id)
        approval = updates.Approval(
            registry=workspace.id,
            release=release,
            entry=workspace.head.number + 1,
            name=approver.name,
            time=datetime.now(UTC),
            meaning=meaning,
        )
        signed = Signed.by(workspace.key, approval)
        workspace.record(Approved(signed))
    if why_not_counted := workspace.packages.approvals(release).get(signed):
        log.warning("%s", why_not_counted)
    return approval


def decline(workspace: Workspace, package: PackageName, *, reason: str) -> Declined:
    """Block every new order for a package, until you approve that package yourself."""
    reason = checked_reason(reason)
    release = release_named(workspace, package)
    with workspace.writing():
        try:
            check_may_judge(workspace, release, workspace.key.public.id)
        except (SelfApproval, ApproverIsAuthor) as error:
            raise DeclineOfOwnWork(release) from error
        workspace.record(PackageDeclined(release=release, reason=reason))
    collect_receipts(workspace)
    return Declined(release, sites_that_have(workspace, release))


def revoke(workspace: Workspace, package: PackageName, *, reason: str) -> Release:
    """Block a package for every apply and rollback. A site that runs it continues to run it."""
    release = release_named(workspace, package)
    with workspace.writing():
        if release in workspace.roster.revoked:
            raise AlreadyRevoked(release)
        record_update(workspace, updates.Revoke(release), reason)
        for same_behavior in workspace.packages.revoked_with(release):
            export = workspace.packages.find_export(same_behavior.sha256)
            is_named = same_behavior in workspace.roster.revoked
            if export and export.event.format == 1 and not is_named:
                # An older inspkg on a line PC blocks only the packages that are revoked by name.
                record_update(workspace, updates.Revoke(same_behavior), reason)
    tell_stations(workspace)
    return release
