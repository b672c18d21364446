"""Says which changes of trust an evidence file needs, and follows them without the others."""

from collections.abc import Collection, Sequence

from inspkg_packager.base.references import Release
from inspkg_packager.signing import updates
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster


def concerns(change: updates.TrustChange, keys: Collection[str], ran: Collection[Release]) -> bool:
    """Say whether a change is about one of these keys or packages, or about the approval rule."""
    match change:
        case updates.Enroll():
            return change.person.key.id in keys or change.replaces in keys
        case updates.Retire():
            return change.key in keys
        case updates.Compromise():
            return change.key in keys or any(release in ran for release in change.releases)
        case updates.Revoke():
            return any(release.behavior == change.release.behavior for release in ran)
        case updates.RequireApproval():
            return True


class PartialRoster(Roster):
    """A roster that accepts an update although the update before it is left out.

    The chain of updates passes through other people and products, which stay out of the file.
    """

    def __init__(self, registry: str, founders: Sequence[updates.Person]) -> None:
        super().__init__(registry, founders)
        self._named: set[str] = set()

    def holds(self, update: str) -> bool:
        """Return whether an update is known, or is named by a later one."""
        return update in self._named or super().holds(update)

    def take(self, signed: Signed, entry: int | None = None) -> None:
        """Verify an update and apply it."""
        self._named.add(signed.unverified(updates.Update).previous)
        super().take(signed, entry)
