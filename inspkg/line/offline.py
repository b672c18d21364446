"""What is done at a line PC that has no network, with files that someone carries."""

from pathlib import Path

from inspkg_packager.base import disk
from inspkg_packager.base.documents import encode
from inspkg_packager.base.errors import BadInput
from inspkg_packager.protocol.carried import Invitation, Receipts, read_delivery, read_invitation
from inspkg_packager.protocol.records import Learned, Record
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.station.files.journal import FORMAT, KEY_FILE, Journal
from inspkg_packager.station.folder import Station
from inspkg_packager.station.install import install
from inspkg_packager.station.repair import put_back, start_anew
from inspkg_packager.station.snapshot import is_station


def enroll(invitation: Path, folder: Path) -> Station:
    """Make a station. Its key is made here, and never leaves."""
    invited = read_invitation(invitation)
    if invited.replaces and _key_in(folder) == invited.replaces:
        return start_anew(folder, invited.site, invited.roster, invited.code, FORMAT)
    if not is_station(folder):
        return Station.create(folder, invited.site, invited.roster, invited.code)

    def answer_again(station: Station) -> Station:
        check_invited(station, invited)
        # Its answer was lost, or it rejoins. A fresh record tells that from an old receipts file.
        station.commit(Learned((), ()))
        return station

    return Station.change(folder, "enrollment", answer_again)


def needs_enrolling(invitation: Path, folder: Path) -> bool:
    """Whether the folder has no station yet, or one that this invitation replaces."""
    if not is_station(folder):
        return True
    replaces = read_invitation(invitation).replaces if invitation.exists() else None
    return replaces is not None and _key_in(folder) == replaces


def _key_in(folder: Path) -> str | None:
    """The id of a station's key, however damaged its journal is."""
    if is_station(folder):
        return Journal(folder).key.id
    return PrivateKey.read(folder / KEY_FILE).public.id if (folder / KEY_FILE).exists() else None


def check_invited(station: Station, invited: Invitation) -> Invitation:
    if (station.state.registry, station.state.site) != (invited.roster.registry, invited.site):
        raise BadInput(f"{station.folder} is already a station, of {station.state.site}.")
    return invited


def install_delivery(file: Path, folder: Path) -> tuple[Record, bool]:
    """The station's newest record, and whether the delivery held an order."""
    from inspkg_gates.engine.self_test import self_test

    with disk.scratch() as scratch:
        delivery, package = read_delivery(file, scratch)
        if delivery.records and delivery.records[0].key == _key_in(folder):
            put_back(folder, delivery.records)
        return install(folder, delivery, package, self_test), delivery.order is not None


def write_receipts(folder: Path, output: str | Path, first: int = 1) -> Path:
    """The journal from record `first` on. `output` is a file, or a folder to put one in."""
    station = Station.recovered(folder)
    records, last = station.journal.after(first - 1), station.journal.records[-1].number
    if not records:
        raise BadInput(f"The journal ends at record {last}.")
    name = f"{station.state.site.replace('/', '-')}-{station.state.station[:6]}"
    path = disk.named_path(output, f"{name}-{first}-to-{last}.receipts")
    data = encode(Receipts(tuple(records)))
    if not (path.is_file() and path.read_bytes() == data):
        disk.write(disk.free_path(path, ""), data)
    return path
