"""Which packages were exported, and what the ledger says about each."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.times import when
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.signing.updates import Approval
from inspkg_registry.errors import ExportNotRecorded, PackageIsDeclined
from inspkg_registry.ledger.entries import Approved, Exported, Ordered, PackageDeclined, Resumed
from inspkg_registry.ledger.reading import FoundEntry, Ledger
from inspkg_registry.views.approval_rules import APPROVAL_EVENTS, ApprovalRules
from inspkg_registry.views.confirmations import Confirmations


@dataclass(frozen=True)
class Decline:
    """Who has declined a package, when and why."""

    release: Release  # It may be an earlier version that makes the same decisions.
    name: str
    time: datetime
    reason: str

    @classmethod
    def of(cls, found: FoundEntry[PackageDeclined], roster: Roster) -> Self:
        """Describe a ledger entry."""
        return cls(
            release=found.event.release,
            name=roster.name(found.signer),
            time=found.time,
            reason=found.event.reason,
        )

    def sentence(self, blocked: Release) -> str:
        """Say why a package is blocked."""
        text = f'{blocked} is DECLINED by {self.name}, on {when(self.time)}: "{self.reason}".'
        if blocked != self.release:
            text += f" That decline was for {self.release}, which makes the same decisions."
        return text


class Packages:
    """Looks up exports, approvals and declines. It does not read the package files."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def exports(
        self, inspection: str | None = None, *, signer: str | None = None
    ) -> list[FoundEntry[Exported]]:
        """List the exports, oldest first."""
        return self._ledger.find(Exported, inspection=inspection, signer=signer)

    def last_export(self, inspection: str) -> Exported | None:
        """Return the newest export of an inspection."""
        found = self._ledger.latest(Exported, inspection=inspection)
        return found.event if found else None

    def numbered(self, inspection: str, version: int) -> Exported | None:
        """Return the export of one version."""
        found = self._ledger.latest(Exported, inspection=inspection, version=version)
        return found.event if found else None

    def find_export(self, sha256: str) -> FoundEntry[Exported] | None:
        """Return the export of the package with this hash. A restore may have lost it."""
        return self._ledger.latest(Exported, package=sha256)

    def export_of(self, release: Release) -> FoundEntry[Exported]:
        """Return the export of a package, or refuse if it is not recorded."""
        if found := self.find_export(release.sha256):
            return found
        raise ExportNotRecorded(release)

    def releases(self, inspection: str | None = None) -> list[Release]:
        """List the exported packages, and those whose export was lost in a restore."""
        exported = [found.event.release for found in self.exports(inspection)]
        lost = [each for found in self._ledger.find(Resumed) for each in found.event.releases]
        return exported + [each for each in lost if inspection in (None, each.inspection)]

    def revoked_with(self, release: Release) -> list[Release]:
        """List the other packages that count as revoked because they decide exactly as this one."""
        revocation = self._ledger.roster().revocation
        if not revocation(release):
            return []
        alike = (each for each in self.releases() if each.behavior == release.behavior)
        return [each for each in alike if each != release and revocation(each)]

    def was_ordered(self, release: Release) -> bool:
        """Say whether any order names this package."""
        return self._ledger.latest(Ordered, package=release.sha256) is not None

    def approvals(self, release: Release) -> dict[Signed, Refused | None]:
        """Return each approval, with the reason that it does not count, or None if it does."""
        approved = self._ledger.find(Approved, package=release.sha256)
        export = self.find_export(release.sha256) if approved else None
        if export is None:
            return {}
        roster = self._ledger.roster()
        confirmations = Confirmations.on_record(self._ledger)
        judged: dict[Signed, Refused | None] = {}
        for signed in (found.event.signed for found in approved):
            try:
                roster.check_approval(release, export.signer, signed)
                confirmations.check(signed.key, export.signer)
                judged[signed] = None
            except Refused as error:
                judged[signed] = error
        return judged

    def rules(self, inspection: str) -> ApprovalRules:
        """Return the rules for approving and declining an inspection's packages."""

        def was_ordered(release: Release, before: int) -> bool:
            orders = self._ledger.find(Ordered, package=release.sha256, before=before)
            return any(found.event.order.installs for found in orders)

        history = self._ledger.find(*APPROVAL_EVENTS, inspection=inspection)
        return ApprovalRules(history, self._ledger.roster(), was_ordered)

    def declines(self, release: Release) -> list[Decline]:
        """List the declines that block a package now."""
        declined = self._ledger.find(PackageDeclined, inspection=release.inspection)
        behaviors = {each.event.release.behavior for each in declined}
        if release.behavior not in behaviors or not self.find_export(release.sha256):
            return []

        def counts(signed: Signed) -> bool:
            return self.approvals(signed.unverified(Approval).release)[signed] is None

        roster = self._ledger.roster()
        found = self.rules(release.inspection).open_declines(release, counts)
        return [Decline.of(each, roster) for each in found]

    def decline_sentences(self, release: Release) -> list[str]:
        """Say who has declined a package, when and why."""
        return [decline.sentence(release) for decline in self.declines(release)]

    def check_not_declined(self, release: Release) -> None:
        """Refuse a package that a decline blocks."""
        for decline in self.declines(release):
            raise PackageIsDeclined(release, decline.name, decline.sentence(release))
