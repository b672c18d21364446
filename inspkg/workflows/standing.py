"""What has been said about a package since its export: approvals, and a revocation."""

from dataclasses import dataclass

from inspkg.reports.wording import when
from inspkg.workspace import Workspace
from inspkg_packager.errors import Refused
from inspkg_packager.manifest import Release
from inspkg_packager.updates import Approval
from inspkg_registry.entries import Approved


@dataclass(frozen=True)
class ReleaseStanding:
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


def standing_of(workspace: Workspace, release: Release) -> ReleaseStanding:
    roster, found = (
        workspace.ledger.roster(),
        workspace.ledger.find(Approved, package=release.sha256),
    )
    sound = [f.event.approval for f in found if not roster.keys[f.signer].in_doubt(f.number)]
    return ReleaseStanding(sound, roster.revocation(release))
