"""Backs a registry up while it is in use, and restores one."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from inspkg.home import Home
from inspkg.workflows.audit import stored_files
from inspkg.workflows.receipts import hear_from_all
from inspkg.workspace import Workspace
from inspkg_packager import disk
from inspkg_packager.errors import BadInput, Refused, listing
from inspkg_packager.manifest import Head
from inspkg_registry.audit import audit_entries
from inspkg_registry.entries import Stored
from inspkg_registry.portable import read_entries, write_entries

_LEDGER = "ledger.jsonl"


@dataclass(frozen=True)
class Copy:
    path: Path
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
        if name != _LEDGER and not name.endswith("/"):
            with archive.open(name) as source:
                workspace.store.put_stream(source, name.removeprefix("files/"))
    files = stored_files(workspace.store, audit)
    missing = [what for digest, what in files.items() if not workspace.store.size(digest)]
    return audit.head, len(files) - len(missing), missing
