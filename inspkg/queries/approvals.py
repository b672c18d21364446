"""Says what people have decided about a package, and which packages wait for a decision."""

from dataclasses import dataclass

from inspkg.queries.errors import IntactButRevoked
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import in_natural_order
from inspkg_packager.base.times import when
from inspkg_packager.protocol.orders import Order
from inspkg_packager.signing.errors import SelfApproval
from inspkg_packager.signing.updates import Approval
from inspkg_registry.ledger.entries import Exported, Updated
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.packages import Decline
from inspkg_registry.views.sites import Link


@dataclass(frozen=True)
class ApprovalStatus:
    """What people have decided about a package since its export."""

    approvals: list[Approval]
    revoked: str | None  # the reason
    declines: list[Decline]  # those that block it now
    revoked_by: str = ""  # who and when, if the package was revoked by its own name

    @property
    def blocked_as(self) -> str | None:
        """Return "revoked" or "declined" if no site may get the package."""
        if self.revoked:
            return "revoked"
        return "declined" if self.declines else None

    def objections(self, release: Release) -> list[str]:
        """Say why no site may get the package. Every view of a package begins with this."""
        by = f" by {self.revoked_by}" if self.revoked_by else ""
        found = [f'{release} is REVOKED{by}: "{self.revoked}".'] if self.revoked else []
        return found + [decline.sentence(release) for decline in self.declines]

    @property
    def facts(self) -> list[tuple[str, str]]:
        """Return a label and a text for each approval."""
        return [
            ("Approved", f'{when(approval.time)} by {approval.name}: "{approval.meaning}"')
            for approval in self.approvals
        ]

    def check(self) -> None:
        """Refuse if the package is revoked."""
        if self.revoked:
            raise IntactButRevoked(self.revoked)


@dataclass(frozen=True)
class Waiting:
    """A package that waits for an approval. If it was declined, it waits for those people."""

    export: FoundEntry[Exported]
    exporter: str
    declines: list[Decline]


def approval_status(workspace: Workspace, release: Release) -> ApprovalStatus:
    """Return a package's valid approvals and its declines, and the reason if it is revoked."""
    approvals = workspace.packages.approvals(release)
    valid = [signed.unverified(Approval) for signed, fault in approvals.items() if fault is None]
    revoked_by = ""
    if update := workspace.roster.revoked.get(release):
        for found in workspace.ledger.find(Updated, package=release.sha256):
            if found.event.update == update:
                revoked_by = (
                    f"{workspace.roster.name(found.event.signed.key)}, on {when(found.time)}"
                )
    return ApprovalStatus(
        revoked_by=revoked_by,
        approvals=valid,
        revoked=workspace.roster.revocation(release),
        declines=workspace.packages.declines(release),
    )


def waiting_packages(workspace: Workspace) -> list[Waiting]:
    """List the newest package of each inspection, if it is declined or nobody has acted on it."""
    packages = workspace.packages
    waiting = []
    for inspection in sorted(workspace.inspections.names()):
        if (newest := packages.last_export(inspection)) is None:
            continue
        status = approval_status(workspace, newest.release)
        # A package that was applied before approvals were required does not wait for one.
        is_untouched = not status.approvals and not packages.was_ordered(newest.release)
        if not status.revoked and (status.declines or is_untouched):
            export = packages.export_of(newest.release)
            waiting.append(Waiting(export, workspace.roster.name(export.signer), status.declines))
    return waiting


def check_may_judge(workspace: Workspace, release: Release, key: str) -> None:
    """Refuse unless the owner of a key may approve or decline a package."""
    roster = workspace.roster
    person = roster.person(key, "approve")
    export = workspace.packages.export_of(release)
    roster.check_release(release, export.signer, export.number)
    if person.name.casefold() == roster.name(export.signer).casefold():
        raise SelfApproval(release, person.name)
    workspace.packages.rules(release.inspection).check_independent(release, key)


def sites_that_have(workspace: Workspace, release: Release) -> list[str]:
    """List the sites that a decline does not reach: they have the package, or a file with it."""
    snapshot = workspace.snapshot
    sites = set(sites_with_order(workspace, release, "offline"))
    for name, site in snapshot.sites.items():
        journal = snapshot.view_of(site).journal
        if release in (*journal.last_run.values(), *journal.standby.values()):
            sites.add(name)
    return in_natural_order(sites)


def sites_with_order(workspace: Workspace, release: Release, link: Link) -> list[str]:
    """List the sites with this link that have an open order to install a package."""
    snapshot = workspace.snapshot
    sites = []
    for site in (site for site in snapshot.sites.values() if site.link == link):
        orders = (each.unverified(Order) for each in snapshot.view_of(site).due(snapshot.roster))
        if any(order.installs and order.release == release for order in orders):
            sites.append(site.name)
    return in_natural_order(sites)
