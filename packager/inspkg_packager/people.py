"""Who may sign what. No disk and no clock: the registry and the station share these rules.

1. The founders (the first admin and the recovery key) are pinned in a new registry or station.
2. Everyone else is enrolled by a grant that an admin signed for this registry.
3. Grants are numbered, so none can be left out or repeated.
4. A name or a key belongs to one person.
"""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Literal

from inspkg_packager.documents import Document
from inspkg_packager.errors import Refused
from inspkg_packager.keys import PublicKey
from inspkg_packager.signed import S, Signable, Signed

Role = Literal["operator", "engineer", "admin"]
ROLES: tuple[Role, ...] = ("operator", "engineer", "admin")  # each may do all that those before may


class Person(Document, frozen=True):
    name: str
    role: Role
    public_key: str

    @property
    def key(self) -> PublicKey:
        return PublicKey.from_pem(self.public_key)


class Grant(Signable, frozen=True):
    KIND: ClassVar[str] = "grant"
    registry: str
    number: int
    person: Person


class Roster:
    """The people whom a registry trusts."""

    def __init__(
        self, registry: str, founders: Sequence[Person], grants: Iterable[Signed] = ()
    ) -> None:
        self.registry = registry
        self.founders = tuple(founders)
        self.grants: list[Signed] = []
        self.people = {person.key.id: person for person in founders}
        for grant in grants:
            self.enroll(grant)

    def enroll(self, signed: Signed) -> None:
        grant = self.verified(signed, Grant, "admin")
        if grant.registry != self.registry or grant.number != len(self.grants) + 1:
            raise Refused(f"The enrollment of {grant.person.name} is out of place.")
        for other in self.people.values():
            if other.key.id == grant.person.key.id:
                raise Refused(
                    f"That key is already enrolled, as {other.name}.",
                    "A role cannot be changed; enroll a new key under a new name.",
                )
            if other.name.casefold() == grant.person.name.casefold():
                raise Refused(f"{other.name} is already enrolled.", "Choose another name.")
        self.people[grant.person.key.id] = grant.person
        self.grants.append(signed)

    def person(self, key_id: str, at_least: Role = "operator") -> Person:
        person = self.people.get(key_id)
        if person is None:
            raise Refused(
                f"Key {key_id[:12]} is not enrolled in this registry.",
                "If it should be, an admin can enroll it with: inspkg people add",
            )
        if ROLES.index(person.role) < ROLES.index(at_least):
            raise Refused(f"{person.name} is an {person.role}, and this takes an {at_least}.")
        return person

    def verified(self, signed: Signed, kind: type[S], at_least: Role) -> S:
        return signed.verified(kind, self.person(signed.key, at_least).key)

    def exporter_key(self, key_id: str) -> PublicKey:
        """The key to verify a package with, if its signer may export."""
        return self.person(key_id, "engineer").key
