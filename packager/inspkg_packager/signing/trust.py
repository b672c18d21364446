"""Decides who may sign what, and which packages may run.

The registry and the station both use these rules. The rules use no disk and no clock.

1. A new registry or station starts by trusting two founders: the first admin and the recovery key.
2. Every later change is an update. An update must name an earlier update that is already known,
   and must be signed by a key that has the right to make that change.
3. A retired key cannot sign anything new. What it signed before it was retired is still valid.
4. A compromised key is not trusted from a stated ledger entry on. The same applies to every key
   that it enrolled from that entry on.
5. A revoked package is never installed. A package that makes exactly the same decisions is not
   installed either, unless the only reason for the revocation was a compromised signing key.
6. If approval is required, the approval must be for this exact package. The person who exported
   the package cannot approve it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from inspkg_packager.base.references import Release
from inspkg_packager.signing.errors import (
    ApprovalMismatch,
    BadUpdate,
    KeyCompromised,
    KeyEnded,
    KeyNotEnrolled,
    MissingRole,
    NotApproved,
    PackageRevoked,
    SelfApproval,
)
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.signed import S, Signed
from inspkg_packager.signing.updates import (
    RIGHTS,
    Approval,
    Compromise,
    Enroll,
    Person,
    RequireApproval,
    Retire,
    Revoke,
    Right,
    Update,
)

_ROLE_NEEDED: dict[Right, str] = {
    "apply": "the operator role",
    "approve": "the approver role",
    "change": "the engineer role",
    "administer": "the admin role",
    "manage keys": "the admin role or the recovery key",
}


@dataclass
class KeyStatus:
    """The history of one key. Every number is the number of a ledger entry."""

    person: Person
    enrolled_by: str | None = None  # None for a founder
    enrolled_at: int = 1
    replaces: str | None = None  # the key that this person had before
    ended_at: int | None = None  # where the key was retired or reported as compromised
    ended_by: str | None = None  # the hash of that update
    in_doubt_since: int | None = None  # from here on, the key's signatures are not trusted
    compromised_at: int | None = None  # where the compromise was reported
    void: bool = False  # The key was never valid: the key that enrolled it had already ended.

    @property
    def status(self) -> str:
        """Return the state of the key, as the list of people shows it."""
        if self.void:
            return "void: it was enrolled by a key that had ended"
        if self.in_doubt_since:
            return f"compromised from entry {self.in_doubt_since}"
        return f"retired at entry {self.ended_at}" if self.ended_at else "active"

    def in_doubt(self, entry: int) -> bool:
        """Return whether the key was compromised at this ledger entry."""
        return self.in_doubt_since is not None and entry >= self.in_doubt_since


class _ApprovalSetting(NamedTuple):
    signer: str
    entry: int
    required: bool


class Roster:
    """The keys, the revoked packages and the approval setting that follow from the updates."""

    def __init__(self, registry: str, founders: Sequence[Person]) -> None:
        self.registry = registry
        self.founders = tuple(founders)
        self.keys = {person.key.id: KeyStatus(person) for person in founders}
        self.updates: dict[str, Signed] = {}  # by hash, in the order in which they were taken
        self.passed_over: set[str] = set()  # updates that had no effect: their key had ended
        self.revoked: dict[Release, Update] = {}
        self._revoked_behaviors: dict[str, tuple[Release, Update]] = {}
        self._approval_settings: list[_ApprovalSetting] = []

    # Updates

    @property
    def newest(self) -> str:
        """Return the hash of the newest update, or the registry's id if there is no update."""
        return next(reversed(self.updates), self.registry)

    def holds(self, update: str) -> bool:
        """Return whether the update with this hash is known."""
        return update == self.registry or update in self.updates

    def lacking(self, updates: Iterable[Signed]) -> list[Signed]:
        """Return the updates that are not known yet, in order and without duplicates."""
        unknown = {update.hash: update for update in updates if not self.holds(update.hash)}
        return list(unknown.values())

    def take(self, signed: Signed, entry: int | None = None) -> None:
        """Verify an update and apply it (rule 2).

        `entry` is the update's place in the ledger. It differs from the place that the update
        states if the update was recovered after the registry was restored from a backup.
        """
        signer = self._status_of(signed.key)
        update = signed.verified(Update, signer.person.key)
        if update.registry != self.registry or not self.holds(update.previous):
            raise BadUpdate("An update is from another registry, or an earlier update is missing.")
        if self.holds(signed.hash):
            raise BadUpdate("The same update appears twice.")
        _check_right(signer.person, update.change.RIGHT)
        if signer.ended_at is None and not signer.void:
            self._apply(update, signed.key, entry or update.entry)
        else:
            self._ignore(update, signed.hash)
        for status in self.keys.values():
            if status.ended_at and not status.ended_by:
                status.ended_by = signed.hash
        self.updates[signed.hash] = signed

    # Keys

    def name(self, key_id: str) -> str:
        """Return the name of a key's owner."""
        return self._status_of(key_id).person.name

    def person(self, key_id: str, right: Right, at: int | None = None) -> Person:
        """Return a key's owner, if the key has this right now, or had it at ledger entry `at`."""
        key = self._status_of(key_id)
        if key.void:
            raise KeyEnded(key.person.name, "not valid: it was enrolled by a key that had ended")
        if key.ended_at and (at is None or at > key.ended_at):
            raise KeyEnded(key.person.name, key.status)
        _check_right(key.person, right)
        return key.person

    def verified(self, signed: Signed, kind: type[S], right: Right, at: int | None = None) -> S:
        """Return a signed document, if its signature is valid and its signer has this right."""
        return signed.verified(kind, self.person(signed.key, right, at).key)

    def exporter_key(self, key_id: str) -> PublicKey:
        """Return a key that may sign packages, even if the key has ended.

        A line must keep running a package that was correctly installed before the key ended.
        """
        return self.person(key_id, "change", at=0).key

    def check_signature(self, key_id: str, entry: int, what: str, right: Right = "change") -> None:
        """Refuse a key that was not trusted at this entry, or that did not have this right."""
        person = self.person(key_id, right, at=entry)
        if self.keys[key_id].in_doubt(entry):
            raise KeyCompromised(what, person.name)

    def compromised_with(self, key_id: str, since: int) -> list[str]:
        """Return a compromised key, and all keys enrolled through it from entry `since` on."""
        found = [key_id]
        for other, status in self.keys.items():
            if status.enrolled_by == key_id and status.enrolled_at >= since:
                found += self.compromised_with(other, since)
        return found

    # Packages

    @property
    def approval_required(self) -> bool:
        """Return whether packages need approval. A compromised key can turn this on, not off."""
        for setting in reversed(self._approval_settings):
            if setting.required or not self.keys[setting.signer].in_doubt(setting.entry):
                return setting.required
        return False

    def revocation(self, release: Release) -> str | None:
        """Return why this package, or a package that makes the same decisions, was revoked."""
        if update := self.revoked.get(release):
            return update.reason
        if found := self._revoked_behaviors.get(release.behavior):
            revoked, update = found
            return f"{update.reason} (it makes the same decisions as {revoked})"
        return None

    def check_release(self, release: Release, exporter: str, entry: int) -> None:
        """Refuse a package that may not be installed (rules 4 and 5). `entry` is its export."""
        if reason := self.revocation(release):
            raise PackageRevoked(release, reason)
        self.check_signature(exporter, entry, str(release))

    def check_approval(self, release: Release, exporter: str, signed: Signed | None) -> None:
        """Refuse an approval that is missing or is not valid for this package (rule 6)."""
        if signed is None:
            raise NotApproved(release, self.name(exporter))
        approval = signed.verified(Approval, self._status_of(signed.key).person.key)
        self.check_signature(signed.key, approval.entry, "The approval", "approve")
        name = self.name(signed.key)
        if (approval.registry, approval.release, approval.name) != (self.registry, release, name):
            raise ApprovalMismatch(release, name)
        if name.casefold() == self.name(exporter).casefold():
            raise SelfApproval(release, name)

    # What each update changes

    def _apply(self, update: Update, signer: str, entry: int) -> None:
        change = update.change
        match change:
            case Enroll():
                self._enroll(change, signer, entry)
            case Retire():
                self._end(change.key, entry)
            case Compromise():
                self._distrust(change, entry)
                self.revoked |= dict.fromkeys(change.releases, update)
            case RequireApproval():
                self._approval_settings.append(_ApprovalSetting(signer, entry, change.required))
            case Revoke():
                self.revoked[change.release] = update
                self._revoked_behaviors[change.release.behavior] = (change.release, update)

    def _ignore(self, update: Update, update_hash: str) -> None:
        """Keep an update whose key had ended, but give it no effect.

        This is not an error, because a restored registry may not know that the key has ended.
        """
        self.passed_over.add(update_hash)
        if isinstance(update.change, Enroll):
            person = update.change.person
            self.keys.setdefault(person.key.id, KeyStatus(person, ended_at=update.entry, void=True))

    def _enroll(self, change: Enroll, signer: str, entry: int) -> None:
        key_id = change.person.key.id
        if key_id not in self.keys or self.keys[key_id].void:
            self.keys[key_id] = KeyStatus(
                change.person, enrolled_by=signer, enrolled_at=entry, replaces=change.replaces
            )
        self._end(change.replaces, entry)

    def _distrust(self, change: Compromise, entry: int) -> None:
        for key_id in self.compromised_with(change.key, change.since):
            if status := self.keys.get(key_id):
                self._end(key_id, entry)
                status.in_doubt_since = min(change.since, status.in_doubt_since or entry)
                status.compromised_at = entry

    def _end(self, key_id: str | None, entry: int) -> None:
        if status := self.keys.get(key_id or ""):
            status.ended_at = status.ended_at or entry

    def _status_of(self, key_id: str) -> KeyStatus:
        if key_id not in self.keys:
            raise KeyNotEnrolled(key_id)
        return self.keys[key_id]


def _check_right(person: Person, right: Right) -> None:
    if right not in RIGHTS[person.role]:
        raise MissingRole(person.name, person.role, _ROLE_NEEDED[right])
