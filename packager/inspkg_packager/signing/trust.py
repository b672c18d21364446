"""Who may sign what, and what may run. No disk and no clock: registry and station share this.

1. The founders (the first admin and the recovery key) are pinned in a new registry or station.
2. All else comes by an update that names an update already held, signed by a key with the right.
3. A retired key signs nothing more. What it signed until then stays valid.
4. A compromised key is in doubt from a stated entry on, and so is each key that it enrolled since.
5. A revoked package is never installed. Nor is one that decides exactly as it does, unless the
   package was revoked only because its signer's key was compromised.
6. Where approval is required, it must be for this very package, and not by whoever exported it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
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

_TAKES: dict[Right, str] = {
    "apply": "an operator",
    "change": "an engineer",
    "administer": "an admin",
    "manage keys": "an admin or the recovery key",
}


@dataclass
class KeyStatus:
    """A key's history, in ledger entries."""

    person: Person
    enrolled_by: str | None = None
    enrolled_at: int = 1
    replaces: str | None = None  # the key that this person had before
    ended_at: int | None = None
    ended_by: str | None = None  # the hash of that update
    in_doubt_since: int | None = None
    compromised_at: int | None = None  # when that became known
    void: bool = False  # enrolled by a key that had ended

    @property
    def status(self) -> str:
        if self.void:
            return "void: it was enrolled by a key that had ended"
        if self.in_doubt_since:
            return f"compromised from entry {self.in_doubt_since}"
        return f"retired at entry {self.ended_at}" if self.ended_at else "active"

    def in_doubt(self, entry: int) -> bool:
        return self.in_doubt_since is not None and entry >= self.in_doubt_since


