"""Reads and writes the files that a person carries to and from a line PC with no network."""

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
from inspkg_packager.station.repair import restore_records, start_new_journal
from inspkg_packager.station.snapshot import is_station


def enroll(invitation: Path, folder: Path) -> Station:
    """Make a station from an invitation. The station's key is made here, and stays here."""
    invited = read_invitation(invitation)
    if invited.replaces and _key_in(folder) == invited.replaces:
        return start_new_journal(folder, invited.site, invited.roster, invited.code, FORMAT)
    if not is_station(folder):
        return Station.create(folder, invited.site, invited.roster, invited.code)

    def answer_again(station: Station) -> Station:
        check_invited(station, invited)
        # The first answer was lost, or the station joins again. A new record shows the registry
        # that this answer is not an old receipts file.
        station.commit(Learned((), ()))
        return station

    return Station.change(folder, "enrollment", answer_again)


def needs_enrolling(invitation: Path, folder: Path) -> bool:
    """Return whether the folder has no station yet, or one that this invitation replaces."""
    if not is_station(folder):
        return True
    replaces = read_invitation(invitation).replaces if invitation.exists() else None
    return replaces is not None and _key_in(folder) == replaces


def _key_in(folder: Path) -> str | None:
    """Return the id of a station's key, even if its journal is damaged."""
    if is_station(folder):
        return Journal(folder).key.id
    key_file = folder / KEY_FILE
    return PrivateKey.read(key_file).public.id if key_file.exists() else None


def check_invited(station: Station, invited: Invitation) -> None:
    """Refuse an invitation that is for another site or from another registry."""
    state = station.state
    if state.registry != invited.roster.registry or state.site != invited.site:
        raise BadInput(f"{station.folder} is already a station. Its site is {state.site}.")


def install_delivery(file: Path, folder: Path) -> tuple[Record, bool]:
    """Install a delivery. Return the station's newest record, and whether there was an order."""
    # Enrolling, writing receipts and the agent must not load NumPy.
    from inspkg_gates.engine.self_test import self_test  # noqa: PLC0415

    with disk.scratch() as scratch:
        delivery, package = read_delivery(file, scratch)
        if delivery.records and delivery.records[0].key == _key_in(folder):
            restore_records(folder, delivery.records)
        record = install(folder, delivery, package, self_test)
    return record, delivery.order is not None


def write_receipts(folder: Path, output: str | Path, first: int = 1) -> Path:
    """Write the journal, from record `first` on, to a file. `output` is a file or a folder."""
    station = Station.recovered(folder)
    records = station.journal.after(first - 1)
    last = station.journal.records[-1].number
    if not records:
        raise BadInput(f"The journal ends at record {last}.")
    name = f"{station.state.site.replace('/', '-')}-{station.state.station[:6]}"
    path = disk.named_path(output, f"{name}-{first}-to-{last}.receipts")
    data = encode(Receipts(tuple(records)))
    if not (path.is_file() and path.read_bytes() == data):
        disk.write(disk.free_path(path, ""), data)
    return path
