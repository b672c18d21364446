"""Audits an evidence file with only the first admin's public key."""

import io
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import msgspec

from inspkg.admin.evidence import contents as members
from inspkg.admin.evidence import report_1
from inspkg.admin.evidence.contents import Contents
from inspkg.admin.evidence.errors import require
from inspkg.admin.evidence.proof import Proof, SignedEntries, authenticated
from inspkg_packager.base import limits
from inspkg_packager.base.documents import decode, decode_intact, sha256
from inspkg_packager.base.errors import InspkgError, NeedsNewerInspkg, Refused
from inspkg_packager.base.references import Head
from inspkg_packager.base.times import when
from inspkg_packager.package.archive import ArchiveReader
from inspkg_packager.signing.keys import PublicKey
from inspkg_registry.ledger.entries import SiteAdded
from inspkg_registry.ledger.portable import read_entries

# The report of each format. A released one never changes, or its files would fail the audit.
_REPORTS = {1: report_1.Report}


@dataclass(frozen=True)
class EvidenceAudit:
    """The result of auditing an evidence file. It has passed if there are no problems."""

    passed: bool
    problems: list[str]
    site: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    signed_by: str | None = None
    entries: int = 0
    head: Head | None = None
    packages: list[str] = field(default_factory=list)
    end_is_open: bool | None = None
    findings: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


class _Header(msgspec.Struct):
    """The keys of contents.json that every format has."""

    format: int
    signer: str | None
    files: dict[str, str]


def audit_evidence(path: Path, first_admin: PublicKey, *, unsigned: bool = False) -> EvidenceAudit:
    """Check every byte of a file. With `unsigned`, accept a file that nobody has signed."""
    try:
        files = read_members(path)
        proof = _proof(files, first_admin, unsigned)
        report = _REPORTS[proof.contents.format](proof)
        require(report.page() == files[members.REPORT], "The report differs from the records.")
    except NeedsNewerInspkg:
        raise
    except InspkgError as error:
        return EvidenceAudit(passed=False, problems=[error.cause])
    contents = proof.contents
    return EvidenceAudit(
        passed=True,
        problems=[],
        site=contents.site,
        since=contents.since,
        until=contents.until,
        signed_by=proof.roster.name(contents.signer) if contents.signer else None,
        entries=len(proof.ledger.found),
        head=contents.ledger_head,
        packages=[str(release) for release in proof.releases],
        end_is_open=proof.end_is_open,
        findings=report.findings,
        unchecked=[*report.unproven, *_before_first_station(proof)],
    )


def _before_first_station(proof: Proof) -> list[str]:
    """A site that was removed and added again has stations that do not name each other."""
    added = proof.ledger.of(SiteAdded)[0].time
    if proof.contents.since and proof.contents.since >= added:
        return []
    return [
        f"The site's first station in this file was added on {when(added)}. Nothing in the file "
        "proves that the site had no station before that, which was removed."
    ]


def read_members(path: Path) -> dict[str, bytes]:
    """Return the members of an evidence file, after checking the archive's layout."""
    with path.open("rb") as file:
        try:
            archive = ArchiveReader(file)
        except Refused as error:
            raise Refused(
                "The file is not an evidence file, or it was changed or packed again."
            ) from error
        size = sum(member.size for member in archive.members)
        require(size <= limits.DOCUMENT_BYTES, "The file is too large for an evidence file.")
        return {member.name: b"".join(archive.chunks(member)) for member in archive.members}


def _proof(files: dict[str, bytes], first_admin: PublicKey, unsigned: bool) -> Proof:
    for name in (members.CONTENTS, members.ENTRIES, members.REPORT):
        require(name in files, f"The file is not an evidence file: it has no {name}.")
    header = decode(files[members.CONTENTS], _Header, members.CONTENTS)
    listed = files.keys() - {members.CONTENTS, members.SIGNATURE}
    for name in sorted(listed | header.files.keys()):
        is_intact = name in listed and sha256(files[name]) == header.files.get(name)
        require(is_intact, f"{name} was changed, added or removed.")

    ledger = authenticated(list(read_entries(io.BytesIO(files[members.ENTRIES]))))
    founder = ledger.roster.founders[0].key.id
    require(
        founder == first_admin.id,
        f"The registry was created with key {founder[:12]}, not with the key that you gave.",
    )
    if header.signer:
        _check_signature(files, header.signer, ledger)
    else:
        require(members.SIGNATURE not in files, "The signature of the file is not valid.")
        require(unsigned, "Nobody has signed the file, so anyone can have removed parts of it.")

    if header.format not in _REPORTS:
        raise NeedsNewerInspkg("The evidence file", f"format {header.format}")
    contents = decode_intact(files[members.CONTENTS], Contents, "The evidence file")
    return Proof(contents, ledger, files)


def _check_signature(files: dict[str, bytes], signer: str, ledger: SignedEntries) -> None:
    key = ledger.roster.person(signer, "apply").key
    message = Contents.message(files[members.CONTENTS])
    is_valid = key.signed(message, files.get(members.SIGNATURE, b""))
    require(is_valid, "The signature of the file is not valid.")
