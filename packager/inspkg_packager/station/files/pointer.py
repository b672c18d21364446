"""active.json: the journal's last switch, in a form that any line program can read."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from inspkg_packager.base import disk
from inspkg_packager.base.documents import Sha256, readable
from inspkg_packager.base.errors import EnvironmentFailure
from inspkg_packager.station.files import reserve
from inspkg_packager.station.rules.state import RunningSet

POINTER_FILE = "active.json"


class _Entry(msgspec.Struct):
    sha256: Sha256
    record: int


class Pointer:
    """The file as it was at one moment."""

    def __init__(self, station: Path) -> None:
        self.path = station / POINTER_FILE
        self.text = self.path.read_bytes() if self.path.is_file() else b""

    @cached_property
    def entries(self) -> list[_Entry]:
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            return list(msgspec.json.decode(self.text, type=dict[str, _Entry]).values())
        return []

    @property
    def record(self) -> int:
        """The journal record that it says it is from, or 0."""
        return max((entry.record for entry in self.entries), default=0)

    def shows(self, switch: RunningSet | None) -> bool:
        return switch is not None and self.text == _text(switch)


def write_pointer(station: Path, switch: RunningSet) -> Pointer:
    path = station / POINTER_FILE
    try:
        reserve.spending(station, lambda: disk.write(path, _text(switch)))
    except OSError as error:
        raise EnvironmentFailure(
            f"The change is in the journal, but {path} could not be replaced "
            f"({error.strerror}), so a line that reads it is NOT switched.",
            "Close the program that holds it, or free some disk space, and finish with: "
            f'inspkg status --station "{station}"',
        ) from error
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
