"""Enrolls a colleague's key."""

from inspkg.workspace import Workspace
from inspkg_packager.keys import PublicKey
from inspkg_packager.names import checked_reason, person_name
from inspkg_packager.people import Grant, Person, Role, Roster
from inspkg_packager.signed import Signed
from inspkg_registry.entries import PersonAdded


def add_person(workspace: Workspace, name: str, key: PublicKey, role: Role, reason: str) -> Person:
    person, reason = Person(person_name(name), role, key.pem), checked_reason(reason)
    with workspace.writing():
        roster = workspace.ledger.roster()
        grant = Signed.by(workspace.key, Grant(workspace.id, len(roster.grants) + 1, person))
        Roster(workspace.id, roster.founders, [*roster.grants, grant])  # raises if it may not join
        workspace.record(PersonAdded(grant, reason))
    return person
