"""Remembers which files of a watched folder have their result, also after a restart.

The camera's folder is never changed. The list is in the station's folder, one line for each file.
"""

import json
import logging
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from inspkg.line.service.watching.scanning import Stamp
from inspkg_packager.base import disk

log = logging.getLogger("inspkg")

_MOST_OUTDATED_LINES = 10_000


class Done(NamedTuple):
    """A file as it was when it got its result."""

    stamp: Stamp
    sha256: str  # empty if it could not be read


class DoneFiles:
    """The files that must not be inspected again, by their path from the watched folder."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.files: dict[str, Done] = {}
        self._is_failing = False
        lines = path.read_bytes().splitlines() if path.exists() else []
        self._lines = len(lines)
        for line in lines:
            with suppress(ValueError, TypeError):  # A power cut may leave half a line.
                name, (stamp, sha256) = json.loads(line)
                self.files[name] = Done(Stamp(*stamp), sha256)

    def add(self, name: str, done: Done) -> None:
        """Note that a file has its result."""
        self.files[name] = done
        self._lines += 1
        try:
            with self._path.open("ab") as file:
                file.write(_line(name, done))
            self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                log.warning("After a restart, some files will be inspected again. %s", error)
            self._is_failing = True

    def forget_all_but(self, needed: Collection[str]) -> None:
        """Shorten the list if many of its files are gone. An empty folder may be a lost share."""
        if needed and self._lines > len(needed) + _MOST_OUTDATED_LINES:
            self.files = {name: self.files[name] for name in needed if name in self.files}
            self._lines = len(self.files)
            with suppress(OSError):  # The longer list is still correct.
                disk.write(self._path, b"".join(_line(*each) for each in self.files.items()))


def _line(name: str, done: Done) -> bytes:
    """Start with the line break, so that half a line cannot spoil the next one.

    Unlike msgspec, json keeps a file name that is not valid text.
    """
    return f"\n{json.dumps([name, done])}".encode()
