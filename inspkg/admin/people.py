"""Enrolls people, and replaces, confirms and retires their keys."""

import logging
import unicodedata
from dataclasses import dataclass

from inspkg.fleet.trust_updates import record_update, tell_stations
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.names import checked_reason, person_name
from inspkg_packager.base.text import listing, suggestion
from inspkg_packager.signing import updates
from inspkg_packager.signing.keys import PrivateKey, PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_registry.ledger.entries import KeyConfirmed
from inspkg_registry.views.confirmations import Confirmations

log = logging.getLogger("inspkg")


def add_person(
    workspace: Workspace, name: str, key: PublicKey, role: updates.Role, *, reason: str
) -> updates.Person:
    person = updates.Person(person_name(name), role, key.pem)
    with workspace.writing():
        roster = workspace.roster
        if _keys_of(roster, person.name):
            raise Refused(f"{name} is already enrolled.", "For a new key: inspkg people replace")
        record_update(workspace, _enrollment(roster, person, None), reason)
    tell_stations(workspace)
    return person


def replace_key(
    workspace: Workspace, name: str, key: PublicKey, role: updates.Role | None, *, reason: str
) -> updates.Person:
    """Give a person a new key, and retire the one that they had."""
    with workspace.writing():
        roster = workspace.roster
        old_id = _newest_key(roster, name)
        old = roster.keys[old_id].person
        if role and old.role == "recovery":
            raise BadInput("The recovery key keeps its role.")
        person = updates.Person(old.name, role or old.role, key.pem)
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
    """Vouch that `key`, which its owner showed you, is the one that was enrolled for them.

    `signer` may be the owner's own earlier key.
    """
    reason = checked_reason(reason)
    with workspace.writing():
        roster = workspace.roster
        if (enrolled := _newest_key(roster, name)) != key.id:
            raise Refused(
                f"The key enrolled for {name} is {enrolled[:12]}, not this one, {key.id[:12]}.",
                "Ask the admin who replaced it. `inspkg history` shows who that was.",
            )
        entry = workspace.head.number + 1
        confirmation = updates.Confirmation(workspace.id, key.id, entry, reason)
        signed = Signed.by(signer or workspace.key, confirmation)
        Confirmations(roster).take(signed, entry)
        workspace.record(KeyConfirmed(signed))
    return roster.keys[key.id].person


@dataclass(frozen=True)
class Retirement:
    ended: list[str]  # each key, with its owner
    revoked: list[str]


def retire_key(
    workspace: Workspace, name: str, *, reason: str, compromised_since: int | None = None
) -> Retirement:
    """End a person's key. A compromised one takes with it what it has enrolled and exported."""
    with workspace.writing():
        roster = workspace.roster
        key_id = _newest_key(roster, name, compromised_since)
        change: updates.TrustChange = updates.Retire(key_id)
        ended = [key_id]
        if compromised_since is not None:
            change = _compromise(workspace, key_id, compromised_since)
            ended = roster.falling_with(key_id, compromised_since)
        elif roster.keys[key_id].ended_at:
            raise Refused(f"That key of {name} is already {roster.keys[key_id].status}.")
        record_update(workspace, change, reason)
    tell_stations(workspace)
    owners = [f"{key[:12]} of {roster.name(key)}" for key in ended]
    return Retirement(owners, [*map(str, getattr(change, "releases", ()))])


def _enrollment(roster: Roster, person: updates.Person, replaces: str | None) -> updates.Enroll:
    if known := roster.keys.get(person.key.id):
        raise Refused(
            f"That key is already enrolled, as {known.person.name}.",
            "A key keeps its name and role. Its owner can make another with: inspkg key new",
        )
    return updates.Enroll(person, replaces)


def _compromise(workspace: Workspace, key_id: str, since: int) -> updates.Compromise:
    if not 1 <= since <= workspace.head.number + 1:
        raise BadInput(f"There is no entry {since}; the newest is {workspace.head.number}.")
    fallen = workspace.roster.falling_with(key_id, since)
    exports = (found for key in fallen for found in workspace.packages.exports(signer=key))
    return updates.Compromise(
        key_id, since, tuple(e.event.release for e in exports if e.number >= since)
    )


def _keys_of(roster: Roster, name: str) -> list[str]:
    return [key for key, s in roster.keys.items() if _letters(s.person.name) == _letters(name)]


def _letters(name: str) -> str:
    """Equal for names that differ only in case, width, spaces or marks that cannot be seen."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    return "".join(c for c in plain if unicodedata.category(c)[0] not in "CZ")


def _newest_key(roster: Roster, name: str, since: int | None = None) -> str:
    """An earlier key of someone's is named by the start of its id."""
    by_id = [key for key in roster.keys if len(name) >= 12 and key.startswith(name)]
    if not (keys := by_id or _keys_of(roster, name)):
        names = {standing.person.name for standing in roster.keys.values()}
        raise BadInput(f"Nobody called {name} is enrolled.", suggestion(name, names))
    in_use = [key for key in keys if since and (roster.keys[key].ended_at or since) >= since]
    if len(in_use) > 1:
        raise BadInput(
            f"{name} has had several keys since entry {since}.",
            "Give the stolen one's id in place of the name: "
            f"{listing(f'{key[:12]} ({roster.keys[key].status})' for key in in_use)}.",
        )
    return (in_use or keys)[-1]
