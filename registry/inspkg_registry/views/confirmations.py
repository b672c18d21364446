"""Whether an approver's key can be in the exporter's own hands. No database and no clock.

An admin can replace a colleague's key with one that the admin holds. So a key that replaced another
approves a person's packages only once someone else has vouched for it:

1. Whoever enrolled the key vouches for it, and so does whoever confirmed it.
2. The voucher's key must be older than that key, and must pass these same rules.
3. The owner's own earlier key may confirm, although the replacement has retired it.
4. The exporter does not count. Nor does the recovery key, if the exporter is an admin.
"""

from collections import defaultdict
from typing import Self

from inspkg_packager.base.errors import Refused
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.signing.updates import Confirmation
from inspkg_registry.ledger.entries import KeyConfirmed
from inspkg_registry.ledger.reading import Ledger


class Confirmations:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._confirmed: dict[str, list[tuple[str, int]]] = defaultdict(list)  # by whom, and when

    @classmethod
    def on_record(cls, ledger: Ledger) -> Self:
        confirmations = cls(ledger.roster())
        for found in ledger.find(KeyConfirmed):
            confirmations.take(found.event.signed, found.number)
        return confirmations

    def take(self, signed: Signed, entry: int) -> None:
        """Raise Refused unless this is a valid confirmation for that ledger entry."""
        roster, claimed = self._roster, signed.unverified(Confirmation)
        name = roster.name(claimed.key)
        standing = roster.keys[claimed.key]
        if standing.replaces is None:
            raise Refused(f"The key of {name} replaced no other, so it needs no confirmation.")
        is_own = signed.key == standing.replaces
        signed.verified(
            Confirmation, roster.person(signed.key, "apply", 0 if is_own else entry).key
        )
        if (claimed.registry, claimed.entry) != (roster.registry, entry):
            raise Refused("The confirmation is for another registry or another time.")
        if roster.keys[signed.key].enrolled_at >= standing.enrolled_at:
            raise Refused(
                f"Only a key that is older than the new key of {name} can confirm it.",
                f"Ask a colleague, or sign with the earlier key of {name}: --sign-with PEM",
            )
        self._confirmed[claimed.key].append((signed.key, entry))

    def check(self, approver: str, exporter: str) -> None:
        """Raise Refused if only the exporter has vouched for the approver's key."""
        if not self._is_vouched_for(approver, exporter):
            name = self._roster.name(approver)
            raise Refused(
                f"The approval of {name} does not count yet: that key is a replacement, and nobody "
                f"but the exporter, {self._roster.name(exporter)}, has confirmed it.",
                f"A third person gets the key from {name}, and runs `inspkg people confirm`. "
                f"Or {name} runs that with --sign-with and the earlier key.",
            )

    def _is_vouched_for(self, key: str, exporter: str) -> bool:
        keys = self._roster.keys
        standing = keys[key]
        if standing.replaces is None or standing.enrolled_by is None:
            return True
        vouchers = [(standing.enrolled_by, standing.enrolled_at), *self._confirmed[key]]
        return any(
            keys[voucher].enrolled_at < standing.enrolled_at
            and not keys[voucher].in_doubt(entry)
            and not self._may_be_held_by(voucher, exporter)
            and self._is_vouched_for(voucher, exporter)
            for voucher, entry in vouchers
        )

    def _may_be_held_by(self, key: str, exporter: str) -> bool:
        name = self._roster.name(exporter).casefold()
        people = (standing.person for standing in self._roster.keys.values())
        roles = {person.role for person in people if person.name.casefold() == name}
        owner = self._roster.keys[key].person
        return owner.name.casefold() == name or (owner.role == "recovery" and "admin" in roles)
