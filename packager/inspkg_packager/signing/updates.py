"""The signed documents about trust: people and their keys, approvals and revoked packages."""

from typing import ClassVar, Literal

from inspkg_packager.base.documents import Document, Sha256, Time
from inspkg_packager.base.references import Release
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.signed import Signable

Role = Literal["operator", "approver", "engineer", "admin", "recovery"]
Right = Literal["apply", "approve", "change", "administer", "manage keys"]

RIGHTS: dict[Role, tuple[Right, ...]] = {
    "operator": ("apply",),
    "approver": ("apply", "approve"),
    "engineer": ("apply", "approve", "change"),
    "admin": ("apply", "approve", "change", "administer", "manage keys"),
    "recovery": ("manage keys",),  # With more rights, its owner could approve their own packages.
}
ROLES_OF_FORMAT_2: tuple[Role, ...] = ("approver",)  # The first release cannot read these.


class Person(Document, frozen=True):
    """A person's name, role and public key."""

    name: str
    role: Role
    public_key: str

    @property
    def key(self) -> PublicKey:
        """Return the public key, parsed from its PEM text."""
        return PublicKey.from_pem(self.public_key)


class _Change(Document, frozen=True, tag_field="kind"):
    """A change of trust. `RIGHT` is the right that its signer needs."""

    RIGHT: ClassVar[Right] = "manage keys"


class Enroll(_Change, frozen=True, tag="enroll"):
    """Adds a person's key."""

    person: Person
    replaces: Sha256 | None  # the key that this person had, which is retired


class Retire(_Change, frozen=True, tag="retire"):
    """Ends a key. What the key signed before is still valid."""

    key: Sha256


class Compromise(_Change, frozen=True, tag="compromise"):
    """Ends a key that was lost or stolen, and stops trusting its recent signatures."""

    key: Sha256
    since: int  # the first ledger entry that is not trusted
    releases: tuple[Release, ...]  # exported from that entry on, and revoked by this update


class RequireApproval(_Change, frozen=True, tag="require-approval"):
    """Turns the requirement for a second person's approval on or off."""

    RIGHT: ClassVar[Right] = "administer"
    required: bool


class Revoke(_Change, frozen=True, tag="revoke"):
    """Blocks a package permanently."""

    RIGHT: ClassVar[Right] = "change"
    release: Release


TrustChange = Enroll | Retire | Compromise | RequireApproval | Revoke


class Update(Signable, frozen=True):
    """One change of trust, chained to the update before it."""

    KIND: ClassVar[str] = "update"
    registry: Sha256
    previous: Sha256  # the update before it, or the registry's id
    entry: int  # its place in the ledger
    change: TrustChange
    reason: str


class Approval(Signable, frozen=True):
    """Says that a second person has approved one package."""

    KIND: ClassVar[str] = "approval"
    registry: Sha256
    release: Release
    entry: int
    name: str
    time: Time
    meaning: str


class Confirmation(Signable, frozen=True):
    """Says that a replacement key really belongs to the person that it names."""

    KIND: ClassVar[str] = "confirmation"
    registry: Sha256
    key: Sha256
    entry: int
    reason: str
