"""Backs a registry up while it is in use, restores one, and carries on after a loss."""

import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from inspkg.home import Home
from inspkg.workflows.audit import stored_files
from inspkg.workflows.receipts import hear_from_all, records_by_station, site_of, station_of
from inspkg.workspace import Workspace
from inspkg_packager import disk
from inspkg_packager.errors import BadInput, InspkgError, Refused, listing
from inspkg_packager.manifest import Head, Release
from inspkg_packager.names import checked_reason
from inspkg_packager.package import verify_file
from inspkg_packager.signed import Signed
from inspkg_packager.station.folder import Station
from inspkg_packager.station.records import Order
from inspkg_registry.audit import audit_entries
from inspkg_registry.entries import Exported, Resumed, Stored, Updated
from inspkg_registry.hearing import Hearing, take_receipts
from inspkg_registry.history import lost_in_words
from inspkg_registry.portable import read_entries, write_entries
from inspkg_registry.sites import Site, sites

_LEDGER = "ledger.jsonl"


@dataclass(frozen=True)
class Copy:
    path: Path
    head: Head
    files: int
    missing: list[str]  # stored files that were already damaged or gone


@dataclass(frozen=True)
class Resumption:
    recovered: list[str]
    lost_packages: list[str]
    unheard: list[str]


def export_ledger(workspace: Workspace, output: str | Path | None = None) -> Copy:
    head = _settled_head(workspace)
    path = disk.free_path(output, f"ledger-{workspace.id[:8]}-{head.number}.jsonl")
    with disk.draft_of(path) as draft, disk.create(draft) as file:
        write_entries(_entries(workspace, head), file)
    return Copy(path, head, 0, [])


def backup(workspace: Workspace, output: str | Path | None = None) -> Copy:
    """Entries never change and their files are stored first, so up to one entry all is whole."""
    head, store = _settled_head(workspace), workspace.store
    path = disk.free_path(output, f"registry-{workspace.id[:8]}-{head.number}.zip")
    audit = audit_entries(_entries(workspace, head))
    if audit.problems:
        raise Refused(
            f"A damaged ledger is not backed up. {audit.problems[0]}", "Run: inspkg audit"
        )
    files, missing = stored_files(store, audit), []
    with (
        disk.draft_of(path) as draft,
        disk.create(draft) as file,
        ZipFile(file, "w", strict_timestamps=False) as archive,
    ):
        with archive.open(_LEDGER, "w", force_zip64=True) as ledger:
            write_entries(_entries(workspace, head), ledger)
        for digest, what in workspace.progress(files.items(), "Copying files", len(files)):
            if store.holds(digest):
                archive.write(store.path(digest), f"files/{digest}")
            else:
                missing.append(what)
    return Copy(path, head, len(files) - len(missing), missing)


def restore(file: str | Path, folder: Path, home: Home) -> Copy:
    """Into a new folder, which appears only once all has been checked."""
    if folder.exists():
        raise BadInput(
            f"{folder} already exists.", "Move it away, or name another with --registry."
        )
    draft = folder.with_name(f".restoring-{secrets.token_hex(4)}")
    draft.mkdir(parents=True)
    try:
        with ZipFile(file) as archive:
            head, files, missing = _unpack(archive, Workspace(draft, home))
        disk.move(draft, folder)
    except (BadZipFile, KeyError, EOFError, NotImplementedError) as error:
        raise Refused(f"{file} is not a sound backup: {error}.") from error
    finally:
        disk.remove_folder(draft)
    return Copy(folder, head, files, missing)


def resume(workspace: Workspace, files: Sequence[str | Path] = (), *, reason: str) -> Resumption:
    """Put on record that entries were lost, and take back what stations and `files` still have."""
    reason, ledger = checked_reason(reason), workspace.ledger
    ledger.check_links()
    workspace.me("administer")
    packages = [Path(file) for file in files if str(file).lower().endswith(".inspkg")]
    carried = records_by_station([file for file in files if Path(file) not in packages])
    with ledger.database.transaction(write=True):
        # First, so that the entries that follow are not refused for a cut-off tail.
        ledger.append(Resumed((), (), int(time.time()), reason), workspace.key)
        journals = [(site_of(workspace, r, invited=True), r) for r in carried.values()]
        journals += _reachable(workspace)
        orders, recovered = [], []
        for site, records in journals:
            hearing = Hearing(ledger, site)
            lost = hearing.lost_in(hearing.news_in(records))
            for update in lost.updates:
                workspace.record(Updated(update, recovered=True))
            for order in lost.orders:
                ledger.roster().verified(order, Order, "apply", at=0)
            orders += lost.orders
            recovered += lost_in_words(lost.orders, lost.updates, ledger.roster())
        releases = _lost_releases(workspace, orders, packages)
        if orders or releases:
            workspace.record(
                Resumed(tuple(dict.fromkeys(orders)), releases, int(time.time()), reason)
            )
        for site, records in journals:
            take_receipts(ledger, site, records)
    workspace.remember_head()
    heard = {site.name for site, _ in journals}
    unheard = [
        name
        for name, station in hear_from_all(workspace).items()
        if name not in heard and not isinstance(station, Station)
    ]
    return Resumption(recovered, [str(release) for release in releases], unheard)


def _settled_head(workspace: Workspace) -> Head:
    hear_from_all(workspace)
    return workspace.head


def _entries(workspace: Workspace, head: Head) -> Iterator[Stored]:
    return takewhile(lambda s: s.number <= head.number, (s for s, _ in workspace.ledger.walk()))


def _unpack(archive: ZipFile, workspace: Workspace) -> tuple[Head, int, list[str]]:
    with archive.open(_LEDGER) as ledger:
        audit = audit_entries(read_entries(ledger))
    if audit.problems or audit.head is None:
        raise Refused(f"The backup's ledger is not sound. {listing(audit.problems, 3)}")
    with archive.open(_LEDGER) as ledger:
        workspace.ledger.load(read_entries(ledger))
    for name in archive.namelist():
        if name != _LEDGER:
            with archive.open(name) as source:
                workspace.store.put_stream(source, name.removeprefix("files/"))
    files = stored_files(workspace.store, audit)
    missing = [what for digest, what in files.items() if not workspace.store.size(digest)]
    return audit.head, len(files) - len(missing), missing


def _reachable(workspace: Workspace) -> Iterator[tuple[Site, list[Signed]]]:
    for site in sites(workspace.ledger).values():
        try:
            journal = station_of(site).journal.signed
            Hearing(workspace.ledger, site).news_in(journal, whole=True)
        except (InspkgError, OSError):
            continue  # It is reported as unheard.
        yield site, journal


def _lost_releases(
    workspace: Workspace, orders: Sequence[Signed], packages: Sequence[Path]
) -> tuple[Release, ...]:
    """Their version numbers must never be given out again."""
    releases = [signed.unverified(Order).release for signed in orders]
    for path in packages:
        package = verify_file(path, workspace.ledger.roster().exporter_key)
        if package.manifest.registry != workspace.id:
            raise Refused(f"{path} was exported from another registry.")
        releases.append(package.release)
    return tuple(
        r
        for r in dict.fromkeys(releases)
        if not workspace.ledger.latest(Exported, package=r.sha256)
    )
