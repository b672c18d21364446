"""The station's truth: signed, numbered records, each chained to the one before."""

from pathlib import Path

from inspkg_packager import disk
from inspkg_packager.documents import decode, encode
from inspkg_packager.errors import Refused
from inspkg_packager.keys import PublicKey
from inspkg_packager.signed import Signed
from inspkg_packager.station.records import Enrolled, Record

FORMAT = 1


def record_path(station: Path, number: int) -> Path:
    return station / "journal" / f"{number:06}.json"


def follows(signed: Signed, previous: Signed | None, key: PublicKey) -> Record:
    """The record, if this station signed it as the next after `previous`."""
    record = signed.verified(Record, key)
    number = previous.unverified(Record).number + 1 if previous else 1
    if (record.number, record.previous) != (number, previous and previous.hash):
        raise Refused(f"Record {record.number} of {record.site} does not follow {number - 1}.")
    return record


def key_of_first(signed: Signed) -> PublicKey:
    """The station's key, from the record that begins its journal."""
    act = signed.unverified(Record).act
    if not isinstance(act, Enrolled) or act.format != FORMAT:
        raise Refused("That is not the first record of a journal that this inspkg can read.")
    key = PublicKey.from_pem(act.public_key)
    follows(signed, None, key)
    return key


class Journal:
    def __init__(self, station: Path) -> None:
        self._station = station
        self.signed: list[Signed] = []
        self.records: list[Record] = []
        first = self._read(1).unverified(Record).act
        if not isinstance(first, Enrolled) or first.format != FORMAT:
            raise Refused(f"{station} is damaged, or from a newer inspkg.")
        self.enrolled = first
        self.key = PublicKey.from_pem(first.public_key)
        # Up to the highest number, so that a gap is an error and never an early end.
        numbers = [int(p.stem) for p in (station / "journal").glob("*.json") if p.stem.isdecimal()]
        for number in range(1, max(numbers) + 1):
            self._take(self._read(number), number)

    @property
    def last_path(self) -> Path:
        return record_path(self._station, len(self.records))

    @property
    def next_path(self) -> Path:
        return record_path(self._station, len(self.records) + 1)

    def append(self, signed: Signed) -> None:
        path = self.next_path
        self._take(signed, len(self.records) + 1)
        disk.write(path, encode(signed) + b"\n")

    def _read(self, number: int) -> Signed:
        path = record_path(self._station, number)
        if not path.is_file():
            raise Refused(f"{path} is missing from the journal.", _REPAIR)
        try:
            return decode(path.read_bytes(), Signed, str(path))
        except Refused as error:
            raise Refused(error.cause, _REPAIR) from error

    def _take(self, signed: Signed, number: int) -> None:
        try:
            record = follows(signed, self.signed[-1] if self.signed else None, self.key)
        except Refused as error:
            path = record_path(self._station, number)
            raise Refused(f"{path} was changed. {error.cause}", _REPAIR) from error
        self.signed.append(signed)
        self.records.append(record)


_REPAIR = "Put that file back from a copy, or remove the site and add it with a new folder."
