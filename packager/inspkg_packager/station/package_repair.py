"""Repairs the folder of an installed package from a verified copy, one file at a time.

Windows cannot rename a folder while a line program has the model's weights open. So the folder
stays where it is, and the files that are right are not touched.
"""

import os
from contextlib import suppress
from pathlib import Path

from inspkg_packager.base import disk
from inspkg_packager.station.errors import CannotReplaceFile

DAMAGED = ".damaged"  # the folder with the wrong files that the last repair has replaced


def repair_package(folder: Path, copy: Path) -> None:
    """Make `folder` equal to `copy`. Wrong files are kept, so that someone can find the cause."""
    damaged = folder.with_name(DAMAGED)
    with suppress(OSError):  # Someone may be looking at those files now.
        disk.remove_folder(damaged)
    originals = _contents(copy)
    for name, path in _contents(folder).items():
        if os.path.lexists(path) and not _is_equal(path, originals.get(name)):
            _set_aside(path, damaged / name)
    for name, original in originals.items():
        if original.is_file() and not (folder / name).exists():
            disk.make_folder((folder / name).parent)
            disk.move(original, folder / name)


def _contents(folder: Path) -> dict[str, Path]:
    """Return a folder and all that is in it, by name. Each folder comes before its contents."""
    paths = [folder, *sorted(folder.rglob("*"))]
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _is_equal(path: Path, original: Path | None) -> bool:
    if original is None or path.is_symlink():
        return False
    if original.is_dir():
        return path.is_dir()
    return path.is_file() and disk.file_sha256(path) == disk.file_sha256(original)


def _set_aside(path: Path, target: Path) -> None:
    try:
        disk.make_folder(target.parent)
        disk.move(path, target)
    except PermissionError as error:
        raise CannotReplaceFile(path) from error
