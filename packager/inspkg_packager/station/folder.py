"""A station's folder, opened: where things are in it, and how a change is committed."""

import getpass
import logging
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import reduce
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from inspkg_packager import disk
from inspkg_packager.documents import encode, readable, showable
from inspkg_packager.errors import BadInput, Refused
from inspkg_packager.keys import PrivateKey
from inspkg_packager.locks import locked
from inspkg_packager.manifest import THRESHOLDS, Release
from inspkg_packager.package import Package, verify_folder
from inspkg_packager.signed import Signed
from inspkg_packager.station.journal import FORMAT, Journal, record_path
from inspkg_packager.station.pointer import POINTER_FILE, Pointer
from inspkg_packager.station.records import (
    Act,
    Active,
    Enrolled,
    Learned,
    Order,
    Record,
    Restored,
    answered_by,
)
from inspkg_packager.station.state import State
from inspkg_packager.trust import Roster

_KEY = "keys/station.pem"

log = logging.getLogger("inspkg")


def is_station(folder: Path) -> bool:
    return any((folder / "journal").glob("*.json"))


class Station:
    """A snapshot of a station. Change it only inside `Station.changing`."""

    def __init__(self, folder: Path) -> None:
        self.folder = _existing(folder)
        self.journal = Journal(folder)
        first = self.journal.records[0]
        empty = State(first.registry, first.site, self.journal.key.id)
        self.state = reduce(State.after, self.journal.records, empty)
        self.roster = Roster(first.registry, self.journal.enrolled.founders)
        for record in self.journal.records:
            for update in record.act.updates if isinstance(record.act, Learned) else ():
                self.roster.take(update)

    @classmethod
    def create(cls, folder: Path, site: str, roster: Roster, invitation: str | None = None) -> Self:
        leftovers = {"keys", "journal", POINTER_FILE}  # of an attempt that was cut short
        if is_station(folder) or {path.name for path in folder.glob("*")} - leftovers:
            raise BadInput(f"{folder} is not empty.", "Give the station a folder of its own.")
        key, now = PrivateKey.generate(), datetime.now(UTC)
        key.write(folder / _KEY, 0o640)  # Operators share the group, and must sign a rollback.
        disk.write(folder / POINTER_FILE, readable({}))
        act = Enrolled(FORMAT, key.public.pem, roster.founders, invitation)
        record = Record(roster.registry, site, 1, None, now, showable(now), *_login(), act, (), ())
        disk.write(record_path(folder, 1), encode(Signed.by(key, record)) + b"\n")
        return cls(folder)

    @classmethod
    @contextmanager
    def changing(cls, folder: Path) -> Iterator[Self]:
        with locked(_existing(folder) / ".lock"):
            yield cls(folder)

    @classmethod
    def recovered(cls, folder: Path) -> Self:
        """Open a station, first finishing a switch that was cut short."""
        station = cls(folder)
        if station.pointer.current:
            return station
        with cls.changing(folder) as station:
            station.recover()
            return station

    @property
    def pointer(self) -> Pointer:
        return Pointer(self.folder, self.journal.records)

    @property
    def last_hash(self) -> str:
        return self.journal.signed[-1].hash

    def key(self) -> PrivateKey:
        key = PrivateKey.read(self.folder / _KEY)
        if key.public.id != self.state.station:
            raise Refused(f"{self.folder / _KEY} is not this station's key.")
        return key

    def release_folder(self, release: Release) -> Path:
        return self.folder / "releases" / release.sha256

    def verify(self, release: Release) -> Package:
        return verify_folder(self.release_folder(release), self.roster.exporter_key, release)

    def damage(self, release: Release) -> str | None:
        """What is wrong with a release's files. Edited thresholds are quoted, for the record."""
        try:
            self.verify(release)
        except Refused as error:
            path = self.release_folder(release) / THRESHOLDS
            if THRESHOLDS not in error.cause or not path.is_file():
                return error.cause
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return f"{error.cause} It now reads: {' '.join(file.read(500).split())}"
        return None

    def learn(self, updates: Iterable[Signed]) -> None:
        """Take the updates that are new, if they chain from the founders that were pinned."""
        if new := self.roster.lacking(updates):
            for update in new:
                self.roster.take(update)
            revoked = tuple(r for r in self.roster.revoked if r not in self.state.revoked)
            self.commit(self.draft(Learned(tuple(new), revoked)))

    def draft(self, act: Act) -> Record:
        """The record that `act` would add."""
        state, last, clock = self.state, self.journal.records[-1], datetime.now(UTC)
        cause = order.unverified(Order) if (order := answered_by(act)) else last
        place = (state.registry, state.site, last.number + 1, self.last_hash)
        times = (clock, showable(max(clock, cause.time)))
        record = Record(*place, *times, *_login(), act, tuple(last.releases), ())
        slots = sorted(state.after(record).active.items())
        return replace(record, active=tuple(Active(s.release, s.since) for _, s in slots))

    def commit(self, record: Record) -> None:
        """The journal record is the commit. active.json follows from it, now or at recovery."""
        self.journal.append(Signed.by(self.key(), record))
        self.state = self.state.after(record)
        if not (pointer := self.pointer).current:
            pointer.write()

    def recover(self) -> None:
        """Bring active.json in line with the journal, and put on record that it was not."""
        if not (pointer := self.pointer).current:
            pointer.check_not_ahead()
            pointer.write()
            self.commit(self.draft(Restored(pointer.cut_short)))
            log.warning("%s did not match the journal, and was put right.", pointer.path)


def _existing(folder: Path) -> Path:
    if not is_station(folder):
        raise BadInput(
            f"{folder} is not a station's folder, or cannot be reached.",
            "A station's folder holds active.json and journal.",
        )
    return folder


def _login() -> tuple[str, str]:
    try:
        account = getpass.getuser()
    except (OSError, KeyError):  # A container's user may have no name, and must still roll back.
        account = "unknown"
    return account, socket.gethostname()
