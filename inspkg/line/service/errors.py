"""The errors of the station service."""

from pathlib import Path

from inspkg_packager.base.errors import BadInput, EnvironmentFailure


class NotReady(EnvironmentFailure):
    """The station has no package that the service can inspect with."""


class Busy(EnvironmentFailure):
    """The service could answer only late. The same request may work in a moment."""


class StillLoading(Busy):
    """The station has switched, and the new package is not loaded yet."""

    def __init__(self) -> None:
        super().__init__("The service is busy. It is loading and testing a package.")


class AlreadyWatched(BadInput):
    """A second service was started for one station and one folder."""

    def __init__(self, folder: Path) -> None:
        super().__init__(f"Another service of this station already watches {folder}.")
