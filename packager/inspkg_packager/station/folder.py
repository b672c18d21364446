"""Changes a station's folder: creates it, writes its records, and recovers it after a crash."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self, TypeVar

from inspkg_packager.base import disk
from inspkg_packager.base.documents import encode, readable, showable
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.locks import LockHeld, locked, login
from inspkg_packager.base.references import Release
from inspkg_packager.protocol import records
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Act, Learned, Record
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.signing.updates import ROLES_OF_FORMAT_2, Enroll, Update
from inspkg_packager.station.errors import NeedsUpgrade, Overtaken, StationKeyDamaged
from inspkg_packager.station.files import journal, reserve
from inspkg_packager.station.files.journal import KEY_FILE
from inspkg_packager.station.files.pointer import POINTER_FILE, write_pointer
from inspkg_packager.station.files.trust_copy import keep_trust_copy
from inspkg_packager.station.snapshot import StationSnapshot, existing_station, is_station

T = TypeVar("T")

_URGENT_SECONDS = 1.0
_FURTHEST_ZONES = timedelta(hours=26)  # A PC whose time differs by more has no real clock.

log = logging.getLogger("inspkg")


class Station(StationSnapshot):
    """A snapshot that can also be changed, but only inside `Station.change`."""

    finished: Record | None = None  # an interrupted switch that `recover` has just finished

    @classmethod
    def create(cls, folder: Path, site: str, roster: Roster, invitation: str | None = None) -> Self:
        """Create a station in a new or empty folder."""
        leftovers = {"keys", journal.FOLDER, reserve.FOLDER, POINTER_FILE}  # of an earlier attempt
        if is_station(folder) or {path.name for path in folder.glob("*")} - leftovers:
            raise BadInput(f"{folder} is not empty.", "Use a new or empty folder for the station.")
        return cls.begin(folder, site, roster, invitation, journal.FORMAT)

    @classmethod
    def begin(
        cls, folder: Path, site: str, roster: Roster, invitation: str | None, station_format: int
    ) -> Self:
        """Write a new key and the first record, in a folder that has no journal."""
        key = PrivateKey.generate()
        key.write(folder / KEY_FILE, 0o640)  # Operators share the group, and must sign a rollback.
        disk.write(folder / POINTER_FILE, readable({}))
        reserve.fill(folder)
        now = datetime.now(UTC)
        account, host = login()
        record = Record(
            registry=roster.registry,
            site=site,
            number=1,
            previous=None,
            clock=now,
            time=showable(now),
            account=account,
            host=host,
            act=records.Enrolled(
                format=station_format,
                public_key=key.public.pem,
                founders=roster.founders,
                invitation=invitation,
            ),
            before=(),
            active=(),
        )
        disk.write_new(journal.record_path(folder, 1), encode(Signed.by(key, record)) + b"\n")
        return cls(folder)

    @classmethod
    def change(
        cls, place: Path | Self, purpose: str, work: Callable[[Self], T], *, urgent: bool = False
    ) -> T:
        """Do `work` on the station as it is now. Repeat it if another command commits first.

        `place` is the station's folder, or the station itself if the caller has already opened it.
        `purpose` tells other commands why the station is locked. Urgent work, such as a rollback,
        does not wait long for the lock.
        """
        folder = place if isinstance(place, Path) else place.folder
        with _lock(existing_station(folder), purpose, urgent=urgent):
            station = cls(folder) if isinstance(place, Path) else place.refreshed()
            station.finished = None
            while True:
                seen = station.journal.signed
                try:
                    station.recover()
                    result = work(station)
                    break
                except Overtaken:
                    station = cls(folder)
                    if station.journal.signed == seen:  # A share still shows the old files.
                        raise
            with suppress(OSError):
                reserve.fill(folder)
                keep_trust_copy(folder, station.journal)
            with suppress(OSError, StationKeyDamaged):  # The checkpoint only saves time.
                if station.journal.needs_checkpoint:
                    station.journal.renew_checkpoint(station.key())
            return result

    @classmethod
    def recovered(cls, folder: Path) -> Self:
        """Open a station. First finish an interrupted switch, and record any new damage."""
        station = cls(folder)
        if station.pointer_is_current and not station.unrecorded_damage:
            return station
        try:
            return cls.change(station, "recovery", lambda station: station, urgent=True)
        except PermissionError:
            # A user with read access only can still see the station.
            if station.pointer_is_current:
                return station
            raise

    def key(self) -> PrivateKey:
        """Return the station's private key, or refuse a key file that is damaged or wrong."""
        path = self.folder / KEY_FILE
        with suppress(BadInput, FileNotFoundError):
            key = PrivateKey.read(path)
            if key.public.id == self.state.station:
                return key
        raise StationKeyDamaged(path, self.state.site)

    def learn(self, updates: Sequence[Signed]) -> None:
        """Verify and record the new trust updates. They must chain back to the founders."""
        for signed in self.roster.lacking(updates) if self.state.is_format_1 else ():
            change = signed.unverified(Update).change
            if isinstance(change, Enroll) and change.person.role in ROLES_OF_FORMAT_2:
                raise NeedsUpgrade(self.state.site, f"The role {change.person.role}")
        if learned := self._take_into_roster(updates):
            self.commit(learned)

    def commit(self, act: Act, runs: Sequence[Release] | None = None) -> Record:
        """Write the next record, and then update active.json.

        `runs` is all packages that run after the record. By default, they do not change.
        """
        record = self._next_record(act, self.state.releases if runs is None else runs)
        signed = Signed.by(self.key(), record)
        reserve.spending(self.folder, lambda: self.journal.append(signed), keep=_reserve_kept(act))
        self.state = self.state.after(record)
        if not self.pointer_is_current:
            self._write_pointer()
        return record

    def recover(self) -> None:
        """Make active.json match the journal, and record any damage to the journal."""
        if not self.pointer_is_current:
            cut_short = self.switch_was_cut_short
            self.finished = self.unfinished_switch
            self._write_pointer()
            self.commit(records.Restored(cut_short))
            log.warning("%s did not match the journal, and was corrected.", self.pointer.path)
        if finding := self.unrecorded_damage:
            log.warning("%s The station continues to work. Tell an engineer.", self.journal_damage)
            with suppress(OSError):  # The reserved disk space is kept for a rollback.
                self.commit(finding)

    def _next_record(self, act: Act, runs: Sequence[Release]) -> Record:
        order = records.answered_by(act)
        earlier = order.unverified(Order) if order else self.journal.records[-1]
        clock = datetime.now(UTC)
        time = showable(max(clock, earlier.time))
        in_order = sorted(runs, key=lambda release: release.inspection)
        account, host = login()
        return Record(
            registry=self.state.registry,
            site=self.state.site,
            number=self.journal.newest + 1,
            previous=self.journal.hash_of(self.journal.newest),
            clock=clock,
            time=time,
            account=account,
            host=host,
            act=act,
            before=tuple(self.state.releases),
            active=self.state.active_from(time, in_order),
            extra=self._second_clock(clock) if isinstance(act, records.Switching) else {},
        )

    def _second_clock(self, clock: datetime) -> dict[str, str]:
        """Return the time on the PC that stores the folder, if it differs from this PC's time.

        On a network share, this may be the only sign that one of the two clocks is wrong.
        """
        with suppress(OSError):
            if not self.state.is_format_1:
                folder_clock = disk.clock_of(self.folder)
                if records.NEGLIGIBLE < abs(folder_clock - clock) <= _FURTHEST_ZONES:
                    return {records.FOLDER_CLOCK: folder_clock.isoformat()}
        return {}

    def _write_pointer(self) -> None:
        """Write active.json, and again if a command without the lock has switched meanwhile."""
        newest = self
        while True:
            self.pointer = write_pointer(self.folder, newest.state.last_switch)
            if not newest.journal.has_grown():
                return
            before = newest
            newest = type(self)(self.folder)
            if newest.journal.newest == before.journal.newest:
                return


