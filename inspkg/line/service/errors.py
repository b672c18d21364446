"""The errors of the station service."""

from inspkg_packager.base.errors import EnvironmentFailure


class NotReady(EnvironmentFailure):
    """The station has no package that the service can inspect with."""


class Busy(EnvironmentFailure):
    """The service could answer only late. The same request may work in a moment."""


class StillLoading(Busy):
    """The station has switched, and the new package is not loaded yet."""

    def __init__(self) -> None:
        super().__init__("The service is busy. It is loading and testing a package.")
