"""Errors that the answer to a query can lead to."""

from inspkg_packager.base.errors import Refused


class IntactButRevoked(Refused):
    """A package passed verification, but the registry has revoked it."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f'The package is not damaged, but it is revoked: "{reason}".',
            "Do not use this package.",
        )
        self.reason = reason
