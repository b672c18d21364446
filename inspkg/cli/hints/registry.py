"""Hints for errors about keys, the database, the ledger and sites."""

from inspkg_packager.base.errors import InspkgError
from inspkg_packager.signing.keys import NotAPublicKey
from inspkg_registry import errors

_AUDIT = "Run: inspkg audit"
_ROLLBACK = "To roll back, run: inspkg rollback --station DIR"


def hint(error: InspkgError) -> str | None:
    """Return the command or flag for this error, if it has one."""
    match error:
        case NotAPublicKey():
            return "The owner runs: inspkg key show -o key.pem"
        case errors.NoRegistry():
            return "Run `inspkg init` or `inspkg restore`."
        case errors.DatabaseFailed():
            return _ROLLBACK
        case errors.StoredFileDamaged():
            return "Run: inspkg restore BACKUP --files-only"
        case errors.EntryNotTrusted():
            return f"{_AUDIT}\n{_ROLLBACK}"
        case errors.EntryHidden() | errors.ExportNotRecorded():
            return _AUDIT
        case errors.LedgerBehind():
            return "The admin runs: inspkg resume"
        case errors.NoSitesYet(name=name):
            return f"Run: inspkg site add {name} --dir DIR"
        case errors.SiteNotEnrolled(site=site, has_agent=True):
            return f"Run: inspkg site accept {site}"
        case errors.SiteNotEnrolled():
            return "Run `inspkg station enroll` on the line PC, and then `inspkg receipts` here."
        case errors.JournalForked(site=site):
            return f"Run `inspkg status`, and then: inspkg site reset {site.name}"
        case errors.PackageIsDeclined(release=release, person=person):
            return f"To allow it, {person} runs: inspkg approve {release}"
        case errors.ConfirmingKeyTooNew():
            return "To use the earlier key, add: --sign-with PEM"
        case errors.KeyNotConfirmed(approver=approver):
            return (
                "That person runs this command:\n"
                "  inspkg people confirm NAME --key PEM\n"
                f"If {approver} still has the old key, {approver} can run this command instead:\n"
                "  inspkg people confirm NAME --key PEM --sign-with OLD_KEY"
            )
    return None