@contextmanager
def _lock(folder: Path, purpose: str, *, urgent: bool) -> Iterator[None]:
    """Take the station's lock. Urgent work continues without the lock if it cannot get it.

    The lock only avoids repeated work; the journal is safe without it, and on a network share it
    may exclude nobody. But in format 1 even urgent work waits, because the older inspkg would
    overwrite the new record.
    """
    path = folder / ".lock"
    with ExitStack() as held:
        try:
            held.enter_context(locked(path, purpose, _URGENT_SECONDS if urgent else None))
        except LockHeld as error:
            if not urgent:
                raise
            if StationSnapshot(folder).state.is_format_1:
                log.warning("%s The %s waits for the lock.", error.cause, purpose)
                held.enter_context(locked(path, purpose))
            else:
                log.warning("%s The %s continues without the lock.", error.cause, purpose)
        except OSError:  # On some disks, even the lock needs free space.
            if not urgent:
                raise
        yield


def _reserve_kept(act: Act) -> int:
    """Return how many pieces of the reserve a record must leave. A rollback may use them all."""
    if isinstance(act, records.RolledBack | records.Restored | records.Pruned):
        return 0
    if isinstance(act, records.ChangedOver | records.Withdrawn | Learned):
        return reserve.PIECES // 2
    return reserve.PIECES
