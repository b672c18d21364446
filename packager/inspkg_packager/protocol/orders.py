"""The signed documents that tell a station what to run, and that prove who switched it."""

from typing import ClassVar, Literal

from inspkg_packager.base.documents import Document, Sha256, Time, always_stored
from inspkg_packager.base.references import Head, Release
from inspkg_packager.signing.signed import Signable, Signed

Changeover = Literal["replace", "add"]


class Withdrawal(Document, frozen=True):
    """Makes an order a withdrawal: the station must roll its package back, or never start it."""

    to: int | None  # the version to go back to; None for one step
    by: str


class Start(Document, frozen=True):
    """Makes an order a changeover to its package, which the station must already have."""

    by: str


class Order(Signable, frozen=True):
    """Allows one package to run at one station. The package's signature only says who built it."""

    KIND: ClassVar[str] = "order"
    registry: Sha256
    site: str
    station: Sha256  # the id of the station's key
    counter: int  # is higher in each later order, so that no order is used twice
    heard: int  # the newest journal record that the registry had
    ledger_head: Head
    updates: Sha256  # the newest update, so that nobody can hide an update from the station
    release: Release
    approval: Signed | None
    changeover: Changeover | None
    again: bool  # allows a package that was rolled back at this site
    time: Time
    reason: str
    recall: Withdrawal | None = always_stored(None)
    standby: bool = False  # install and self-test the release, and do not switch
    start: Start | None = None

    @property
    def installs(self) -> bool:
        """Return whether the order installs a package, which is then sent with the order."""
        return not (self.recall or self.start)

    def __str__(self) -> str:
        if self.recall:
            return f"the rollback from {self.release}"
        if self.start:
            return f"the changeover to {self.release}"
        return f"{self.release} on standby" if self.standby else str(self.release)


class Witness(Signable, frozen=True):
    """Proves who rolled back or changed over, if that person's key was available."""

    KIND: ClassVar[str] = "witness"
    registry: Sha256
    previous: Sha256  # the journal record that the switch follows
    reason: str
