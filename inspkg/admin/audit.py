"""Checks the ledger, the stored files and every station that can be reached."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from inspkg.fleet.errors import Stalled
from inspkg.fleet.folders import Job, at_folder, side_by_side
from inspkg.fleet.receipts import Contact
from inspkg.fleet.stations import folder_of, open_station
from inspkg.line.operating.status import fault_notes
from inspkg.queries.errors import StationNeedsRepair
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.samples import SampleSet
from inspkg_gates.golden.golden_set import GoldenSet
from inspkg_packager.base.documents import decode
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.base.references import Head
from inspkg_packager.base.text import counted, listing
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.station.snapshot import StationSnapshot, is_station
from inspkg_registry.audit.replay import (
    LedgerAudit,
    LedgerAuditor,
    audit_entries,
    signed_while_compromised,
)
from inspkg_registry.errors import JournalForked
from inspkg_registry.ledger.portable import read_entries
from inspkg_registry.storage.store import Store
from inspkg_registry.views.history import HistoryItem, lost_in_words
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import StationHistory, check_not_forked


@dataclass(frozen=True)
class Audit:
    """The result of an audit. It has passed if there are no problems."""

    passed: bool
    entries: int
    files: int
    stations: int
    head: Head | None
    problems: list[str]
    unchecked: list[str]  # each names what was not checked, and then says why
    findings: list[str]  # open faults at stations, and approvals that do not count
    in_doubt: list[HistoryItem]  # signed by a key while it was compromised
    index_is_wrong: bool = False
    has_damaged_files: bool = False


@dataclass
class _StationsAudit:
    checked: int = 0
    problems: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)


def audit(workspace: Workspace, contact: Contact) -> Audit:
    """Check the ledger, then the stations, then the stored files.

    The workspace does not need to pass the checks of `Workspace.open`, so a damaged registry can
    be audited. `contact` collects a station's receipts, and decides whether it may be repaired.
    """
    ledger = workspace.ledger
    auditor = LedgerAuditor()
    replay = auditor.check(workspace.entries_to_audit(after=None))
    if stray := ledger.stray_index_rows():
        replay.problems.append(f"The index has {counted(stray, 'row')} for missing entries.")
    cut_off = _check_not_cut_off(workspace, replay)

    if replay.problems:
        stations = _StationsAudit(
            unchecked=["The stations. The ledger that lists them is damaged."]
        )
    else:
        # No receipts are added to a ledger that is known to have lost entries.
        stations = _check_stations(workspace, None if cut_off else contact)
    if stations.checked and ledger.head != replay.head:  # The stations had new receipts.
        replay = auditor.check(workspace.entries_to_audit(after=replay.head))

    in_doubt = []
    if replay.roster and not replay.problems:
        entries = (stored for stored, _ in ledger.walk())
        in_doubt = list(signed_while_compromised(entries, replay.roster))

    files = stored_files(workspace.store, replay) if replay.roster else {}
    damaged_files = list(_check_files(workspace, files))
    problems = [*replay.problems, *cut_off, *stations.problems, *damaged_files]
    findings = [*replay.findings, *stations.findings]
    if not replay.problems:
        findings += _open_faults(workspace)
        workspace.save_snapshot()
    return Audit(
        passed=not problems,
        entries=replay.entries,
        files=len(files),
        stations=stations.checked,
        head=replay.head,
        problems=problems,
        unchecked=stations.unchecked,
        findings=findings,
        in_doubt=in_doubt,
        index_is_wrong=replay.index_is_wrong,
        has_damaged_files=bool(damaged_files),
    )


def audit_exported(path: Path, first_admin: PublicKey) -> Audit:
    """Check an exported ledger. Only the key that created the registry is trusted."""
    in_doubt = []
    with path.open("rb") as file:
        replay = audit_entries(read_entries(file))
        roster = replay.roster
        if roster and roster.founders[0].key.id != first_admin.id:
            replay.problems.append(
                f"The registry was created with key {roster.founders[0].key.id[:12]}, "
                "not with the key that you gave."
            )
        if roster and not replay.problems:
            file.seek(0)
            in_doubt = list(signed_while_compromised(read_entries(file), roster))
    return Audit(
        passed=not replay.problems,
        entries=replay.entries,
        files=0,
        stations=0,
        head=replay.head,
        problems=replay.problems,
        unchecked=[
            "The stored files, the stations, and whether newer entries exist. "
            "To look for newer entries, compare the newest hash with the registry's."
        ],
        findings=replay.findings,
        in_doubt=in_doubt,
    )


def stored_files(store: Store, replay: LedgerAudit) -> dict[str, str]:
    """Return the hash of every file that the store should contain, with a description."""
    files = dict(replay.files)
    sets_with_images = replay.golden_sets | replay.datasets
    for digest in filter(store.holds, sets_with_images | replay.borrowed_sets):
        kind = GoldenSet if digest in replay.golden_sets else SampleSet
        image_set = decode(store.read(digest), kind, files[digest])
        files[image_set.thumbnails] = f"the thumbnails of {files[digest]}"
        if digest not in sets_with_images:
            continue
        for sample in image_set.samples:
            files[sample.sha256] = f"the image {sample.image}"
            if sample.mask:
                files[sample.mask] = f"the mask of {sample.image}"
    return files


def _check_not_cut_off(workspace: Workspace, replay: LedgerAudit) -> list[str]:
    """Return a problem if the ledger has lost an entry that this person has seen."""
    try:
        workspace.check_not_cut_off()
    except Refused as error:
        if replay.entries:  # Otherwise the replay has already reported the first entry.
            return [error.cause]
    return []


def _check_files(workspace: Workspace, files: dict[str, str]) -> Iterator[str]:
    for digest, what in workspace.progress(files.items(), "Checking files", len(files)):
        if not workspace.store.holds(digest):
            place = workspace.store.place(digest)
            yield f"The stored file of {what} is missing or was changed: {place}"


def _open_faults(workspace: Workspace) -> Iterator[str]:
    """Yield the faults that stations have recorded, and that are not solved yet."""
    snapshot = workspace.snapshot
    for site in snapshot.sites.values():
        for note in fault_notes(snapshot.view_of(site).journal.faults):
            yield f"{site.name}: {note}"


def _check_stations(workspace: Workspace, contact: Contact | None) -> _StationsAudit:
    """Check every station whose folder can be reached, and list the others."""
    sites = list(workspace.snapshot.sites.values())
    result = _StationsAudit()
    jobs = {
        site: _check_station(workspace, site, contact, result.findings)
        for site in sites
        if site.folder
    }
    problems_by_site = dict(side_by_side(jobs, workspace.folder_timeout))

    snapshot = workspace.snapshot
    with_agents = 0
    for site in sites:
        problems = problems_by_site.get(site)
        try:
            check_not_forked(snapshot, site)
        except JournalForked as error:
            if problems is None or error.cause not in problems:
                result.problems.append(f"{site.name}: {error.cause}")
        missing_records = snapshot.view_of(site).journal.missing
        if problems is not None:
            result.checked += 1
            result.problems += [f"{site.name}: {problem}" for problem in problems]
        elif site.link == "agent" and not missing_records:
            with_agents += 1
        else:
            result.unchecked.append(_why_unchecked(site, missing_records))
    if with_agents:
        result.unchecked.append(
            f"The files at {counted(with_agents, 'station')} with an agent. "
            "To check them, run `inspkg station check` at each line PC."
        )
    return result


def _why_unchecked(site: Site, missing_records: list[str]) -> str:
    if site.folder:
        note = f"The station of {site.name}. It cannot be reached at {site.folder}."
    elif site.link == "agent":
        note = f"The station of {site.name}. Only its agent can reach its files."
    else:
        note = f"The station of {site.name}. It has no network."
    if missing_records:
        note += f" Its records {listing(missing_records)} are missing from the registry."
    return note


def _check_station(
    workspace: Workspace, site: Site, contact: Contact | None, findings: list[str]
) -> Job[list[str] | None]:
    """Check a station's journal, its running packages, and those that one switch could start.

    Return the problems, or None if the station cannot be reached. A fault that does not fail the
    audit is added to `findings`.
    """
    folder = folder_of(site)
    problems = []
    try:
        if not (yield from at_folder(folder, lambda: is_station(folder))):
            return None
        station = yield from at_folder(folder, lambda: open_station(site, StationSnapshot))
        if not station.pointer_is_current and not station.switch_was_cut_short:
            problems.append("active.json was changed by hand.")
        if station.unrecorded_damage:
            problems.append(str(station.journal_damage))
        lost = _missing_from_ledger(workspace, site, station)
        if lost:
            problems += lost
        elif contact:
            try:
                station = yield from contact(workspace, site)
            except StationNeedsRepair as error:  # This audit may not repair a station.
                if station.switch_was_cut_short:
                    findings.append(f"{site.name}: A switch was interrupted. {error}")
                else:
                    problems.append(str(error))
        for release in station.state.within_reach(1):
            yield from at_folder(folder, partial(station.verify, release))
    except Stalled:
        return None
    except InspkgError as error:
        problems.append(error.cause)
    except OSError as error:
        problems.append(f"{error.filename}: {error.strerror}.")
    return problems


def _missing_from_ledger(workspace: Workspace, site: Site, station: StationSnapshot) -> list[str]:
    """Return a problem for each order or trust update that only the station still has."""
    history = StationHistory(workspace.snapshot, site)
    with suppress(JournalForked):  # Collecting the receipts records the fork, and reports it.
        lost = history.lost_in(history.new_records_in(station.journal.signed))
        return [
            "The ledger was cut off, or restored from a backup. "
            f"This station has a copy of a lost entry. {what}"
            for what in lost_in_words(lost.orders, lost.updates, station.roster)
        ]
    return []
