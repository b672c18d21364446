"""Remembers which files of a watched folder have their result, also after a restart.

The camera's folder is never changed. The list is a file in the station's folder, with one JSON
value on each line: a file's path and stamp, or the name of the inspection that runs from then on.
"""

import logging
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec

from inspkg.line.service.watching.scanning import Stamp
from inspkg_packager.base import disk

log = logging.getLogger("inspkg")

_MOST_OUTDATED_LINES = 10_000

_Line = tuple[str, Stamp] | str


class DoneFiles:
    """The files that must not be inspected again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.stamps: dict[str, Stamp] = {}
        self.inspection: str | None = None  # that ran when the folder was last looked at
        self._lines = 0
        self._is_failing = False
        decoder: msgspec.json.Decoder[_Line] = msgspec.json.Decoder(_Line)
        for text in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError, msgspec.DecodeError):  # A power cut may leave half a line.
                self._take(decoder.decode(text))

    def add(self, name: str, stamp: Stamp) -> None:
        """Note that a file has its result."""
        self._append((name, stamp))

    def note_inspection(self, inspection: str) -> None:
        """Note which inspection runs now."""
        if inspection != self.inspection:
            self._append(inspection)

    def forget_all_but(self, present: Collection[str]) -> None:
        """Shorten the list if many of its files are gone. An empty folder may be a lost share."""
        if present and self._lines > len(present) + _MOST_OUTDATED_LINES:
            self.stamps = {name: self.stamps[name] for name in present if name in self.stamps}
            lines = [self.inspection, *self.stamps.items()]
            self._lines = len(lines)
            with suppress(OSError):  # The longer list is still correct.
                disk.write(self._path, b"".join(map(_encoded, lines)))

    def _append(self, line: _Line) -> None:
        self._take(line)
        try:
            with self._path.open("ab") as file:
                file.write(_encoded(line))
            self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                log.warning("After a restart, some files will be inspected again. %s", error)
            self._is_failing = True

    def _take(self, line: _Line) -> None:
        self._lines += 1
        if isinstance(line, str):
            self.inspection = line
        else:
            name, stamp = line
            self.stamps[name] = stamp


def _encoded(line: object) -> bytes:
    """Start with the line break, so that half a line cannot spoil the next one."""
    return b"\n" + msgspec.json.encode(line)
