r"""Translates the path that the ledger has for a station into the path that this PC uses.

One share is \\line2-pc\inspkg on Windows, and may be /mnt/line2 on Linux. The ledger keeps one
path, so that no PC still uses the old folder after a station has moved.
"""

import os
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath

from inspkg_packager.base.errors import BadInput

VARIABLE = "INSPKG_FOLDERS"  # pairs of RECORDED=HERE, with semicolons between them


def on_this_pc(recorded: str) -> Path:
    """Return the path by which this PC reaches a recorded folder. The first pair that fits wins."""
    path = _in_its_own_system(recorded)
    for there, here in _pairs():
        if path.is_relative_to(there):
            return Path(here, *path.relative_to(there).parts)
    return Path(recorded)


def _in_its_own_system(recorded: str) -> PurePath:
    windows_path = PureWindowsPath(recorded)
    return windows_path if windows_path.is_absolute() else PurePosixPath(recorded)


def _pairs() -> list[tuple[str, str]]:
    pairs = []
    for pair in filter(str.strip, os.environ.get(VARIABLE, "").split(";")):
        there, _, here = map(str.strip, pair.partition("="))
        if not (there and Path(here).is_absolute()):
            raise BadInput(
                f"{VARIABLE} contains {pair!r}, which is not two full paths with = between them.",
                "Write the recorded folder, then =, and then the same folder on this PC.",
            )
        pairs.append((there, here))
    return pairs
