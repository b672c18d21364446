"""Checks the ledger, the stored files and every station that can be reached."""

from dataclasses import dataclass

from inspkg.workflows.receipts import hear_from, station_of
from inspkg.workspace import Workspace
from inspkg_gates.golden import GoldenSet
from inspkg_gates.samples import SampleSet
from inspkg_packager.documents import decode
from inspkg_packager.errors import InspkgError, Refused
from inspkg_packager.manifest import Head
from inspkg_packager.station.folder import is_station
from inspkg_registry.audit import LedgerAudit, audit_ledger
from inspkg_registry.sites import Site, sites


@dataclass(frozen=True)
class Audit:
    passed: bool
    entries: int
    files: int
    stations: int
    head: Head | None
    problems: list[str]
    unchecked: list[str]


def audit(workspace: Workspace) -> Audit:
    """Takes a workspace that was not checked on opening, so that it can report all it finds."""
    ledger = audit_ledger(workspace.ledger, workspace.progress)
    problems, unchecked, stations = ledger.problems, [], 0
    try:
        workspace.check_tail()
    except Refused as error:
        problems += [error.cause] if ledger.entries else []
    if problems:
        unchecked.append("The stations, because the ledger that names them is not sound.")
    for site in [] if problems else sites(workspace.ledger).values():
        if is_station(site.folder):
            stations += 1
            problems += [f"{site.name}: {problem}" for problem in _check_station(workspace, site)]
        else:
            unchecked.append(f"{site.name}, which cannot be reached at {site.folder}.")
    if not problems and workspace.ledger.head != ledger.head:  # The stations had news.
        ledger = audit_ledger(workspace.ledger, workspace.progress)
        problems = ledger.problems
    problems += _check_files(workspace, ledger)
    counts = (ledger.entries, len(ledger.files), stations)
    return Audit(not problems, *counts, ledger.head, problems, unchecked)


def _check_files(workspace: Workspace, ledger: LedgerAudit) -> list[str]:
    store, files = workspace.store, ledger.files
    for digest in filter(
        store.holds, {*ledger.golden_sets, *ledger.datasets, *ledger.borrowed_sets}
    ):
        kind = GoldenSet if digest in ledger.golden_sets else SampleSet
        content = decode(store.read(digest), kind, files[digest])
        files[content.thumbnails] = f"the thumbnails of {files[digest]}"
        for sample in content.samples if digest in ledger.golden_sets | ledger.datasets else ():
            files[sample.sha256] = f"the image {sample.image}"
            if sample.mask:
                files[sample.mask] = f"the mask of {sample.image}"
    return [
        f"The stored file of {what} is missing or was changed: {store.path(digest)}"
        for digest, what in workspace.progress(files.items(), "Checking files", len(files))
        if not store.holds(digest)
    ]


def _check_station(workspace: Workspace, site: Site) -> list[str]:
    """Its journal, what it runs, and what a rollback would need."""
    try:
        pointer = station_of(site).pointer
        station = hear_from(workspace, site)
        for name, slot in station.state.active.items():
            for release in (slot.release, *station.state.restorable(name)):
                station.verify(release)
    except InspkgError as error:
        return [error.cause]
    except OSError as error:
        return [f"{error.filename}: {error.strerror}."]
    edited = not pointer.current and not pointer.cut_short
    return ["active.json had been changed by hand, and was put right."] if edited else []
