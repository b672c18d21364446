"""Opens the packages that a registry has recorded."""

from dataclasses import dataclass
from pathlib import Path

from inspkg.fleet.receipts import collect_receipts
from inspkg.queries.approvals import ApprovalStatus, approval_status
from inspkg.release.review.comparison import Review, review_of
from inspkg.workspace.packages import open_package
from inspkg.workspace.workspace import Workspace
from inspkg_packager.package.verification import Package


@dataclass(frozen=True)
class RegistrySource:
    """Opens a package file or NAME@VERSION, and checks it against the registry."""

    workspace: Workspace

    def open(self, reference: str, unpack_to: Path | None = None) -> Package:
        """Verify a package, and unpack it if a folder is given."""
        return open_package(self.workspace, reference, unpack_to)

    def approvals(self, package: Package) -> ApprovalStatus:
        """Return a package's approvals and revocation."""
        return approval_status(self.workspace, package.release)

    def review(self, package: Package) -> Review:
        """Return what a package changes for the sites, after taking in their new receipts."""
        collect_receipts(self.workspace)
        return review_of(self.workspace, package)
