"""Reads and writes active.json, which shows any line program the journal's last switch."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from inspkg_packager.base import disk
from inspkg_packager.base.documents import Sha256, readable
from inspkg_packager.station.errors import ActiveFileNotWritten
from inspkg_packager.station.files import reserve
from inspkg_packager.station.rules.journal_state import RunningSet

POINTER_FILE = "active.json"


class _Entry(msgspec.Struct):
    sha256: Sha256
    record: int


class Pointer:
    """The content of active.json at one moment."""

    def __init__(self, station: Path) -> None:
        self.path = station / POINTER_FILE
        self.text = self.path.read_bytes() if self.path.is_file() else b""

    @cached_property
    def entries(self) -> list[_Entry]:
        """Return one entry for each running package, or none if the file cannot be parsed."""
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            return list(msgspec.json.decode(self.text, type=dict[str, _Entry]).values())
        return []

    @property
    def record(self) -> int:
        """Return the number of the journal record that the file names, or 0."""
        return max((entry.record for entry in self.entries), default=0)

    def shows(self, switch: RunningSet | None) -> bool:
        """Return whether the file has exactly the content that this switch writes."""
        return switch is not None and self.text == _text(switch)


def write_pointer(station: Path, switch: RunningSet) -> Pointer:
    """Replace active.json. If the disk is full, use the reserved space."""
    path = station / POINTER_FILE
    try:
        reserve.spending(station, lambda: disk.write(path, _text(switch)))
    except OSError as error:
        raise ActiveFileNotWritten(path, error.strerror) from error
    return Pointer(station)


def _text(switch: RunningSet) -> bytes:
    return readable(
        {
            release.inspection: {
                "version": release.version,
                "sha256": release.sha256,
                "path": f"releases/{release.sha256}",
                "seal": release.seal,
                "record": switch.record,
            }
            for release in switch.releases
        }
    )
