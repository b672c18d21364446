"""Defines what the service says about itself, and about a switch."""

from typing import Literal

from msgspec import Struct

from inspkg.line.service.outcomes import Counts, Outcome
from inspkg.line.service.station_facts import Product, RollbackOffer

State = Literal["ready", "loading", "nothing-runs", "fault"]


class Readiness(Struct, frozen=True, kw_only=True):
    """Whether the service can inspect now, and with which package."""

    ready: bool
    state: State
    why: str | None = None  # None if it is ready
    inspection: str | None = None  # these three name the package that is loaded
    version: int | None = None
    sha256: str | None = None
    revoked: bool = False  # That package still inspects, until someone switches.


class Status(Readiness, frozen=True, kw_only=True):
    """The state of the service and of its station."""

    site: str
    active: list[Product]  # all inspections that run at the station
    installed: list[Product]  # what a changeover can start
    rollback: RollbackOffer
    warnings: list[str]
    counts: Counts
    last: Outcome | None


class Switched(Readiness, frozen=True, kw_only=True):
    """The station has switched. If the new package has failed its self-test, it is not ready."""

    site: str
    active: list[Product]
    stopped: list[str]  # the inspections that no longer run
    backed_out: list[str]  # the packages that were rolled back
