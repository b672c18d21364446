"""Brings a station's journal and the registry's copy of it together again, or starts anew."""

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
from inspkg_packager.station.files.journal import Journal, record_path
from inspkg_packager.station.files.pointer import POINTER_FILE, Pointer
from inspkg_packager.station.files.trust_copy import TRUST_FILE
from inspkg_packager.station.folder import Station

_PUT_BACK = "The registry put back damaged or missing journal records"

_SHORTER = (
    "The journal is shorter than the registry's copy: the station was restored from an old copy, "
    "or is a clone."
)


def put_back(folder: Path, held: Iterable[Signed]) -> list[int]:
    """Replace damaged records with the registry's copies. Returns their numbers.

    Records past the journal's end stay out if one is a switch, because the line has then run
    something else than the registry believes. They also stay out if one is such a repair, because
    two clones would repair each other forever.
    """
    pointer = Pointer(folder)
    own = Journal(folder)
    copies = {s.verified(Record, own.key).number: s for s in held}
    lacking = {n: signed for n, signed in sorted(copies.items()) if n not in own.numbered}
    end = max(own.newest, pointer.record)
    if any(_is_switch_or_repair(signed) for number, signed in lacking.items() if number > end):
        lacking = {number: signed for number, signed in lacking.items() if number <= end}
    if not lacking or broken_links(own.numbered | lacking):
        return []
    for number, signed in lacking.items():
        path = record_path(folder, number)
        data = encode(signed) + b"\n"
        if path.exists() and path.read_bytes() != data:
            disk.move(path, path.with_suffix(f".damaged-{secrets.token_hex(4)}"))
        if not path.exists():
            disk.write_new(path, data)
    problem = f"{_PUT_BACK}: {listing(lacking)}. Check the disk, and run: inspkg station check"
    Station.change(folder, "repair", lambda s: s.commit(Checked((problem,), ())), urgent=True)
    return list(lacking)


def record_shortening(folder: Path, registry_has: int) -> Station:
    """Sign that the journal ends too early. In the registry's hands, that record is the proof."""

    def record(station: Station) -> Station:
        finding = Checked((_SHORTER,), ())
        is_new = all(each.act != finding for each in station.journal.records)
        if is_new and station.journal.newest < registry_has:
            station.commit(finding)
        return station

    return Station.change(folder, "repair", record, urgent=True)


def start_anew(
    folder: Path, site: str, roster: Roster, invitation: str | None, station_format: int
) -> Station:
    """Give a folder a new key and a new journal. The old ones are kept, and nothing runs."""
    aside = folder / f"before-reset-{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    aside.mkdir()
    for name in (journal.FOLDER, POINTER_FILE, TRUST_FILE, "keys"):
        if (folder / name).exists():
            disk.move(folder / name, aside / name)
    return Station.begin(folder, site, roster, invitation, station_format)


def _is_switch_or_repair(signed: Signed) -> bool:
    act = signed.unverified(Record).act
    problems = act.problems if isinstance(act, Checked) else ()
    return isinstance(act, Switching) or any(each.startswith(_PUT_BACK) for each in problems)
