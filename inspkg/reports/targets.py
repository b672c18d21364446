"""Where a report or sheet may be written."""

from collections.abc import Sequence
from pathlib import Path

from inspkg_packager.base.errors import BadInput

_OUR_MARK = b'<meta name="generator" content="inspkg'


def checked_target(path: Path, suffixes: Sequence[str]) -> Path:
    """Only one of our own pages is overwritten. Anything else might be someone's only copy."""
    if path.suffix.lower() not in suffixes:
        raise BadInput(f"{path} must end in {' or '.join(suffixes)}.")
    if path.exists():
        with path.open("rb") as file:
            if _OUR_MARK not in file.read(300):
                raise BadInput(f"{path} already exists.", "Name another file.")
    return path
