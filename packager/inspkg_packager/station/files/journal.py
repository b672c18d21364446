"""Reads and writes the journal: signed, numbered records, each chained to the one before.

The journal decides what a station runs. A record that is missing, empty or changed is damaged. It
is skipped, because every record lists all that runs after it. No record is ever overwritten.
"""

import errno
import os
from contextlib import suppress
from copy import copy
from functools import lru_cache
from io import FileIO
from pathlib import Path
from typing import Self

from inspkg_packager.base import disk
from inspkg_packager.base.documents import decode, encode
from inspkg_packager.base.errors import InspkgError, NeedsNewerInspkg, Refused
from inspkg_packager.base.progress import sign_of_life
from inspkg_packager.protocol.records import Enrolled, Record, Upgraded
from inspkg_packager.signing.keys import PrivateKey, PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.errors import JournalLost, Overtaken
from inspkg_packager.station.files.checkpoint import already_verified, write_checkpoint

FORMAT = 2
FOLDER = "journal"
KEY_FILE = "keys/station.pem"

_RECORDS_PER_CHECKPOINT = 100


@lru_cache(maxsize=16)  # A line program asks for the same two paths before each part.
def record_path(station: Path, number: int) -> Path:
    """Return the path of the record with this number."""
    return station / FOLDER / _file_name(number)


def _file_name(number: int) -> str:
    return f"{number:06}.json"


def key_of_first(signed: Signed) -> PublicKey:
    """Verify the first record of a journal, and return the station's key from it."""
    record = signed.unverified(Record)
    if not isinstance(record.act, Enrolled) or (record.number, record.previous) != (1, None):
        raise Refused("This record is not the first record of a journal.")
    key = PublicKey.from_pem(record.act.public_key)
    _check_format(signed.verified(Record, key), "The station")
    return key


