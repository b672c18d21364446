"""Backs up a registry while it is in use, and restores it or its stored files."""

import logging
import re
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from inspkg.admin.audit import stored_files
from inspkg.admin.errors import BackupDamaged, BackupRefused, RestoreFolderExists
from inspkg.fleet.sync import sync_stations
from inspkg.workspace.home import Home
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import disk, limits
from inspkg_packager.base.documents import decode, encode
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.references import Head
from inspkg_packager.base.text import listing
from inspkg_packager.package.pieces import Piece
from inspkg_registry.audit.replay import audit_entries
from inspkg_registry.ledger.entries import StoredEntry
from inspkg_registry.ledger.portable import read_entries, write_entries
from inspkg_registry.ledger.reading import Ledger
from inspkg_registry.ledger.writing import fill
from inspkg_registry.storage.address import Address
from inspkg_registry.storage.store import PIECES, Store, open_store

log = logging.getLogger(__name__)

# The names inside a backup's zip file
_LEDGER = "ledger.jsonl"
_FILES = "files/"

_PROBLEMS_SHOWN = 3
_UNREADABLE = (BadZipFile, KeyError, EOFError, NotImplementedError, zlib.error)


@dataclass(frozen=True)
class Copy:
    """What a backup or a restore has written."""

    path: Path | str
    head: Head
    files: int
    missing: list[str]  # stored files that were already damaged or lost


def export_ledger(workspace: Workspace, output: str | Path | None = None) -> Copy:
    """Write only the ledger's entries to a text file, which can be audited without a registry."""
    ledger = workspace.ledger
    head = _head_after_sync(workspace)
    path = disk.free_path(output, f"ledger-{workspace.id[:8]}-{head.number}.jsonl")
    with disk.draft_of(path) as draft, disk.create(draft) as file:
        write_entries(_entries_up_to(ledger, head), file)
    return Copy(path=path, head=head, files=0, missing=[])


def backup(workspace: Workspace, output: str | Path | None = None) -> Copy:
    """Write the ledger and all its stored files to one zip file.

    Others may write meanwhile. An entry never changes, and its files are stored before it is
    recorded, so everything up to one chosen entry is complete.
    """
    ledger = workspace.ledger
    head = _head_after_sync(workspace)
    store = workspace.store
    path = disk.free_path(output, f"registry-{workspace.id[:8]}-{head.number}.zip")
    replay = audit_entries(_entries_up_to(ledger, head))
    if replay.problems:
        raise BackupRefused(replay.problems[0])
    files = stored_files(store, replay)
    missing = []
    with (
        disk.draft_of(path) as draft,
        disk.create(draft) as file,
        ZipFile(file, "w", strict_timestamps=False) as archive,
    ):
        with archive.open(_LEDGER, "w", force_zip64=True) as member:
            write_entries(_entries_up_to(ledger, head), member)
        copied: set[str] = set()
        for digest, what in workspace.progress(files.items(), "Copying files", len(files)):
            if store.holds(digest):
                _copy_out(store, digest, archive, copied)
            else:
                missing.append(what)
    return Copy(path=path, head=head, files=len(files) - len(missing), missing=missing)


def restore(file: str | Path, address: Address, home: Home) -> Copy:
    """Restore a backup to a new folder or an empty database.

    The registry appears there only after the whole backup has been checked.
    """
    folder = address.folder
    if folder is None:
        return _unpack(file, address, home)
    if folder.exists():
        raise RestoreFolderExists(folder)
    draft = folder.with_name(f".restoring-{secrets.token_hex(4)}")
    draft.mkdir(parents=True)
    try:
        restored = _unpack(file, Address.of_folder(draft), home)
        disk.move(draft, folder)
    finally:
        disk.remove_folder(draft)
    return replace(restored, path=folder)


