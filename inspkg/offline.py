"""What is done at a line PC that has no network, with files that someone carries."""

from pathlib import Path

from inspkg_packager import disk
from inspkg_packager.documents import encode
from inspkg_packager.errors import BadInput
from inspkg_packager.station.carried import Invitation, Receipts, read_delivery, read_invitation
from inspkg_packager.station.folder import Station, is_station
from inspkg_packager.station.install import install
from inspkg_packager.station.records import Learned, Record


def enroll(invitation: Path, folder: Path) -> Station:
    """Make a station. Its key is made here, and never leaves."""
    invited = read_invitation(invitation)
    if not is_station(folder):
        return Station.create(folder, invited.site, invited.roster, invited.code)
    with Station.changing(folder) as station:
        check_invited(station, invited)
        # Its answer was lost, or it rejoins. A fresh record tells that from an old receipts file.
        station.commit(station.draft(Learned((), ())))
        return station


def check_invited(station: Station, invited: Invitation) -> Invitation:
    if (station.state.registry, station.state.site) != (invited.roster.registry, invited.site):
        raise BadInput(f"{station.folder} is already a station, of {station.state.site}.")
    return invited


def install_delivery(file: Path, folder: Path) -> tuple[Record, bool]:
    """The station's newest record, and whether the delivery held an order."""
    from inspkg_gates.self_test import self_test

    with disk.scratch() as scratch:
        delivery, package = read_delivery(file, scratch)
        return install(folder, delivery, package, self_test), delivery.order is not None


def write_receipts(folder: Path, output: str | Path, first: int = 1) -> Path:
    """The journal from record `first` on. `output` is a file, or a folder to put one in."""
    station = Station.recovered(folder)
    records = station.journal.signed
    if first > len(records):
        raise BadInput(f"The journal ends at record {len(records)}.")
    name = f"{station.state.site.replace('/', '-')}-{station.state.station[:6]}"
    path = disk.named_path(output, f"{name}-{first}-to-{len(records)}.receipts")
    data = encode(Receipts(tuple(records[first - 1 :])))
    if not (path.is_file() and path.read_bytes() == data):
        disk.write(disk.free_path(path, ""), data)
    return path