class Journal:
    """The valid records at one moment, and the numbers of the damaged records."""

    def __init__(self, station: Path) -> None:
        self._station = station
        self._folder = station / FOLDER
        self._listed_at = self._folder.stat().st_mtime_ns
        self._names = self._list_names()
        files = self._read_files(self._names)
        self.key = self._find_key(files.get(1))
        self.numbered: dict[int, Signed] = {}
        self.records: list[Record] = []
        self._in_checkpoint = already_verified(station, files, self.key)
        for number, signed in sorted(files.items()):
            if signed:
                self._take(number, signed)
        self.newest = max(self.numbered, default=0)
        while self.newest + 1 in files:  # Damaged records count too.
            self.newest += 1
        self._damaged_files = {
            number: signed for number, signed in files.items() if number not in self.numbered
        }

    @property
    def signed(self) -> list[Signed]:
        """Return the valid records with their signatures, oldest first."""
        return list(self.numbered.values())

    @property
    def damaged(self) -> list[int]:
        """Return the numbers of the records that are damaged or missing."""
        return [number for number in range(1, self.newest + 1) if number not in self.numbered]

    @property
    def ends_in_damage(self) -> bool:
        """Return whether the newest record is damaged or missing."""
        return self.newest not in self.numbered

    @property
    def enrolled(self) -> Enrolled | None:
        """Return the event of the first record, or None if that record is damaged."""
        first = self.records[0].act
        return first if isinstance(first, Enrolled) else None

    @property
    def needs_checkpoint(self) -> bool:
        """Return whether many records are newer than the checkpoint."""
        return len(self.numbered) - len(self._in_checkpoint) >= _RECORDS_PER_CHECKPOINT

    def hash_of(self, number: int) -> str | None:
        """Return the hash of a record, or None if the record is damaged or missing."""
        return self.numbered[number].hash if number in self.numbered else None

    def after(self, number: int) -> list[Signed]:
        """Return the valid records that come after this number."""
        return [signed for each, signed in self.numbered.items() if each > number]

    def has_grown(self) -> bool:
        """Return whether another command has written a record since the journal was read."""
        return record_path(self._station, self.newest + 1).exists()

    def is_unchanged(self) -> bool:
        """Return whether the folder still has this journal. This is fast enough for each part."""
        try:
            is_same = self._has_last_record() and self._folder.stat().st_mtime_ns == self._listed_at
            return is_same and not self.has_grown()
        except OSError:
            return False

    def with_new_records(self) -> Self | None:
        """Return a copy that also has the records written since. It reads no other record.

        Return None if anything else has happened, or if any record is damaged.
        """
        listed_at = self._folder.stat().st_mtime_ns
        names = self._list_names()
        is_damaged = self._damaged_files or len(self.numbered) < self.newest
        if is_damaged or not (names >= self._names and self._has_last_record()):
            return None
        longer = copy(self)
        longer._listed_at = listed_at
        longer._names = names
        longer.numbered = dict(self.numbered)
        longer.records = list(self.records)
        for number, signed in sorted(self._read_files(names - self._names).items()):
            if signed:
                longer._take(number, signed)
            longer.newest = number
        return longer if len(longer.numbered) == longer.newest else None

    def append(self, signed: Signed) -> None:
        """Write the next record. Raise Overtaken if another command has written it first."""
        record = signed.verified(Record, self.key)
        path = record_path(self._station, record.number)
        last = record_path(self._station, self.newest)
        if self.ends_in_damage and _read(last) != self._damaged_files.get(self.newest):
            raise Overtaken(f"Another command was still writing {last}.", "Try again.")
        try:
            disk.write_new(path, encode(signed) + b"\n")
        except FileExistsError as error:
            raise Overtaken(f"Another command wrote {path} first.", "Try again.") from error
        self._take(record.number, signed)
        self._names = self._names | {path.name}
        self.newest = record.number
        with suppress(OSError):  # If this fails, the journal is only read again later.
            self._listed_at = path.parent.stat().st_mtime_ns

    def renew_checkpoint(self, key: PrivateKey) -> None:
        """Write a checkpoint of all valid records."""
        write_checkpoint(self._station, self.numbered, key)
        self._in_checkpoint = set(self.numbered)

    def _has_last_record(self) -> bool:
        last = self.records[-1].number
        ending = encode(self.numbered[last].signature)
        with record_path(self._station, last).open("rb", buffering=0) as file:
            file.seek(-2 * len(ending), os.SEEK_END)
            return ending in file.read()

    def _list_names(self) -> set[str]:
        """Return the names of the folder's files, without the drafts of records."""
        return {name for name in os.listdir(self._folder) if name.endswith(".json")}  # noqa: PTH208

    def _read_files(self, names: set[str]) -> dict[int, Signed | None]:
        """Read record files. The value is None for a file that is not a signed document."""
        files: dict[int, Signed | None] = {}
        for name in names:
            stem = name.removesuffix(".json")
            if stem.isdecimal() and _file_name(int(stem)) == name:
                files[int(stem)] = _read(f"{self._folder}/{name}")  # A Path would double the time.
                sign_of_life.get()()
        return files

    def _find_key(self, first: Signed | None) -> PublicKey:
        """Return the station's key from the first record, or else from the key file."""
        with suppress(InspkgError):
            enrolled = first.unverified(Record).act if first else None
            if first and isinstance(enrolled, Enrolled):
                key = PublicKey.from_pem(enrolled.public_key)
                if key.id == first.key:
                    return key
        try:
            return PrivateKey.read(self._station / KEY_FILE).public
        except (InspkgError, OSError) as error:
            raise JournalLost(self._station, "the station's key is not known") from error

    def _take(self, number: int, signed: Signed) -> None:
        """Add a record if it is valid, and skip it if it is damaged."""
        try:
            if number in self._in_checkpoint:
                record = signed.unverified(Record)
            else:
                record = signed.verified(Record, self.key)
        except NeedsNewerInspkg as error:
            path = record_path(self._station, number)
            raise NeedsNewerInspkg(str(path), error.unknown) from error
        except Refused:
            return
        finally:
            sign_of_life.get()()
        if record.number != number:
            return
        _check_format(record, str(self._station))
        if number - 1 in self.numbered and record.previous not in (None, self.hash_of(number - 1)):
            # This record follows another record, so the file before it was replaced.
            del self.numbered[number - 1]
            del self.records[-1]
        self.numbered[number] = signed
        self.records.append(record)


def _read(path: Path | str) -> Signed | None:
    try:
        with FileIO(path) as file:
            return decode(file.readall(), Signed, "The record")
    except (Refused, FileNotFoundError):
        return None
    except OSError as error:
        if error.errno == errno.EIO:  # a bad sector
            return None
        raise


def _check_format(record: Record, what: str) -> None:
    if isinstance(record.act, Enrolled | Upgraded) and record.act.format > FORMAT:
        raise NeedsNewerInspkg(what, f"station format {record.act.format}")
