"""Checks the ledger, the stored files and every station that can be reached."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from inspkg.fleet.folders import Job, Stalled, at_folder, folder_of, open_station, side_by_side
from inspkg.fleet.receipts import Contact
from inspkg.line.status import notes_of
from inspkg.workspace.workspace import Workspace
from inspkg_gates.datasets.samples import SampleSet
from inspkg_gates.golden.golden_set import GoldenSet
from inspkg_packager.base.documents import decode
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.base.references import Head
from inspkg_packager.base.text import counted, listing
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.station.snapshot import StationSnapshot, is_station
from inspkg_registry.audit.replay import LedgerAudit, audit_entries, audit_ledger, signed_in_doubt
from inspkg_registry.ledger.portable import read_entries
from inspkg_registry.storage.store import Store
from inspkg_registry.views.history import HistoryItem, lost_in_words
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import JournalForked, StationHistory, check_not_forked


@dataclass(frozen=True)
class Audit:
    passed: bool
    entries: int
    files: int
    stations: int
    head: Head | None
    problems: list[str]
    unchecked: list[str]
    findings: list[str]  # open faults at stations, and approvals that do not count
    in_doubt: list[HistoryItem]  # signed by a key while it was compromised


def audit(workspace: Workspace, contact: Contact, cores: int = 1) -> Audit:
    """Takes a workspace that was not checked on opening, so that it can report all it finds."""
    ledger = audit_ledger(workspace.ledger, workspace.progress, cores)
    problems, stations, with_agents = [], 0, 0
    unchecked = ["The stations, as the ledger that names them is not sound."] * bool(
        ledger.problems
    )
    try:
        workspace.check_tail()
    except Refused as error:
        problems += [error.cause] if ledger.entries else []
    listen = not problems  # A registry that is known to be behind gets no more entries.
    sites = [] if ledger.problems else list(workspace.snapshot.sites.values())
    jobs = {
        site: _checking(workspace, site, contact if listen else None)
        for site in sites
        if site.folder
    }
    checked = dict(side_by_side(jobs, workspace.patience))
    for site in sites:
        found = checked.get(site)
        try:
            check_not_forked(workspace.snapshot, site)
        except JournalForked as error:
            problems += [] if error.cause in (found or ()) else [f"{site.name}: {error.cause}"]
        if found is not None:
            stations += 1
            problems += [f"{site.name}: {problem}" for problem in found]
        else:
            why = f"cannot be reached at {site.folder}" if site.folder else "has no network"
            gaps = listing(workspace.snapshot.view_of(site).journal.missing)
            if site.link == "agent" and not gaps:
                with_agents += 1
                continue
            unchecked.append(
                f"{site.name}, which {why}." + f" Its records {gaps} are missing." * bool(gaps)
            )
    if with_agents:
        unchecked.append(
            f"The files at {counted(with_agents, 'station')} with an agent; "
            "a station check at the line does that."
        )
    if stations and workspace.ledger.head != ledger.head:  # Their folders had news.
        ledger = audit_ledger(workspace.ledger, workspace.progress, cores)
    stored = (stored for stored, _ in workspace.ledger.walk())
    in_doubt = (
        list(signed_in_doubt(stored, ledger.roster))
        if ledger.roster and not ledger.problems
        else []
    )
    files = stored_files(workspace.store, ledger) if ledger.roster else {}
    problems = (
        ledger.problems
        + problems
        + [
            f"The stored file of {what} is missing or was changed: {workspace.store.place(digest)}"
            for digest, what in workspace.progress(files.items(), "Checking files", len(files))
            if not workspace.store.holds(digest)
        ]
    )
    enrolled = [] if ledger.problems else workspace.snapshot.sites.values()
    findings = ledger.findings + [
        f"{s.name}: {note}"
        for s in enrolled
        for note in notes_of(workspace.snapshot.view_of(s).journal.faults)
    ]
    counts = (ledger.entries, len(files), stations)
    return Audit(not problems, *counts, ledger.head, problems, unchecked, findings, in_doubt)


def audit_exported(path: Path, first_admin: PublicKey) -> Audit:
    """Check an exported ledger, trusting nothing but the key that founded it."""
    with path.open("rb") as file:
        ledger = audit_entries(read_entries(file))
        if ledger.roster and (founder := ledger.roster.founders[0]).key.id != first_admin.id:
            ledger.problems.append(f"It was founded by key {founder.key.id[:12]}, not by yours.")
        file.seek(0)
        sound = ledger.roster if not ledger.problems else None
        in_doubt = list(signed_in_doubt(read_entries(file), sound)) if sound else []
    unchecked = [
        "Stored files, stations, and whether newer entries exist: compare the newest hash."
    ]
    return Audit(
        not ledger.problems,
        ledger.entries,
        0,
        0,
        ledger.head,
        ledger.problems,
        unchecked,
        ledger.findings,
        in_doubt,
    )


def stored_files(store: Store, ledger: LedgerAudit) -> dict[str, str]:
    """The hash of every file that the ledger leads to, and what it is."""
    files, kept = dict(ledger.files), ledger.golden_sets | ledger.datasets
    for digest in filter(store.holds, kept | ledger.borrowed_sets):
        kind = GoldenSet if digest in ledger.golden_sets else SampleSet
        content = decode(store.read(digest), kind, files[digest])
        files[content.thumbnails] = f"the thumbnails of {files[digest]}"
        for sample in content.samples if digest in kept else ():
            files[sample.sha256] = f"the image {sample.image}"
            if sample.mask:
                files[sample.mask] = f"the mask of {sample.image}"
    return files


def _checking(workspace: Workspace, site: Site, contact: Contact | None) -> Job[list[str] | None]:
    """A station's journal, what it runs, and what a switch would need. None if out of reach."""
    folder, problems = folder_of(site), []
    try:
        if not (yield from at_folder(folder, lambda: is_station(folder))):
            return None
        station = yield from at_folder(folder, lambda: open_station(site, StationSnapshot))
        if not station.pointer_is_current and not station.switch_was_cut_short:
            problems.append("active.json had been changed by hand.")
        if station.unrecorded_damage:
            problems.append(str(station.journal_damage))
        history = StationHistory(workspace.snapshot, site)
        lost = None
        with suppress(JournalForked):  # Hearing it puts that on record, and raises it again.
            lost = history.lost_in(history.news_in(station.journal.signed))
        if lost:
            words = lost_in_words(lost.orders, lost.updates, station.roster)
            problems += [f"The ledger was cut off, or restored, and lacks this: {w}" for w in words]
        elif contact:
            station = yield from contact(workspace, site)
        for release in station.state.within_reach(1):
            yield from at_folder(folder, partial(station.verify, release))
    except Stalled:
        return None
    except InspkgError as error:
        problems.append(error.cause)
    except OSError as error:
        problems.append(f"{error.filename}: {error.strerror}.")
    return problems
