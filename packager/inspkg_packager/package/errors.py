"""The refusals about a package's files and signature."""

from inspkg_packager.base.errors import Refused


class VerificationFailed(Refused):
    """A package is damaged, was changed, or was not signed by a trusted key.

    Its `__cause__` is the error of the check that failed.
    """

    def __init__(self, package: str, problem: str, next_step: str) -> None:
        super().__init__(f"{package} failed verification. {problem}", next_step)
        self.package = package
        self.problem = problem
