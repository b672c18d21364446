"""Carries out the rollback or the changeover that an operator has seen, and no other."""

import threading

from msgspec import Struct

from inspkg.line.operating.operator_switch import Answers
from inspkg.line.service.station_facts import Product
from inspkg.line.service.station_service import StationService
from inspkg.line.service.status import Status, Switched
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.errors import Refused


class StationChanged(Refused):
    """The station no longer runs or offers what the operator has seen."""

    def __init__(self) -> None:
        super().__init__("The station has changed since the page showed it. Nothing was switched.")


class Switch(Struct, frozen=True, kw_only=True):
    """What an operator has confirmed."""

    seen: str  # the `running_mark` at the time of the preview
    starting: str | None  # the hash of a package; None if a rollback only stops an inspection
    by: str
    reason: str


def running_mark(active: list[Product]) -> str:
    """Return a text that each switch changes, even a switch back to the same package."""
    return fingerprint([(product.sha256, product.since) for product in active])


class Switches:
    """Makes one switch at a time, so that a request that arrives twice is refused once."""

    def __init__(self, service: StationService) -> None:
        self._service = service
        self._lock = threading.Lock()

    def roll_back(self, asked: Switch) -> Switched:
        """Roll back, and wait for the self-test."""
        with self._lock:
            offer = self._status_as_seen(asked).rollback
            if not offer.undoes or asked.starting != (offer.to.sha256 if offer.to else None):
                raise StationChanged
            return self._service.roll_back(
                Answers(asked.by, asked.reason),
                to=offer.to.version if offer.to else None,
                running=offer.undoes.sha256,
            )

    def change_over(self, asked: Switch) -> Switched:
        """Change over, and wait for the self-test."""
        with self._lock:
            installed = self._status_as_seen(asked).installed
            product = next((each for each in installed if each.sha256 == asked.starting), None)
            if product is None:
                raise StationChanged
            return self._service.change_over(
                product.inspection, Answers(asked.by, asked.reason), starting=product.sha256
            )

    def _status_as_seen(self, asked: Switch) -> Status:
        status = self._service.status()
        if running_mark(status.active) != asked.seen:
            raise StationChanged
        return status
