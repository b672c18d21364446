"""Finds the images in a folder, and skips the files that Windows, macOS and editors add."""

import os
from pathlib import Path

# Formats that inspkg cannot read count too: they must give ERROR, and not be skipped.
_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".dib", ".tif", ".tiff"),
    *(".gif", ".webp", ".heic", ".avif", ".jp2", ".jxl", ".pgm", ".ppm", ".raw", ".dng"),
    *(".pnm", ".pbm", ".exr", ".hdr", ".dcm", ".tga", ".heif"),
)
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")


def is_litter(name: str) -> bool:
    """Return whether a file or folder was added by an operating system or an editor."""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def images_under(folder: Path) -> list[Path]:
    """Return the image files in a folder and its subfolders, sorted by path."""
    found = []
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if not is_litter(name)]
        found += [
            Path(parent, name)
            for name in files
            if not is_litter(name) and _is_image(Path(parent, name))
        ]
    return sorted(found)


def _is_image(path: Path) -> bool:
    if path.suffix.lower() in _SUFFIXES:
        return True
    if path.suffix.lower() == ".db" or not path.is_file():  # Explorer keeps Thumbs.db locked.
        return False
    with path.open("rb") as file:
        return file.read(4).startswith(_SIGNATURES)


def _raise(error: OSError) -> None:
    raise error
