"""The registry's errors. Every command loads this module, so it imports no SQL."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from inspkg_packager.base.errors import BadInput, EnvironmentFailure, Refused

if TYPE_CHECKING:
    from inspkg_packager.base.references import Release
    from inspkg_packager.signing.signed import Signed
    from inspkg_registry.views.sites import Site

_ROLLBACK_STILL_WORKS = "You can still roll back at the station, without the registry."
_AUDIT = "Audit the registry to learn more."


class NoRegistry(BadInput):
    """There is no registry at an address."""

    def __init__(self, address: str) -> None:
        super().__init__(
            f"There is no registry at {address}.",
            "Create a registry there, or restore one from a backup.",
        )
        self.address = address


class DatabaseFailed(EnvironmentFailure):
    """The database could not be reached, or reported an error."""

    def __init__(self, address: str, problem: str, *, is_file: bool) -> None:
        suspects = "the disk" if is_file else "the server, the password"
        super().__init__(
            f"The registry's database, {address}, failed: {problem}.",
            f"Check {suspects} and the permissions. {_ROLLBACK_STILL_WORKS}",
        )
        self.address = address
        self.problem = problem


class DatabaseNotUtf8(BadInput):
    """A new registry would be in a database that cannot store every language."""

    def __init__(self, address: str, encoding: str) -> None:
        super().__init__(
            f"The database {address} has the encoding {encoding}, but a registry needs UTF8.",
            "Create another database with: CREATE DATABASE name ENCODING 'UTF8' LOCALE 'C' "
            "TEMPLATE template0",
        )
        self.address = address
        self.encoding = encoding


class RegistryTooNew(EnvironmentFailure):
    """The database has tables of a newer inspkg."""

    def __init__(self, address: str) -> None:
        super().__init__(f"{address} was written by a newer inspkg.", "Upgrade inspkg.")
        self.address = address


class StoreAccessDenied(EnvironmentFailure):
    """The bucket's policy does not allow what inspkg needs."""

    def __init__(self, store: str, answer: str, *, is_reading: bool) -> None:
        if is_reading:
            action = "read"
            next_step = (
                "Allow s3:ListBucket on the bucket, and s3:GetObject on its files. Without "
                "s3:ListBucket, S3 does not say whether a file is missing or forbidden."
            )
        else:
            action = "write"
            next_step = "Allow s3:PutObject on the files in the bucket."
        super().__init__(
            f"Your S3 account may not {action} the registry's store, {store}. "
            f"The store answered: {answer}.",
            next_step,
        )
        self.store = store
        self.is_reading = is_reading


class StoredFileDamaged(Refused):
    """A file in the registry's store is missing, or does not match its hash."""

    def __init__(self, place: str) -> None:
        super().__init__(
            f"The registry's file {place} is missing or was changed.",
            "Restore the file from a backup. If it is a golden image, you can also set the golden "
            "set again.",
        )
        self.place = place


class LedgerDamaged(Refused):
    """The ledger failed a check."""


class EntryNotTrusted(LedgerDamaged):
    """One ledger entry failed a check."""

    def __init__(self, number: int, problem: str) -> None:
        super().__init__(
            f"Ledger entry {number} cannot be trusted. {problem}",
            f"{_AUDIT} {_ROLLBACK_STILL_WORKS}",
        )
        self.number = number
        self.problem = problem


class EntryHidden(LedgerDamaged):
    """A query found fewer or more entries than the ledger is known to have."""

    def __init__(self) -> None:
        super().__init__("The index of the database hides a ledger entry.", _AUDIT)


class LedgerBehind(Refused):
    """A station has received orders or updates that are not in the ledger."""

    def __init__(self, site: str, missing: str) -> None:
        super().__init__(
            f"{site} has received {missing}, which this registry does not have. The end of the "
            "ledger was cut off, or the ledger was restored from an old copy.",
            "Use the current registry. If that registry is lost, an admin can resume work with "
            "this one.",
        )
        self.site = site


class ExportNotRecorded(Refused):
    """A package has a valid signature, but its export is not in the ledger."""

    def __init__(self, release: Release) -> None:
        super().__init__(
            f"{release} is signed, but the ledger has no record of its export.", _AUDIT
        )
        self.release = release


class UnknownSite(BadInput):
    """No site has this name, or matches this pattern."""

    def __init__(self, name: str, next_step: str) -> None:
        super().__init__(f"There is no site {name}.", next_step)
        self.name = name


class NoSitesYet(UnknownSite):
    """A site was named, but the registry has no sites."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "Add the site first.")


class SiteNotEnrolled(BadInput):
    """A site was invited, but its station is not enrolled yet."""

    def __init__(self, site: str, *, has_agent: bool) -> None:
        if has_agent:
            next_step = "Start the agent on the line PC. Then accept the site."
        else:
            next_step = "Enroll the station on the line PC. Then import the file that it writes."
        super().__init__(
            f"The station of {site} has not answered its invitation yet, or is not accepted yet.",
            next_step,
        )
        self.site = site
        self.has_agent = has_agent


class JournalForked(Refused):
    """A station has signed records that contradict its receipts. `records` are the proof."""

    def __init__(self, site: Site, number: int, records: Sequence[Signed] = ()) -> None:
        super().__init__(
            f"The journal of {site.name} differs from the registry's copy at record {number}. The "
            "station's folder was restored from an old copy, cloned or edited.",
            "The status of the site shows what the station runs, and a rollback still works. "
            "Switch off any clone of the station. Then reset the site to give it a new journal.",
        )
        self.site = site
        self.number = number
        self.records = records


class ConfirmingKeyTooNew(Refused):
    """Someone tried to confirm a replacement key with a key that is not older."""

    def __init__(self, owner: str) -> None:
        super().__init__(
            f"The new key of {owner} can be confirmed only with an older key.",
            f"Ask a colleague who has an older key, or sign with the earlier key of {owner}.",
        )
        self.owner = owner


class KeyNotConfirmed(Refused):
    """An approval was signed with a replacement key that only the exporter has confirmed."""

    def __init__(self, approver: str, exporter: str) -> None:
        super().__init__(
            f"The approval of {approver} does not count yet, because it is signed with a new key. "
            f"Only {exporter} has confirmed that key, and {exporter} also exported the package.",
            f"A third person must get the public key from {approver}, and confirm it.",
        )
        self.approver = approver
        self.exporter = exporter


class ApproverIsAuthor(Refused):
    """A person wants to judge a package that has their own work in it."""

    def __init__(self, release: Release, person: str, deed: str) -> None:
        super().__init__(f"{person} {deed} {release}, so someone else must approve or decline it.")
        self.release = release
        self.person = person


class PackageIsDeclined(Refused):
    """A person has declined a package, and has not approved it since."""

    def __init__(self, release: Release, person: str, cause: str) -> None:
        super().__init__(
            cause,
            f"No site can get {release} until {person} approves it. "
            "Or change the model or a threshold, and export a new version.",
        )
        self.release = release
        self.person = person
