"""Says where a package is verified: against a registry, or against one public key.

This module imports no SQL, so that a package can be verified with a key on any computer.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from inspkg_packager.package.model_signature import only
from inspkg_packager.package.verification import Package, verify_file
from inspkg_packager.signing.keys import PublicKey

if TYPE_CHECKING:
    from inspkg.queries.approvals import ApprovalStatus
    from inspkg.release.review.comparison import Review
    from inspkg.workspace.workspace import Workspace


class PackageSource(Protocol):
    """Opens packages, and knows what has been said about them since their export."""

    @property
    def workspace(self) -> "Workspace | None":
        """Return the registry, if there is one."""

    def open(self, reference: str, unpack_to: Path | None = None) -> Package:
        """Verify a package, and unpack it if a folder is given."""

    def approvals(self, package: Package) -> "ApprovalStatus | None":
        """Return a package's approvals and revocation, or None if they cannot be known."""

    def review(self, package: Package) -> "Review | None":
        """Return what a package changes for the sites, or None if that cannot be known."""


@dataclass(frozen=True)
class KeySource:
    """Opens package files that one public key has signed."""

    key_file: Path
    workspace: None = None

    def open(self, reference: str, unpack_to: Path | None = None) -> Package:
        """Verify a package file, and unpack it if a folder is given."""
        return verify_file(Path(reference), only(PublicKey.read(self.key_file)), unpack_to)

    def approvals(self, package: Package) -> None:
        """Return None, because only a registry knows about approvals and revocations."""

    def review(self, package: Package) -> None:
        """Return None, because only a registry knows what the sites run."""


def verify_usable(source: PackageSource, reference: str) -> Package:
    """Verify a package, and refuse it if the source knows that it is revoked."""
    package = source.open(reference)
    if approvals := source.approvals(package):
        approvals.check()
    return package
