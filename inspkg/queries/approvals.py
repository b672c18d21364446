"""What has been said about a package since its export: approvals, and a revocation."""

from dataclasses import dataclass

from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.times import when
from inspkg_packager.signing.updates import Approval


@dataclass(frozen=True)
class ApprovalStatus:
    approvals: list[Approval]
    revoked: str | None  # the reason

    @property
    def facts(self) -> list[tuple[str, str]]:
        signed = [
            ("Approved", f'{when(a.time)} by {a.name}: "{a.meaning}"') for a in self.approvals
        ]
        return signed + ([("REVOKED", self.revoked)] if self.revoked else [])

    def check(self) -> None:
        if self.revoked:
            raise Refused(
                f'The package is intact, but revoked: "{self.revoked}".', "Do not use it."
            )


def approval_status(workspace: Workspace, release: Release) -> ApprovalStatus:
    approvals = workspace.packages.approvals(release)
    valid = [signed.unverified(Approval) for signed, fault in approvals.items() if fault is None]
    return ApprovalStatus(valid, workspace.roster.revocation(release))
