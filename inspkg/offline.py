"""What is done at a line PC that has no network, with files that someone carries."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from inspkg_packager import disk
from inspkg_packager.documents import encode
from inspkg_packager.errors import BadInput
from inspkg_packager.station.carried import Receipts, read_delivery, read_invitation
from inspkg_packager.station.folder import Station, is_station
from inspkg_packager.station.install import install
from inspkg_packager.station.records import Record


def enroll(invitation: Path, folder: Path) -> Station:
    """Make a station. Its key is made here, and never leaves."""
    invited = read_invitation(invitation)
    if is_station(folder) and Station(folder).journal.enrolled.invitation == invited.code:
        return Station(folder)  # only its answer was lost
    return Station.create(folder, invited.site, invited.roster, invited.code)


def install_delivery(file: Path, folder: Path) -> Record:
    from inspkg_gates.self_test import self_test

    with _scratch() as scratch:
        return install(folder, *read_delivery(file, scratch), self_test)


def write_receipts(folder: Path, output: Path, first: int = 1) -> Path:
    """The journal from record `first` on. `output` is a file, or a folder to put one in."""
    station = Station.recovered(folder)
    records = station.journal.signed
    if first > len(records):
        raise BadInput(f"The journal ends at record {len(records)}.")
    name = f"{station.state.site.replace('/', '-')}-{station.state.station[:6]}"
    path = output / f"{name}-{first}-to-{len(records)}.receipts" if output.is_dir() else output
    data = encode(Receipts(tuple(records[first - 1 :])))
    if not (path.is_file() and path.read_bytes() == data):
        disk.write(disk.free_path(path, ""), data)
    return path


@contextmanager
def _scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="inspkg-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)
