"""Writes files so that, after a power cut, a file is either complete or not there."""

import errno
import hashlib
import os
import secrets
import shutil
import stat
import sys
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.progress import sign_of_life

CHUNK = 2**20
READ_ONLY = 0o444

_GROUP_FOLDER = stat.S_ISGID | stat.S_IWGRP  # how Unix marks a folder that a group works in
_MOUNTS = Path("/proc/mounts")
_NETWORK_FILE_SYSTEMS = ("cifs", "smb", "nfs", "fuse.sshfs")
_RETRY_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0)  # in seconds


def chunks(path: Path, start: int = 0, stop: int = sys.maxsize) -> Iterator[bytes]:
    """Read a file in chunks, from the byte `start` up to the byte `stop` or the end."""
    with path.open("rb") as file:
        file.seek(start)
        while chunk := file.read(min(CHUNK, stop - file.tell())):
            sign_of_life.get()()
            yield chunk


def chunks_sha256(content: Iterable[bytes]) -> str:
    """Return the SHA-256 of several chunks together, in hexadecimal."""
    digest = hashlib.sha256()
    for chunk in content:
        digest.update(chunk)
    return digest.hexdigest()


def file_sha256(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def create(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a new file. Its content is safely on the disk when the block ends."""
    make_folder(path.parent)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        _share_with_group(path, mode)
        yield file
        file.flush()
        os.fsync(file.fileno())


def make_folder(folder: Path) -> None:
    """Create a folder and its parents, if they do not exist."""
    missing = list(takewhile(lambda path: not path.is_dir(), (folder, *folder.parents)))
    for path in reversed(missing):
        path.mkdir(exist_ok=True)
        _share_with_group(path, 0o777)


def _share_with_group(path: Path, mode: int) -> None:
    """In a group's folder, give the group its part of `mode`, whatever this account's umask is.

    Otherwise one operator could write a record that the agent cannot read, or a folder that the
    agent cannot change.
    """
    if path.parent.stat().st_mode & _GROUP_FOLDER == _GROUP_FOLDER:
        current = stat.S_IMODE(path.stat().st_mode)
        if lacking := mode & stat.S_IRWXG & ~current:
            with suppress(OSError):  # Some shares have fixed permissions.
                path.chmod(current | lacking)


@contextmanager
def scratch() -> Iterator[Path]:
    """Make a private temporary folder, and delete it afterward.

    Windows may still have a model's weights open in the folder. That is not a failure.
    """
    with (
        TemporaryDirectory(prefix="inspkg-", ignore_cleanup_errors=True) as folder,
        closing_files_on_failure(),
    ):
        yield Path(folder)


@contextmanager
def closing_files_on_failure() -> Iterator[None]:
    """If the block fails, drop the variables of the calls that failed.

    An error keeps them alive. One may be a loaded model, whose weights Windows cannot delete.
    """
    try:
        yield
    except BaseException as failure:
        error: BaseException | None = failure
        while error:
            traceback.clear_frames(error.__traceback__)
            error = error.__context__
        raise


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Give a hidden path beside `path`. If the block succeeds, that file replaces `path`."""
    draft = _draft_name(path)
    try:
        yield draft
        move(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Write or replace a file in one step."""
    with draft_of(path) as draft, create(draft, mode) as file:
        file.write(data)


def write_new(path: Path, data: bytes) -> None:
    """Write a file that must not exist yet. If two write at once, one gets FileExistsError.

    This needs no lock, so it also works between a network share's client and its server.
    """
    draft = _draft_name(path)
    try:
        with create(draft) as file:
            file.write(data)
        if sys.platform == "win32":
            draft.rename(path)  # On Windows, a rename never replaces a file.
        else:
            _link_or_create(draft, path, data)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def _link_or_create(draft: Path, path: Path, data: bytes) -> None:
    try:
        path.hardlink_to(draft)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS):
            raise
        draft.unlink()  # FAT and some shares have no hard links.
        with create(path) as file:
            file.write(data)


def _draft_name(path: Path) -> Path:
    return path.with_name(f".{secrets.token_hex(6)}.part")


def clock_of(folder: Path) -> datetime:
    """Return the time on the PC that stores a folder. For a network share, that is another PC."""
    probe = _draft_name(folder / "clock")
    try:
        probe.open("xb").close()
        return datetime.fromtimestamp(probe.stat().st_mtime, UTC)
    finally:
        probe.unlink(missing_ok=True)


def is_on_a_share(folder: Path) -> bool:
    """Return whether a folder is on a network share."""
    real = folder.resolve()  # On Windows, this turns a mapped drive into its UNC path.
    if not _MOUNTS.is_file():
        return real.drive.startswith("\\\\")
    mounts = [line.split() for line in _MOUNTS.read_text(errors="replace").splitlines()]
    kinds = {Path(place.replace("\\040", " ")): kind for _, place, kind, *_ in mounts}
    kind = next((kinds[place] for place in (real, *real.parents) if place in kinds), "")
    return kind.startswith(_NETWORK_FILE_SYSTEMS)


def is_full(error: OSError) -> bool:
    """Return whether an error means that the disk or the quota is full."""
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def copy(source: Path, target: Path) -> str:
    """Copy a file to a new file, and return the SHA-256 of the copied bytes."""
    digest = hashlib.sha256()
    with source.open("rb") as reader, create(target) as writer:
        while chunk := reader.read(CHUNK):
            digest.update(chunk)
            writer.write(chunk)
    return digest.hexdigest()


def in_name_order(paths: Iterable[Path]) -> list[Path]:
    """Sort paths in the same way on every system. On Windows, `sorted` ignores letter case."""
    return sorted(paths, key=lambda path: path.parts)


def named_path(wanted: str | Path | None, usual_name: str) -> Path:
    """Return the file that the user named, or `usual_name` in the folder that the user named."""
    path = Path(wanted or usual_name)
    return path / usual_name if path.is_dir() or str(wanted).endswith(("/", "\\")) else path


def free_path(wanted: str | Path | None, usual_name: str) -> Path:
    """Return the same path as `named_path`, but refuse a path that already exists."""
    path = named_path(wanted, usual_name)
    if path.exists():
        raise BadInput(f"{path} already exists.", "Move that file, or choose another file name.")
    return path


def move(source: Path, target: Path) -> None:
    """Rename a file or folder in one step, and make the new name survive a power cut."""
    # Windows refuses while a reader or a virus scanner has either file open, so try again.
    for pause in _RETRY_PAUSES:
        try:
            source.replace(target)
            break
        except PermissionError:
            time.sleep(pause)
    else:
        source.replace(target)
    sync_folder(target.parent)


def sync_folder(folder: Path) -> None:
    """Write a folder's list of names to the disk."""
    if sys.platform != "win32":  # Windows cannot open a folder to flush it.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove_folder(folder: Path) -> None:
    """Delete a folder and all that is in it, if the folder exists."""
    if folder.exists():
        for path in folder.rglob("*"):
            if path.is_file() and not path.is_symlink():
                # Windows and its shares cannot delete a read-only file. Unix can, and lets only
                # the file's owner change the mode.
                with suppress(PermissionError):
                    path.chmod(path.stat().st_mode | stat.S_IWRITE)
        shutil.rmtree(folder)


def protected_folder(folder: Path) -> Path | None:
    """Return a folder whose permissions would stop `remove_folder`, if there is one."""
    return next(
        (path.parent for path in (folder, *folder.rglob("*")) if not _may_delete(path)), None
    )


def _may_delete(path: Path) -> bool:
    parent = path.parent.stat()
    # In a folder with the sticky bit, only root and the two owners may. Windows has no such bit.
    if parent.st_mode & stat.S_ISVTX and os.geteuid() not in (
        0,
        parent.st_uid,
        path.lstat().st_uid,
    ):
        return False
    is_hidden = path.is_dir() and not os.access(path, os.R_OK | os.X_OK)
    return not is_hidden and os.access(path.parent, os.W_OK | os.X_OK)
