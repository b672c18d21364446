"""What a station is told to do."""

from typing import ClassVar, Literal

from inspkg_packager.base.documents import Document, Sha256, Time, always_stored
from inspkg_packager.base.references import Head, Release
from inspkg_packager.signing.signed import Signable, Signed

Changeover = Literal["replace", "add"]


class Recall(Document, frozen=True):
    """Turns an order around: the station is to back its release out, or never to start it."""

    to: int | None  # the version to go back to; None for one step
    by: str


class Start(Document, frozen=True):
    """Makes an order a changeover to its release, which the station must already hold."""

    by: str


class Order(Signable, frozen=True):
    """A package's signature says who built it. An order says where it may run."""

    KIND: ClassVar[str] = "order"
    registry: Sha256
    site: str
    station: Sha256  # the id of the station's key
    counter: int
    heard: int  # the newest journal record that the registry had
    ledger_head: Head
    updates: Sha256  # the newest, so that none can be kept from the station
    release: Release
    approval: Signed | None
    changeover: Changeover | None
    again: bool
    time: Time
    reason: str
    recall: Recall | None = always_stored(None)
    standby: bool = False  # install and self-test the release, and do not switch
    start: Start | None = None

    @property
    def installs(self) -> bool:
        """Whether its package travels with it."""
        return not (self.recall or self.start)

    def __str__(self) -> str:
        if self.recall:
            return f"the rollback from {self.release}"
        if self.start:
            return f"the changeover to {self.release}"
        return f"{self.release} on standby" if self.standby else str(self.release)


class Witness(Signable, frozen=True):
    """Proves who rolled back or changed over, when that person had their key at hand."""

    KIND: ClassVar[str] = "witness"
    registry: Sha256
    previous: Sha256  # the journal record that the switch follows
    reason: str
