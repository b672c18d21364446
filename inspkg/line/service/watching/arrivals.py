"""Decides when a new file is whole.

1. Its size and time have not changed for a moment.
2. No program has it open for writing.
3. It decodes to its end. A file that still does not after some seconds gets its ERROR.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from inspkg.line.service.watching.scanning import Stamp, is_being_written
from inspkg_gates.errors import NoResult
from inspkg_gates.images.decoding import decode_frame
from inspkg_gates.images.files import read_image_file
from inspkg_packager.recipe.inputs import ImageSpec

QUIET_SECONDS = 0.1
BROKEN_SECONDS = 10
OPEN_SECONDS = 60
_TEMPORARY = (".tmp", ".temp", ".part", ".partial", ".filepart")  # The writer will rename these.


@dataclass
class Arrival:
    """A file that has no result yet."""

    name: str  # its path from the watched folder
    path: Path
    stamp: Stamp
    inspection: str  # that ran when the file appeared
    seen_at: float = field(default_factory=monotonic)
    is_due: bool = False
    _decodes: bool | None = None

    @property
    def age(self) -> float:
        """Return the seconds since the file last changed."""
        return monotonic() - self.seen_at

    @property
    def is_temporary(self) -> bool:
        """Say whether the file's name shows that it is not finished."""
        return self.name.lower().endswith(_TEMPORARY)

    def check(self, spec: ImageSpec) -> bool:
        """Say whether the file must get its result now."""
        self.is_due = self.is_due or self._is_whole_or_overdue(spec)
        return self.is_due

    def read(self) -> bytes | None:
        """Return the file's bytes, or None if it has changed since it was checked."""
        if is_being_written(self.path) and self.age >= OPEN_SECONDS:
            raise NoResult(f"A program has kept the file open for {OPEN_SECONDS} seconds.")
        with suppress(FileNotFoundError):
            self.path.stat()
            data = read_image_file(self.path)
            if Stamp.of(self.path.stat()) == self.stamp and not is_being_written(self.path):
                return data
        return None

    def _is_whole_or_overdue(self, spec: ImageSpec) -> bool:
        if self.age < QUIET_SECONDS:
            return False
        if self.is_temporary or is_being_written(self.path):
            return self.age >= OPEN_SECONDS
        if self._decodes is None:
            with suppress(NoResult):  # A virus scanner may lock the file for a moment.
                data = read_image_file(self.path)
                self._decodes = False
                decode_frame(data, spec)
                self._decodes = True
        return self._decodes or self.age >= BROKEN_SECONDS
