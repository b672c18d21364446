"""Writes the evidence file for one site and period."""

import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from inspkg.admin.evidence import contents as members
from inspkg.admin.evidence import report_1
from inspkg.admin.evidence.contents import Contents
from inspkg.admin.evidence.errors import NoKeyForEvidence
from inspkg.admin.evidence.journals import Period
from inspkg.admin.evidence.proof import Proof, authenticated
from inspkg.admin.evidence.selection import select
from inspkg.fleet.sync import sync_stations
from inspkg.queries.sites import is_up_to_date
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import disk
from inspkg_packager.base.documents import readable, sha256, showable
from inspkg_packager.base.errors import BadInput, InspkgError
from inspkg_packager.package.archive import write_archive
from inspkg_packager.signing.keys import PrivateKey
from inspkg_registry.ledger.portable import write_entries


@dataclass(frozen=True)
class EvidenceFile:
    """Describes an evidence file that was just written."""

    path: Path
    site: str
    since: datetime | None
    until: datetime
    packages: list[str]
    entries: int
    end_is_open: bool
    findings: list[str]
    unchecked: list[str]  # what an audit of this file cannot prove
    other_names: dict[str, list[int]]  # other sites and products, and the entries that name them


def write_evidence(
    workspace: Workspace,
    site: str,
    output: str | Path,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    unsigned: bool = False,
) -> EvidenceFile:
    """Write the report of a site and period, with the signed entries behind it."""
    if not workspace.snapshot.all_stations(site):  # A removed site still has a past.
        workspace.snapshot.site(site)
    path = disk.free_path(output, "evidence.zip")
    key = None if unsigned else _own_key(workspace)
    contacts = sync_stations(workspace, [site])
    now = datetime.now(UTC)
    since = since and showable(since)
    period = Period(since, showable(min(until or now, now)))
    if since and since > period.until:
        raise BadInput("The period begins after its end, or in the future.")

    signer = key.public.id if key else None
    # This can take seconds, so it has no transaction of its own: that would block all writers.
    selection = select(workspace, site, period, signer)
    with workspace.ledger.database.transaction():
        stored = [each for each in map(workspace.ledger.stored, sorted(selection.found)) if each]
        head = workspace.head
    present = workspace.snapshot.sites.get(site)
    contents = Contents(
        format=members.FORMAT,
        registry=workspace.id,
        ledger_head=head,
        site=site,
        since=since,
        until=period.until,
        time=now,
        utc_offset_minutes=_utc_offset_minutes(period.until),
        signer=signer,
        packages=tuple(selection.packages),
        up_to_date=bool(present and is_up_to_date(present, contacts, workspace.heartbeats())),
        restored=bool(workspace.resumes()),
        unanswered_orders=tuple(selection.unanswered_orders),
        uncertain_times=tuple(selection.uncertain_times),
        files={},
    )

    names = _Names(workspace, {site, *(each.release.inspection for each in contents.packages)})
    lines = io.BytesIO()
    write_entries(stored, lines)
    files = {members.ENTRIES: lines.getvalue()}
    for digest, data in selection.gate_runs.items():
        if not names.others_in(data):
            files[members.gate_member(digest)] = data
    # The report is made only from what the file proves, in the same way as in an audit.
    proof = Proof(contents, authenticated(stored), files)
    report = report_1.Report(proof)
    files[members.REPORT] = report.page()
    pack(contents, files, key, path)

    other_names: dict[str, list[int]] = {}
    for entry in stored:
        for name in sorted(names.others_in(entry.payload)):
            other_names.setdefault(name, []).append(entry.number)
    return EvidenceFile(
        path=path,
        site=site,
        since=since,
        until=period.until,
        packages=[str(release) for release in proof.releases],
        entries=len(stored),
        end_is_open=proof.end_is_open,
        findings=report.findings,
        unchecked=report.unproven,
        other_names=other_names,
    )


def pack(
    contents: Contents, files: Mapping[str, bytes], key: PrivateKey | None, path: Path
) -> None:
    """Sign the hashes of these members, and write the archive."""
    payload = readable(replace(contents, files={name: sha256(files[name]) for name in files}))
    packed = {**files, members.CONTENTS: payload}
    if key:
        packed[members.SIGNATURE] = key.sign(Contents.message(payload))
    with disk.scratch() as folder, disk.draft_of(path) as draft:
        for name, data in packed.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(data)
        write_archive(folder, list(packed), draft)


def _own_key(workspace: Workspace) -> PrivateKey:
    try:
        workspace.require_right("apply")
    except InspkgError as error:
        raise NoKeyForEvidence(error.cause) from error
    return workspace.key


def _utc_offset_minutes(time: datetime) -> int:
    return (time.astimezone().utcoffset() or timedelta()) // timedelta(minutes=1)


class _Names:
    """Finds the names of other sites and products in a text."""

    def __init__(self, workspace: Workspace, own: Collection[str]) -> None:
        sites = {site.name for site in workspace.snapshot.all_stations()}
        # Longest first, so that a name is not found inside a longer one.
        names = sorted(sites | workspace.inspections.names(), key=len, reverse=True)
        self._pattern = re.compile(rf"(?<![\w+-])(?:{'|'.join(map(re.escape, names))})(?![\w+-])")
        self._own = own

    def others_in(self, data: bytes) -> set[str]:
        return set(self._pattern.findall(data.decode())).difference(self._own)
