"""active.json: the journal's last switch, in a form that any line program can read."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from inspkg_packager import disk
from inspkg_packager.documents import readable
from inspkg_packager.errors import EnvironmentFailure, Refused
from inspkg_packager.station.records import Applied, Enrolled, Record, RolledBack

POINTER_FILE = "active.json"


class _Entry(msgspec.Struct):
    record: int


class Pointer:
    def __init__(self, station: Path, records: Sequence[Record]) -> None:
        self.path, self._newest = station / POINTER_FILE, records[-1].number
        self._switches = [r for r in records if isinstance(r.act, Enrolled | Applied | RolledBack)]
        self._found = self.path.read_bytes() if self.path.is_file() else b""

    @property
    def last_switch(self) -> Record:
        return self._switches[-1]

    @property
    def current(self) -> bool:
        return self._found == _text(self._switches[-1])

    @property
    def cut_short(self) -> bool:
        """Whether it still shows what ran before the last switch."""
        return not self.current and [self._found] == [
            _text(record) for record in self._switches[-2:-1]
        ]

    def check_not_ahead(self) -> None:
        """If the journal lost its tail, following it would bring back what was backed out."""
        with suppress(ValueError, msgspec.DecodeError):  # Any other edit is simply put right.
            entries = msgspec.json.decode(self._found, type=dict[str, _Entry]).values()
            if (seen := max(entry.record for entry in entries)) > self._newest:
                raise Refused(
                    f"{self.path} is from journal record {seen}, which is missing.",
                    "Restore the journal from a backup, or add the site again with a new folder.",
                )

    def write(self) -> None:
        try:
            disk.write(self.path, _text(self._switches[-1]))
        except OSError as error:
            raise EnvironmentFailure(
                f"The change is in the journal, but {self.path} could not be replaced "
                f"({error.strerror}), so a line that reads it is NOT switched.",
                "Close the program that holds it, or free some disk space, and finish with: "
                f'inspkg status --station "{self.path.parent}"',
            ) from error


def _text(record: Record) -> bytes:
    return readable(
        {
            release.inspection: {
                "version": release.version,
                "sha256": release.sha256,
                "path": f"releases/{release.sha256}",
                "seal": release.seal,
                "record": record.number,
            }
            for release in record.releases
        }
    )
