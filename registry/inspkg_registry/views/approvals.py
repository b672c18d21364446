"""Which of a package's approvals count."""

from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.signing.signed import Signed
from inspkg_registry.ledger.entries import Approved, Exported
from inspkg_registry.ledger.reading import Ledger
from inspkg_registry.views.confirmations import Confirmations


def approvals_of(ledger: Ledger, release: Release) -> dict[Signed, Refused | None]:
    """Each approval on record, with the reason that it does not count, or None if it does."""
    approved = ledger.find(Approved, package=release.sha256)
    export = ledger.latest(Exported, package=release.sha256)
    if not approved or export is None:
        return {}
    roster, confirmations = ledger.roster(), Confirmations.on_record(ledger)
    judged: dict[Signed, Refused | None] = {}
    for signed in (found.event.signed for found in approved):
        try:
            roster.check_approval(release, export.signer, signed)
            confirmations.check(signed.key, export.signer)
            judged[signed] = None
        except Refused as error:
            judged[signed] = error
    return judged
