"""Repairs a station's journal from the registry's copy, or starts a new journal."""

import secrets
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from inspkg_packager.base import disk
from inspkg_packager.base.documents import encode
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.records import Checked, Record, Switching, broken_links
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.station.files import journal
from inspkg_packager.station.files.checkpoint import CHECKPOINT_FILE
from inspkg_packager.station.files.journal import Journal, record_path
from inspkg_packager.station.files.pointer import POINTER_FILE, Pointer
from inspkg_packager.station.files.trust_copy import TRUST_FILE
from inspkg_packager.station.folder import Station

# Journals store these two texts, and they are compared with them. Do not change them.
_PUT_BACK = "The registry put back damaged or missing journal records"
_SHORTER = (
    "The journal is shorter than the registry's copy: the station was restored from an old copy, "
    "or is a clone."
)


def restore_records(folder: Path, held: Iterable[Signed]) -> list[int]:
    """Replace damaged or missing records with the registry's copies. Return their numbers."""
    pointer = Pointer(folder)
    local = Journal(folder)
    missing = _restorable(local, held, end=max(local.newest, pointer.record))
    if not missing or broken_links(local.numbered | missing):
        return []
    for number, signed in missing.items():
        _restore_file(record_path(folder, number), signed)
    problem = f"{_PUT_BACK}: {listing(missing)}. Check the disk, and then check the station."
    finding = Checked(problems=(problem,), failed=())
    Station.change(folder, "repair", lambda station: station.commit(finding), urgent=True)
    return list(missing)


def _restorable(local: Journal, held: Iterable[Signed], end: int) -> dict[int, Signed]:
    """Return the registry's records that the journal does not have, and that may be restored.

    Records after the journal's end are left out if one of them is a switch, because the line has
    then run another package than the registry believes. They are also left out if one of them
    reports a repair, because two clones would otherwise repair each other forever.
    """
    copies = {signed.verified(Record, local.key).number: signed for signed in held}
    missing = {number: copies[number] for number in sorted(copies) if number not in local.numbered}
    if any(_is_switch_or_repair(signed) for number, signed in missing.items() if number > end):
        return {number: signed for number, signed in missing.items() if number <= end}
    return missing


def _restore_file(path: Path, signed: Signed) -> None:
    """Write one record. A damaged file in its place is kept under another name."""
    data = encode(signed) + b"\n"
    if path.exists() and path.read_bytes() != data:
        disk.move(path, path.with_suffix(f".damaged-{secrets.token_hex(4)}"))
    if not path.exists():
        disk.write_new(path, data)


def record_shortening(folder: Path, registry_has: int) -> Station:
    """Record that the journal ends too early. For the registry, that record is the proof."""

    def record(station: Station) -> Station:
        finding = Checked(problems=(_SHORTER,), failed=())
        is_new = all(each.act != finding for each in station.journal.records)
        if is_new and station.journal.newest < registry_has:
            station.commit(finding)
        return station

    return Station.change(folder, "repair", record, urgent=True)


def start_new_journal(
    folder: Path, site: str, roster: Roster, invitation: str | None, station_format: int
) -> Station:
    """Give a folder a new key and a new journal. The old ones are kept, and nothing runs."""
    aside = folder / f"before-reset-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    disk.make_folder(aside)
    for name in (journal.FOLDER, POINTER_FILE, TRUST_FILE, CHECKPOINT_FILE, "keys"):
        if (folder / name).exists():
            disk.move(folder / name, aside / name)
    return Station.begin(folder, site, roster, invitation, station_format)


def _is_switch_or_repair(signed: Signed) -> bool:
    act = signed.unverified(Record).act
    problems = act.problems if isinstance(act, Checked) else ()
    return isinstance(act, Switching) or any(each.startswith(_PUT_BACK) for each in problems)
