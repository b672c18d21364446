"""The refusals about a package's files and signature."""

from collections.abc import Sequence

from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing


class VerificationFailed(Refused):
    """A package is damaged, was changed, or was not signed by a trusted key.

    Its `__cause__` is the error of the check that failed.
    """

    def __init__(self, package: str, problem: str, next_step: str) -> None:
        super().__init__(f"{package} failed verification. {problem}", next_step)
        self.package = package
        self.problem = problem


class SiteNotGiven(BadInput):
    """A package has thresholds for single sites, and nothing says at which site it runs."""

    def __init__(self, release: Release, patterns: Sequence[str]) -> None:
        super().__init__(
            f"{release} has other thresholds for these sites: {listing(patterns)}.",
            "Say at which site the images were taken.",
        )
        self.release = release