def restore_files(workspace: Workspace, file: str | Path, *, new_store: bool = False) -> Copy:
    """Copy each stored file that is damaged or missing from a backup. The ledger does not change.

    `new_store` accepts a store that is not marked as this registry's, after the old one was lost.
    """
    restored = 0
    intact = set()
    with _opened(file) as archive:
        with archive.open(_LEDGER) as member:
            first = next(read_entries(member), None)
        if first is None or first.hash != workspace.id:
            raise BadInput(f"{file} is not a backup of this registry.")
        if new_store:
            workspace.mark_store(open_store(workspace.address.store))
        store = workspace.store
        names = _stored_names(archive)
        for name in workspace.progress(names, "Checking files", len(names)):
            digest = _digest_of(name)
            if store.holds(digest):
                intact.add(digest)
                continue
            try:
                _copy_in(archive, name, store)
                restored += 1
            except (Refused, *_UNREADABLE):  # The other files may still be good.
                log.warning("The backup's copy of %s is damaged too.", name)
    files = stored_files(store, audit_entries(_entries_up_to(workspace.ledger, workspace.head)))
    missing = [files[each] for each in files if each not in intact and not store.holds(each)]
    return Copy(path=workspace.address.name, head=workspace.head, files=restored, missing=missing)


def _head_after_sync(workspace: Workspace) -> Head:
    sync_stations(workspace)
    return workspace.head


def _entries_up_to(ledger: Ledger, head: Head) -> Iterator[StoredEntry]:
    for stored, _ in ledger.walk():
        if stored.number > head.number:
            return
        yield stored


def _unpack(file: str | Path, address: Address, home: Home) -> Copy:
    """Check the backup's ledger, copy its files, and then write all entries in one transaction."""
    store = open_store(address.store)
    workspace = Workspace(address, home, create=True)
    ledger = workspace.ledger
    _check_empty(ledger, address)
    with _opened(file) as archive:
        with archive.open(_LEDGER) as member:
            replay = audit_entries(read_entries(member))
        if replay.problems or replay.head is None:
            problems = listing(replay.problems, _PROBLEMS_SHOWN)
            raise BackupDamaged(file, f"Its ledger is damaged. {problems}")
        for name in _stored_names(archive):
            _copy_in(archive, name, store)
        with archive.open(_LEDGER) as member, ledger.database.transaction(write=True):
            _check_empty(ledger, address)
            fill(ledger, read_entries(member))
            workspace.mark_store(store)
    files = stored_files(store, replay)
    missing = [what for digest, what in files.items() if not store.size(digest)]
    return Copy(
        path=address.name, head=replay.head, files=len(files) - len(missing), missing=missing
    )


@contextmanager
def _opened(file: str | Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(file) as archive:
            yield archive
    except _UNREADABLE as error:
        raise BackupDamaged(file, f"It cannot be read: {error}.") from error


def _stored_names(archive: ZipFile) -> list[str]:
    """List the stored files in a backup. Each list of pieces comes after its pieces."""
    names = (name for name in archive.namelist() if name != _LEDGER and not name.endswith("/"))
    return sorted(names, key=lambda name: name.endswith(PIECES))


def _digest_of(name: str) -> str:
    digest = name.removeprefix(_FILES).removesuffix(PIECES)
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise Refused(f"{name!r} is not the name of a stored file.")
    return digest


def _copy_out(store: Store, digest: str, archive: ZipFile, copied: set[str]) -> None:
    """Copy a stored file into a backup. A piece that several packages share is copied once."""
    pieces = store.pieces(digest)
    for name in [piece.sha256 for piece in pieces] or [digest]:
        if name not in copied:
            copied.add(name)
            with archive.open(_FILES + name, "w", force_zip64=True) as member:
                member.writelines(store.chunks(name))
    if pieces:
        archive.writestr(_FILES + digest + PIECES, encode(pieces))


def _copy_in(archive: ZipFile, name: str, store: Store) -> None:
    digest = _digest_of(name)
    with archive.open(name) as member:
        if name.endswith(PIECES):
            store.put_piece_list(
                decode(member.read(limits.DOCUMENT_BYTES), list[Piece], name), digest
            )
        else:
            store.put_chunks(iter(partial(member.read, disk.CHUNK), b""), digest)


def _check_empty(ledger: Ledger, address: Address) -> None:
    if ledger.head:
        raise BadInput(f"A registry already exists at {address}.", "Use a new database.")
