"""Enrolls people, and replaces, confirms and retires their keys."""

import unicodedata
from dataclasses import dataclass

from inspkg.admin.errors import (
    KeyAlreadyEnrolled,
    NotTheEnrolledKey,
    PersonAlreadyEnrolled,
    SeveralKeys,
)
from inspkg.fleet.sync import sync_stations
from inspkg.fleet.trust_updates import record_update, tell_stations
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.names import checked_reason, person_name
from inspkg_packager.base.text import suggestion
from inspkg_packager.signing import updates
from inspkg_packager.signing.keys import PrivateKey, PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.signing.updates import ROLES_OF_FORMAT_2
from inspkg_packager.station.errors import NeedsUpgrade
from inspkg_registry.ledger.entries import KeyConfirmed
from inspkg_registry.views.confirmations import Confirmations

_SHORTEST_KEY_ID = 12  # characters


def add_person(
    workspace: Workspace, name: str, key: PublicKey, role: updates.Role, *, reason: str
) -> updates.Person:
    """Enroll a new person with their public key and a role."""
    person = updates.Person(name=person_name(name), role=role, public_key=key.pem)
    _check_stations_know(workspace, role)
    with workspace.writing():
        roster = workspace.roster
        if _keys_of(roster, person.name):
            raise PersonAlreadyEnrolled(name)
        record_update(workspace, _enrollment(roster, person, None), reason)
    tell_stations(workspace)
    return person


def replace_key(
    workspace: Workspace, name: str, key: PublicKey, role: updates.Role | None, *, reason: str
) -> updates.Person:
    """Give a person a new key, and retire the one that they had."""
    _check_stations_know(workspace, role)
    with workspace.writing():
        roster = workspace.roster
        old_id = _newest_key(roster, name)
        old = roster.keys[old_id].person
        if role and old.role == "recovery":
            raise BadInput("The role of the recovery key cannot be changed.")
        person = updates.Person(name=old.name, role=role or old.role, public_key=key.pem)
        record_update(workspace, _enrollment(roster, person, old_id), reason)
    tell_stations(workspace)
    return person


def confirm_key(
    workspace: Workspace,
    name: str,
    key: PublicKey,
    *,
    reason: str,
    signer: PrivateKey | None = None,
) -> updates.Person:
    """Confirm that `key`, which its owner showed you, is the one that was enrolled for them.

    `signer` may be the owner's own earlier key.
    """
    reason = checked_reason(reason)
    with workspace.writing():
        roster = workspace.roster
        enrolled = _newest_key(roster, name)
        if enrolled != key.id:
            raise NotTheEnrolledKey(name, enrolled=enrolled, given=key.id)
        entry = workspace.head.number + 1
        confirmation = updates.Confirmation(
            registry=workspace.id, key=key.id, entry=entry, reason=reason
        )
        signed = Signed.by(signer or workspace.key, confirmation)
        Confirmations(roster).take(signed, entry)  # Refuses a signer who may not confirm.
        workspace.record(KeyConfirmed(signed))
    return roster.keys[key.id].person


@dataclass(frozen=True)
class Retirement:
    """The keys that were ended, and the packages that were revoked with them."""

    ended: list[str]  # each key, with its owner
    revoked: list[str]


def retire_key(
    workspace: Workspace, name: str, *, reason: str, compromised_since: int | None = None
) -> Retirement:
    """End a person's key.

    `compromised_since` is the first ledger entry that may have been signed by a thief. The keys
    that were enrolled with this key since then are ended too, and their exports are revoked.
    """
    change: updates.TrustChange
    with workspace.writing():
        roster = workspace.roster
        key_id = _newest_key(roster, name, compromised_since)
        if compromised_since is not None:
            change = _compromise(workspace, key_id, compromised_since)
            ended = roster.compromised_with(key_id, compromised_since)
            revoked = [str(release) for release in change.releases]
        elif roster.keys[key_id].ended_at:
            raise Refused(f"That key of {name} is already {roster.keys[key_id].status}.")
        else:
            change = updates.Retire(key_id)
            ended = [key_id]
            revoked = []
        record_update(workspace, change, reason)
    tell_stations(workspace)
    return Retirement(ended=[f"{key[:12]} of {roster.name(key)}" for key in ended], revoked=revoked)


def _check_stations_know(workspace: Workspace, role: updates.Role | None) -> None:
    """Refuse a role that the inspkg at some line PC could not read. Its line would stop."""
    if role in ROLES_OF_FORMAT_2:
        sync_stations(workspace)
        snapshot = workspace.snapshot
        for name, site in snapshot.sites.items():
            if snapshot.view_of(site).journal.format == 1:
                raise NeedsUpgrade(name, f"The role {role}")


def _enrollment(roster: Roster, person: updates.Person, replaces: str | None) -> updates.Enroll:
    if known := roster.keys.get(person.key.id):
        raise KeyAlreadyEnrolled(known.person.name)
    return updates.Enroll(person, replaces)


def _compromise(workspace: Workspace, key_id: str, since: int) -> updates.Compromise:
    """Make the change that ends a stolen key, and revokes what was exported with it."""
    newest = workspace.head.number
    if not 1 <= since <= newest + 1:
        raise BadInput(f"There is no entry {since}. The newest entry is {newest}.")
    releases = tuple(
        export.event.release
        for key in workspace.roster.compromised_with(key_id, since)
        for export in workspace.packages.exports(signer=key)
        if export.number >= since
    )
    return updates.Compromise(key=key_id, since=since, releases=releases)


def _keys_of(roster: Roster, name: str) -> list[str]:
    """List the ids of all keys that a person has had, oldest first."""
    wanted = _comparable(name)
    return [key for key, status in roster.keys.items() if _comparable(status.person.name) == wanted]


def _comparable(name: str) -> str:
    """Remove differences in case, character width, spaces and invisible characters."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return "".join(letter for letter in plain if unicodedata.category(letter)[0] not in "CZ")


def _newest_key(roster: Roster, name: str, since: int | None = None) -> str:
    """Return the id of a person's newest key. `name` may also be the start of any key's id.

    With `since`, return the one key that the person has used since that entry.
    """
    keys = []
    if len(name) >= _SHORTEST_KEY_ID:
        keys = [key for key in roster.keys if key.startswith(name)]
    keys = keys or _keys_of(roster, name)
    if not keys:
        names = {status.person.name for status in roster.keys.values()}
        raise BadInput(f"Nobody called {name} is enrolled.", suggestion(name, names))
    if not since:
        return keys[-1]
    in_use = [key for key in keys if (roster.keys[key].ended_at or since) >= since]
    if len(in_use) > 1:
        raise SeveralKeys(name, since, {key: roster.keys[key].status for key in in_use})
    return (in_use or keys)[-1]
