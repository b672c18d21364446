"""Says who has approved a package, and whether it is revoked."""

from dataclasses import dataclass

from inspkg.queries.errors import IntactButRevoked
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_packager.base.times import when
from inspkg_packager.signing.updates import Approval


@dataclass(frozen=True)
class ApprovalStatus:
    """What people have decided about a package since its export."""

    approvals: list[Approval]
    revoked: str | None  # the reason

    @property
    def facts(self) -> list[tuple[str, str]]:
        """Return a label and a text for each approval, and for the revocation."""
        facts = [
            ("Approved", f'{when(approval.time)} by {approval.name}: "{approval.meaning}"')
            for approval in self.approvals
        ]
        if self.revoked:
            facts.append(("REVOKED", self.revoked))
        return facts

    def check(self) -> None:
        """Refuse if the package is revoked."""
        if self.revoked:
            raise IntactButRevoked(self.revoked)


def approval_status(workspace: Workspace, release: Release) -> ApprovalStatus:
    """Return a package's valid approvals, and the reason if it is revoked."""
    approvals = workspace.packages.approvals(release)
    valid = [signed.unverified(Approval) for signed, fault in approvals.items() if fault is None]
    return ApprovalStatus(valid, workspace.roster.revocation(release))
