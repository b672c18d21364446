"""Decides whether the exporter of a package could also have the key that approved it.

An admin can replace a colleague's key with a key that the admin keeps. So a replacement key can
approve a person's packages only after someone else has confirmed that key:

1. The person who enrolled the key counts as confirming it.
2. The confirming key must be older than that key, and must pass these same rules.
3. The owner's own earlier key may confirm, although the replacement has retired it.
4. The exporter does not count. The recovery key does not count if the exporter is an admin.
"""

from collections import defaultdict
from typing import Self

from inspkg_packager.base.errors import Refused
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.signing.updates import Confirmation
from inspkg_registry.errors import ConfirmingKeyTooNew, KeyNotConfirmed
from inspkg_registry.ledger.entries import KeyConfirmed
from inspkg_registry.ledger.reading import Ledger


class Confirmations:
    """Knows who has confirmed each replacement key."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._confirmed: dict[str, list[tuple[str, int]]] = defaultdict(list)  # by whom, and when

    @classmethod
    def on_record(cls, ledger: Ledger) -> Self:
        """Load the confirmations that are recorded in a ledger."""
        confirmations = cls(ledger.roster())
        for found in ledger.find(KeyConfirmed):
            confirmations.take(found.event.signed, found.number)
        return confirmations

    def take(self, signed: Signed, entry: int) -> None:
        """Add a confirmation, or refuse if it is not valid for this ledger entry."""
        roster = self._roster
        claimed = signed.unverified(Confirmation)
        name = roster.name(claimed.key)
        status = roster.keys[claimed.key]
        if status.replaces is None:
            raise Refused(f"The key of {name} replaced no other key, so it needs no confirmation.")
        is_earlier_key = signed.key == status.replaces  # It is retired, but may still confirm.
        signer = roster.person(signed.key, "apply", at=0 if is_earlier_key else entry)
        signed.verified(Confirmation, signer.key)
        if claimed.registry != roster.registry or claimed.entry != entry:
            raise Refused("The confirmation was signed for another registry or ledger entry.")
        if roster.keys[signed.key].enrolled_at >= status.enrolled_at:
            raise ConfirmingKeyTooNew(name)
        self._confirmed[claimed.key].append((signed.key, entry))

    def check(self, approver: str, exporter: str) -> None:
        """Refuse if nobody but the exporter has confirmed the approver's key."""
        if not self._is_confirmed(approver, exporter):
            raise KeyNotConfirmed(self._roster.name(approver), self._roster.name(exporter))

    def _is_confirmed(self, key: str, exporter: str) -> bool:
        keys = self._roster.keys
        status = keys[key]
        if status.replaces is None or status.enrolled_by is None:
            return True
        confirmers = [(status.enrolled_by, status.enrolled_at), *self._confirmed[key]]
        return any(
            keys[confirmer].enrolled_at < status.enrolled_at
            and not keys[confirmer].in_doubt(entry)
            and not self._may_belong_to(confirmer, exporter)
            and self._is_confirmed(confirmer, exporter)
            for confirmer, entry in confirmers
        )

    def _may_belong_to(self, key: str, exporter: str) -> bool:
        name = self._roster.name(exporter).casefold()
        people = (status.person for status in self._roster.keys.values())
        roles = {person.role for person in people if person.name.casefold() == name}
        owner = self._roster.keys[key].person
        return owner.name.casefold() == name or (owner.role == "recovery" and "admin" in roles)
