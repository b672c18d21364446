"""Errors that the answer to a query can lead to."""

from typing import TYPE_CHECKING

from inspkg_packager.base.errors import Refused

if TYPE_CHECKING:  # Every command loads this module, for its hints.
    from inspkg_packager.station.snapshot import StationSnapshot


class IntactButRevoked(Refused):
    """A package passed verification, but the registry has revoked it."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f'The package is not damaged, but it is revoked: "{reason}".',
            "Do not use this package.",
        )
        self.reason = reason


class StationNeedsRepair(Refused):
    """A station was read, but its records cannot be trusted until a sync has looked at it."""

    def __init__(self, station: "StationSnapshot", cause: str) -> None:
        super().__init__(cause, "The station needs a repair or a reset.")
        self.station = station
