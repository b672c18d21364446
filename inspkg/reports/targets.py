"""Checks the path that a report or sheet will be written to."""

from collections.abc import Sequence
from pathlib import Path

from inspkg_packager.base.errors import BadInput

_GENERATOR_TAG = b'<meta name="generator" content="inspkg'
_HEAD_BYTES = 300  # page.html has the tag within this many bytes


def checked_target(path: Path, suffixes: Sequence[str]) -> Path:
    """Return the path, unless it has a wrong suffix or names a file that must be kept.

    Only a page that inspkg wrote may be overwritten. Any other file may be someone's only copy.
    """
    if path.suffix.lower() not in suffixes:
        raise BadInput(f"The file name {path} must end in {' or '.join(suffixes)}.")
    if path.exists():
        with path.open("rb") as file:
            if _GENERATOR_TAG not in file.read(_HEAD_BYTES):
                raise BadInput(f"The file {path} already exists.", "Choose another file name.")
    return path
