"""A second copy of the records that say whom a station trusts, and what is revoked.

Without it, one damaged record could let a rollback go to a revoked package.
"""

from contextlib import suppress
from pathlib import Path

from inspkg_packager.base import disk
from inspkg_packager.base.documents import decode, encode
from inspkg_packager.base.errors import Refused
from inspkg_packager.protocol.records import Enrolled, Learned, Record
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.files.journal import Journal

TRUST_FILE = "trust.json"


def keep_trust_copy(station: Path, journal: Journal) -> None:
    """Add the journal's records to the copy, and keep those that only the copy still has."""
    copied = _read(station, journal)
    kinds = (Enrolled, Learned)
    own = {
        r.number: journal.numbered[r.number] for r in journal.records if isinstance(r.act, kinds)
    }
    if own.keys() - copied.keys():
        disk.write(station / TRUST_FILE, encode([s for _, s in sorted((copied | own).items())]))


def lost_trust_records(station: Path, journal: Journal) -> list[Record]:
    """The copies of records that are damaged in the journal."""
    damaged = journal.damaged
    copied = _read(station, journal) if damaged else {}
    return [copied[number].unverified(Record) for number in damaged if number in copied]


def _read(station: Path, journal: Journal) -> dict[int, Signed]:
    with suppress(OSError, Refused):
        copies = decode((station / TRUST_FILE).read_bytes(), list[Signed], TRUST_FILE)
        return {signed.verified(Record, journal.key).number: signed for signed in copies}
    return {}
