"""A station's folder, opened: where things are in it, and how a change is committed."""

import getpass
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import reduce
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from inspkg_packager import disk
from inspkg_packager.documents import decode, encode, readable
from inspkg_packager.errors import BadInput, EnvironmentFailure, Refused
from inspkg_packager.keys import PrivateKey
from inspkg_packager.locks import locked
from inspkg_packager.manifest import Release
from inspkg_packager.package import Package, verify_folder
from inspkg_packager.people import Roster
from inspkg_packager.signed import Signed
from inspkg_packager.station.journal import FORMAT, Journal, record_hash, record_path
from inspkg_packager.station.records import Act, Active, Applied, Declined, Enrolled, Order, Record
from inspkg_packager.station.state import State

_KEY = "keys/station.pem"
_TRUSTED = "keys/trusted.json"
_POINTER = "active.json"


def is_station(folder: Path) -> bool:
    return any((folder / "journal").glob("*.json"))


class Station:
    """A snapshot of a station. Change it only inside `Station.changing`."""

    def __init__(self, folder: Path) -> None:
        self.folder = _existing(folder)
        self.journal = Journal(folder)
        self.pointer_restored = False
        first = self.journal.records[0]
        empty = State(first.registry, first.site, self.journal.key.id)
        self.state = reduce(State.after, self.journal.records, empty)
        grants = decode((folder / _TRUSTED).read_bytes(), list[Signed], str(folder / _TRUSTED))
        self.roster = Roster(first.registry, self.journal.enrolled.founders, grants)

    @classmethod
    def create(cls, folder: Path, site: str, roster: Roster) -> Self:
        leftovers = {"keys", "journal", _POINTER}  # of an attempt that was cut short
        if is_station(folder) or {path.name for path in folder.glob("*")} - leftovers:
            raise BadInput(f"{folder} is not empty.", "Give the station a folder of its own.")
        key, now = PrivateKey.generate(), datetime.now(UTC)
        key.write(folder / _KEY, 0o640)  # Operators share the group, and must sign a rollback.
        disk.write(folder / _TRUSTED, encode(roster.grants))
        disk.write(folder / _POINTER, readable({}))
        act = Enrolled(FORMAT, key.public.pem, roster.founders)
        record = Record(roster.registry, site, 1, None, now, now, *_login(), act, ())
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
        if station.switched:
            return station
        with cls.changing(folder) as station:
            station.pointer_restored = not station.switched
            station.switch()
            return station

    @property
    def last_hash(self) -> str:
        return record_hash(self.journal.signed[-1])

    def release_folder(self, release: Release) -> Path:
        return self.folder / "releases" / release.sha256

    def verify(self, release: Release) -> Package:
        return verify_folder(self.release_folder(release), self.roster.exporter_key, release)

    def learn(self, grants: list[Signed]) -> None:
        """Trust the people enrolled since last time, if their grants chain from the founders."""
        if new := grants[len(self.roster.grants) :]:
            for grant in new:
                self.roster.enroll(grant)
            disk.write(self.folder / _TRUSTED, encode(self.roster.grants))

    def draft(self, act: Act) -> Record:
        """The record that `act` would add."""
        state, last = self.state, self.journal.records[-1]
        order = act.order.unverified(Order) if isinstance(act, Applied | Declined) else None
        newest = order or state.last_order
        clock = datetime.now(UTC)
        time = max(clock, newest.time) if newest else clock
        place = (state.registry, state.site, last.number + 1, self.last_hash)
        record = Record(*place, clock, time, *_login(), act, ())
        slots = sorted(state.after(record).active.items())
        return replace(record, active=tuple(Active(s.release, s.since) for _, s in slots))

    def commit(self, record: Record) -> None:
        """The journal record is the commit. active.json follows from it, now or at recovery."""
        key = PrivateKey.read(self.folder / _KEY)
        if key.public.id != self.state.station:
            raise Refused(f"{self.folder / _KEY} is not this station's key.")
        self.journal.append(Signed.by(key, record))
        self.state = self.state.after(record)
        self.switch()

    @property
    def switched(self) -> bool:
        pointer = self.folder / _POINTER
        return pointer.is_file() and pointer.read_bytes() == pointer_to(self.journal.records[-1])

    def switch(self) -> None:
        if self.switched:
            return
        try:
            disk.write(self.folder / _POINTER, pointer_to(self.journal.records[-1]))
        except OSError as error:
            raise EnvironmentFailure(
                f"The change is in the journal, but the line is NOT switched: "
                f"{self.folder / _POINTER} could not be replaced ({error.strerror}).",
                "Close the program that holds it, or free some disk space, and finish with: "
                f'inspkg status --station "{self.folder}"',
            ) from error

    @property
    def cut_short(self) -> bool:
        """Whether active.json still shows what ran before the newest record."""
        pointer, records = self.folder / _POINTER, self.journal.records
        if self.switched or len(records) < 2 or not pointer.is_file():
            return False
        return pointer.read_bytes() == pointer_to(records[-2])


def pointer_to(record: Record) -> bytes:
    releases = (active.release for active in record.active)
    return readable(
        {
            r.inspection: {"version": r.version, "sha256": r.sha256, "path": f"releases/{r.sha256}"}
            for r in releases
        }
    )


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
