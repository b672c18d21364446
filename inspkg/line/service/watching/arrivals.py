"""Decides when a new file is whole, and reads it.

1. Its size and time have not changed for a moment.
2. No program has it open for writing, and its name is not a temporary one.
3. It decodes to its end.

A file that stays unchanged and does not become whole gets its ERROR after some time.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from inspkg.line.service.watching.done_files import Done
from inspkg.line.service.watching.scanning import Stamp, is_being_written
from inspkg_gates.errors import NoResult
from inspkg_gates.images.decoding import decode_frame
from inspkg_gates.images.files import read_image_file
from inspkg_packager.base.documents import sha256
from inspkg_packager.recipe.inputs import ImageSpec

QUIET_SECONDS = 0.1
BROKEN_SECONDS = 10
UNFINISHED_SECONDS = 60
_TEMPORARY = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".uploading", "~")


@dataclass
class Arrival:
    """A file that has no result yet."""

    name: str  # its path from the watched folder
    path: Path
    stamp: Stamp
    inspection: str  # that ran when the file appeared
    earlier: list[Done]  # files with a result, which this one may be under a new name or time
    seen_at: float = field(default_factory=monotonic)
    sha256: str = ""  # once it was read
    is_held: bool = False  # It is whole, and waits for the other views of its part.
    _decodes: bool = False

    @property
    def age(self) -> float:
        """Return the seconds since the service saw the file's last change."""
        return monotonic() - self.seen_at

    @property
    def is_temporary(self) -> bool:
        """Say whether the file's name shows that its writer will rename it."""
        return self.name.lower().endswith(_TEMPORARY)

    @property
    def has_its_result(self) -> bool:
        """Say whether the same bytes were inspected before, and were not written again since."""
        return any(
            self.sha256 == done.sha256 and self.stamp.written_ns <= done.stamp.written_ns
            for done in self.earlier
            if done.sha256
        )

    def is_due(self, spec: ImageSpec) -> bool:
        """Say whether the file must get its result now."""
        if self.age < QUIET_SECONDS:
            return False
        if self.is_temporary or is_being_written(self.path):
            return self.age >= UNFINISHED_SECONDS
        if not self.sha256:
            with suppress(NoResult):  # A virus scanner may lock the file for a moment.
                data = read_image_file(self.path)
                self.sha256 = sha256(data)
                if not self.has_its_result:
                    decode_frame(data, spec)
                self._decodes = True
        return self._decodes or self.age >= BROKEN_SECONDS

    def read(self) -> bytes | None:
        """Return the file's bytes, or None if it has changed since it was listed."""
        if self.is_temporary:
            raise NoResult(
                f"The file has kept its temporary name for {UNFINISHED_SECONDS} seconds."
            )
        if self.age >= UNFINISHED_SECONDS and is_being_written(self.path):
            raise NoResult(f"A program has kept the file open for {UNFINISHED_SECONDS} seconds.")
        with suppress(FileNotFoundError):
            self.path.stat()
            data = read_image_file(self.path)
            if Stamp.of(self.path.stat()) == self.stamp and not is_being_written(self.path):
                return data
        return None
