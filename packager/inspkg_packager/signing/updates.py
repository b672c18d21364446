"""What a registry tells its stations about trust: people, approvals and revoked packages."""

from typing import ClassVar, Literal

from inspkg_packager.base.documents import Document, Sha256, Time
from inspkg_packager.base.references import Release
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.signed import Signable

Role = Literal["operator", "engineer", "admin", "recovery"]
Right = Literal["apply", "change", "administer", "manage keys"]

RIGHTS: dict[Role, tuple[Right, ...]] = {
    "operator": ("apply",),
    "engineer": ("apply", "change"),
    "admin": ("apply", "change", "administer", "manage keys"),
    "recovery": ("manage keys",),  # no more, or its keeper could approve their own packages
}


class Person(Document, frozen=True):
    name: str
    role: Role
    public_key: str

    @property
    def key(self) -> PublicKey:
        return PublicKey.from_pem(self.public_key)


class _Change(Document, frozen=True, tag_field="kind"):
    RIGHT: ClassVar[Right] = "manage keys"


class Enroll(_Change, frozen=True, tag="enroll"):
    person: Person
    replaces: Sha256 | None  # the key that this person had, which is retired


class Retire(_Change, frozen=True, tag="retire"):
    key: Sha256


class Compromise(_Change, frozen=True, tag="compromise"):
    key: Sha256
    since: int  # the first ledger entry that is in doubt
    releases: tuple[Release, ...]  # exported since, and revoked with it


class RequireApproval(_Change, frozen=True, tag="require-approval"):
    RIGHT: ClassVar[Right] = "administer"
    required: bool


class Revoke(_Change, frozen=True, tag="revoke"):
    RIGHT: ClassVar[Right] = "change"
    release: Release


TrustChange = Enroll | Retire | Compromise | RequireApproval | Revoke


class Update(Signable, frozen=True):
    KIND: ClassVar[str] = "update"
    registry: Sha256
    previous: Sha256  # the update before it, or the registry's id
    entry: int  # its place in the ledger
    change: TrustChange
    reason: str


class Approval(Signable, frozen=True):
    KIND: ClassVar[str] = "approval"
    registry: Sha256
    release: Release
    entry: int
    name: str
    time: Time
    meaning: str


class Confirmation(Signable, frozen=True):
    """Says that a key which replaced another one really belongs to its named owner."""

    KIND: ClassVar[str] = "confirmation"
    registry: Sha256
    key: Sha256
    entry: int
    reason: str
