"""Recognizes the small text file that Git leaves in place of a large file, without Git LFS."""

from pathlib import Path

from inspkg_packager.base.errors import BadInput

CAUSE = "is only a Git LFS pointer, and not the real file."
NEXT_STEP = "Fetch the real file with Git LFS, or copy it from a PC that has it."

_START = b"version https://git-lfs."


def is_pointer(start: bytes) -> bool:
    """Return whether the first bytes of a file are those of a pointer."""
    return start.startswith(_START)


def refuse_pointer(path: Path) -> None:
    """Raise BadInput if a file is a pointer."""
    with path.open("rb") as file:
        if is_pointer(file.read(len(_START))):
            raise BadInput(f"{path} {CAUSE}", NEXT_STEP)
