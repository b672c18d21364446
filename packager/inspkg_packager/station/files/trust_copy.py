"""Keeps a second copy of the records that say which keys are trusted and what is revoked.

Without this copy, one damaged record could let a rollback start a revoked package.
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
    """Add the journal's trust records to the copy. Records that only the copy has are kept."""
    copied = _read(station, journal)
    in_journal = {
        record.number: journal.numbered[record.number]
        for record in journal.records
        if isinstance(record.act, Enrolled | Learned)
    }
    if in_journal.keys() - copied.keys():
        merged = copied | in_journal
        disk.write(station / TRUST_FILE, encode([merged[number] for number in sorted(merged)]))


def lost_trust_records(station: Path, journal: Journal) -> list[Record]:
    """Return the copies of the trust records that are damaged in the journal."""
    damaged = journal.damaged
    copied = _read(station, journal) if damaged else {}
    return [copied[number].unverified(Record) for number in damaged if number in copied]


def _read(station: Path, journal: Journal) -> dict[int, Signed]:
    with suppress(OSError, Refused):
        copies = decode((station / TRUST_FILE).read_bytes(), list[Signed], TRUST_FILE)
        return {signed.verified(Record, journal.key).number: signed for signed in copies}
    return {}
