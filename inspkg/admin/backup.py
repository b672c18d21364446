"""Backs a registry up while it is in use, and restores one."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from inspkg.admin.audit import stored_files
from inspkg.fleet.sync import sync_stations
from inspkg.workspace.home import Home
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.references import Head
from inspkg_packager.base.text import listing
from inspkg_registry.audit.replay import audit_entries
from inspkg_registry.ledger.entries import StoredEntry
from inspkg_registry.ledger.portable import read_entries, write_entries
from inspkg_registry.ledger.writing import fill
from inspkg_registry.storage.address import Address
from inspkg_registry.storage.store import open_store

_LEDGER = "ledger.jsonl"


@dataclass(frozen=True)
class Copy:
    path: Path | str
    head: Head
    files: int
    missing: list[str]  # stored files that were already damaged or gone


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
                with archive.open(f"files/{digest}", "w", force_zip64=True) as copy:
                    copy.writelines(store.chunks(digest))
            else:
                missing.append(what)
    return Copy(path, head, len(files) - len(missing), missing)


def restore(file: str | Path, address: Address, home: Home) -> Copy:
    """Into a new folder or an empty database, where it appears only once all has been checked."""
    if (folder := address.folder) is None:
        return Copy(address.name, *_unpack(file, address, home))
    if folder.exists():
        raise BadInput(
            f"{folder} already exists.", "Move it away, or name another with --registry."
        )
    draft = folder.with_name(f".restoring-{secrets.token_hex(4)}")
    draft.mkdir(parents=True)
    try:
        found = _unpack(file, Address.of_folder(draft), home)
        disk.move(draft, folder)
    finally:
        disk.remove_folder(draft)
    return Copy(folder, *found)


def _settled_head(workspace: Workspace) -> Head:
    sync_stations(workspace)
    return workspace.head


def _entries(workspace: Workspace, head: Head) -> Iterator[StoredEntry]:
    return takewhile(lambda s: s.number <= head.number, (s for s, _ in workspace.ledger.walk()))


def _unpack(file: str | Path, address: Address, home: Home) -> tuple[Head, int, list[str]]:
    store, workspace = open_store(address.store), Workspace(address, home, create=True)
    _check_empty(workspace)
    try:
        with ZipFile(file) as archive:
            with archive.open(_LEDGER) as ledger:
                audit = audit_entries(read_entries(ledger))
            if audit.problems or audit.head is None:
                raise Refused(f"The backup's ledger is not sound. {listing(audit.problems, 3)}")
            for name in archive.namelist():
                if name != _LEDGER and not name.endswith("/"):
                    with archive.open(name) as source:
                        store.put_stream(source, name.removeprefix("files/"))
            with archive.open(_LEDGER) as ledger, workspace.ledger.database.transaction(write=True):
                _check_empty(workspace)
                fill(workspace.ledger, read_entries(ledger))
                workspace.claim(store)
    except (BadZipFile, KeyError, EOFError, NotImplementedError) as error:
        raise Refused(f"{file} is not a sound backup: {error}.") from error
    files = stored_files(store, audit)
    missing = [what for digest, what in files.items() if not store.size(digest)]
    return audit.head, len(files) - len(missing), missing


def _check_empty(workspace: Workspace) -> None:
    if workspace.ledger.head:
        raise BadInput(f"A registry already exists at {workspace.address}.", "Use a new database.")