class Roster:
    def __init__(self, registry: str, founders: Sequence[Person]) -> None:
        self.registry, self.founders = registry, tuple(founders)
        self.keys = {person.key.id: KeyStatus(person) for person in founders}
        self.updates: dict[str, Signed] = {}  # by hash, in the order that they were taken
        self.passed_over: set[str] = set()
        self.revoked: dict[Release, Update] = {}
        self._revoked_behaviors: dict[str, tuple[Release, Update]] = {}
        self._approval_rules: list[tuple[str, int, bool]] = []

    @property
    def newest(self) -> str:
        return next(reversed(self.updates), self.registry)

    @property
    def approval_required(self) -> bool:
        """A key in doubt can have switched it on, but not off."""
        rules = self._approval_rules
        sound = (on for key, entry, on in rules[::-1] if on or not self.keys[key].in_doubt(entry))
        return next(sound, False)

    def holds(self, update: str) -> bool:
        return update == self.registry or update in self.updates

    def lacking(self, updates: Iterable[Signed]) -> list[Signed]:
        return list({u.hash: u for u in updates if not self.holds(u.hash)}.values())

    def take(self, signed: Signed, entry: int | None = None) -> None:
        """`entry` is where the ledger has it, which differs for one recovered after a restore."""
        standing = self._standing(signed.key)
        update = signed.verified(Update, standing.person.key)
        if update.registry != self.registry or not self.holds(update.previous):
            raise Refused("An update is from another registry, or one before it is missing.")
        if self.holds(signed.hash):
            raise Refused("An update stands twice.")
        _check_right(standing.person, update.change.RIGHT)
        # A restored registry may not know that a key has ended. Its word is then passed over.
        if standing.ended_at is None and not standing.void:
            self._change(update, signed.key, entry or update.entry)
        else:
            self.passed_over.add(signed.hash)
            if isinstance(change := update.change, Enroll):
                void = KeyStatus(change.person, ended_at=update.entry, void=True)
                self.keys.setdefault(change.person.key.id, void)
        for each in self.keys.values():
            each.ended_by = each.ended_by or (signed.hash if each.ended_at else None)
        self.updates[signed.hash] = signed

    def name(self, key_id: str) -> str:
        return self._standing(key_id).person.name

    def person(self, key_id: str, right: Right, at: int | None = None) -> Person:
        """The key's owner, if it has that right now, or had it at ledger entry `at`."""
        standing = self._standing(key_id)
        if standing.void or (standing.ended_at and (at is None or at > standing.ended_at)):
            raise Refused(
                f"That key of {standing.person.name} is {standing.status}.",
                "An admin can enroll a new one with: inspkg people replace",
            )
        _check_right(standing.person, right)
        return standing.person

    def verified(self, signed: Signed, kind: type[S], right: Right, at: int | None = None) -> S:
        return signed.verified(kind, self.person(signed.key, right, at).key)

    def exporter_key(self, key_id: str) -> PublicKey:
        """Even if it has since ended: a line keeps running what was soundly installed."""
        return self.person(key_id, "change", at=0).key

    def revocation(self, release: Release) -> str | None:
        """The reason that this package, or one that decides exactly as it does, was revoked."""
        if update := self.revoked.get(release):
            return update.reason
        if found := self._revoked_behaviors.get(release.behavior):
            twin, update = found
            return f"{update.reason} (it decides exactly as {twin})"
        return None

    def check_release(self, release: Release, exporter: str, entry: int) -> None:
        """Raise Refused unless a package that was exported at `entry` may be installed."""
        if reason := self.revocation(release):
            raise Refused(
                f'{release} is revoked: "{reason}".',
                "Change the model or a threshold, and export a new version.",
            )
        self.check_signature(exporter, entry, str(release))

    def check_approval(self, release: Release, exporter: str, signed: Signed | None) -> None:
        if signed is None:
            raise Refused(
                f"{release} has no valid approval, and this registry requires one.",
                f"Someone other than {self.name(exporter)} gives it: inspkg approve {release}",
            )
        approval = signed.verified(Approval, self._standing(signed.key).person.key)
        self.check_signature(signed.key, approval.entry, "The approval")
        name = self.name(signed.key)
        if (approval.registry, approval.release, approval.name) != (self.registry, release, name):
            raise Refused(f"The approval is not {name}'s for {release}.")
        if name.casefold() == self.name(exporter).casefold():
            raise Refused(f"{name} exported {release}, so someone else must approve it.")

    def falling_with(self, key_id: str, since: int) -> list[str]:
        """A compromised key, and those that came in through it since."""
        enrolled = (
            k for k, s in self.keys.items() if s.enrolled_by == key_id and s.enrolled_at >= since
        )
        return [key_id, *(key for inner in enrolled for key in self.falling_with(inner, since))]

    def check_signature(self, key_id: str, entry: int, what: str) -> None:
        """Raise Refused unless an engineer or admin held that key at that entry."""
        person = self.person(key_id, "change", at=entry)
        if self.keys[key_id].in_doubt(entry):
            raise Refused(f"{what} was signed with {person.name}'s key while it was compromised.")

    def _change(self, update: Update, signer: str, entry: int) -> None:
        match change := update.change:
            case Enroll():
                if (key := change.person.key.id) not in self.keys or self.keys[key].void:
                    self.keys[key] = KeyStatus(change.person, signer, entry, change.replaces)
                self._end(change.replaces, entry)
            case Retire():
                self._end(change.key, entry)
            case Compromise():
                for key in filter(self.keys.get, self.falling_with(change.key, change.since)):
                    self._end(key, entry)
                    standing = self.keys[key]
                    standing.in_doubt_since = min(change.since, standing.in_doubt_since or entry)
                    standing.compromised_at = entry
                self.revoked |= dict.fromkeys(change.releases, update)
            case RequireApproval():
                self._approval_rules.append((signer, entry, change.required))
            case Revoke():
                self.revoked[change.release] = update
                self._revoked_behaviors[change.release.behavior] = (change.release, update)

    def _end(self, key_id: str | None, entry: int) -> None:
        if standing := self.keys.get(key_id or ""):
            standing.ended_at = standing.ended_at or entry

    def _standing(self, key_id: str) -> KeyStatus:
        if key_id not in self.keys:
            raise Refused(
                f"Key {key_id[:12]} is not enrolled in this registry.",
                "If it should be, an admin can enroll it with: inspkg people add",
            )
        return self.keys[key_id]


def _check_right(person: Person, right: Right) -> None:
    if right not in RIGHTS[person.role]:
        raise Refused(f"{person.name} has the role {person.role}, and this takes {_TAKES[right]}.")
