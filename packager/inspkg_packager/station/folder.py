"""Changes a station: makes one, commits a record, and recovers from a crash."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self, TypeVar

from inspkg_packager.base import disk
from inspkg_packager.base.documents import encode, readable, showable
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.locks import LockHeld, locked, login
from inspkg_packager.base.references import Release
from inspkg_packager.protocol import records
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Act, Learned, Record
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.station.files import journal, reserve
from inspkg_packager.station.files.journal import KEY_FILE, Overtaken
from inspkg_packager.station.files.pointer import POINTER_FILE, write_pointer
from inspkg_packager.station.files.trust_copy import keep_trust_copy
from inspkg_packager.station.snapshot import StationSnapshot, existing_station, is_station

T = TypeVar("T")

_URGENT_SECONDS = 1.0
_FURTHEST_ZONES = timedelta(hours=26)  # A folder whose time is further off has no real clock.

log = logging.getLogger("inspkg")


class Station(StationSnapshot):
    """A snapshot that can be changed, but only inside `Station.change`."""

    finished: Record | None = None  # a switch that was cut short until `recover`

    @classmethod
    def create(cls, folder: Path, site: str, roster: Roster, invitation: str | None = None) -> Self:
        leftovers = {"keys", journal.FOLDER, reserve.FOLDER, POINTER_FILE}  # of an earlier attempt
        if is_station(folder) or {path.name for path in folder.glob("*")} - leftovers:
            raise BadInput(f"{folder} is not empty.", "Give the station a folder of its own.")
        return cls.begin(folder, site, roster, invitation, journal.FORMAT)

    @classmethod
    def begin(
        cls, folder: Path, site: str, roster: Roster, invitation: str | None, station_format: int
    ) -> Self:
        """Make a key and the first record, in a folder that has no journal."""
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
            act=records.Enrolled(station_format, key.public.pem, roster.founders, invitation),
            before=(),
            active=(),
        )
        disk.write_new(journal.record_path(folder, 1), encode(Signed.by(key, record)) + b"\n")
        return cls(folder)

    @classmethod
    def change(
        cls, place: Path | Self, purpose: str, work: Callable[[Self], T], *, urgent: bool = False
    ) -> T:
        """Do `work` on the station as it is now, and again if another command commits first.

        `place` is its folder, or the station itself if the caller has already opened it.

        The lock only saves such repeats: over a share it may exclude nobody. So urgent work does
        not wait for it, except in format 1, whose older inspkg would overwrite the record.
        """
        folder = place if isinstance(place, Path) else place.folder
        path = existing_station(folder) / ".lock"
        with ExitStack() as held:
            try:
                held.enter_context(locked(path, purpose, _URGENT_SECONDS if urgent else None))
            except LockHeld as error:
                if not urgent:
                    raise
                if cls(folder).state.format < 2:
                    log.warning("%s The %s waits for it.", error.cause, purpose)
                    held.enter_context(locked(path, purpose))
                else:
                    log.warning("%s The %s goes ahead without the lock.", error.cause, purpose)
            except OSError:  # Even the lock needs room on some disks.
                if not urgent:
                    raise
            station = cls(folder) if isinstance(place, Path) else place.refreshed()
            station.finished = None
            while True:
                seen = station.journal.signed
                try:
                    station.recover()
                    done = work(station)
                    break
                except Overtaken:
                    station = cls(folder)
                    if station.journal.signed == seen:  # A share still shows the old files.
                        raise
            with suppress(OSError):
                reserve.fill(folder)
                keep_trust_copy(folder, station.journal)
            return done

    @classmethod
    def recovered(cls, folder: Path) -> Self:
        """Open a station, first finishing a switch that was cut short, and recording damage."""
        station = cls(folder)
        if station.pointer_is_current and not station.unrecorded_damage:
            return station
        try:
            return cls.change(station, "recovery", lambda station: station, urgent=True)
        except PermissionError:
            if station.pointer_is_current:  # Someone who may only read can still see it.
                return station
            raise

    def key(self) -> PrivateKey:
        path = self.folder / KEY_FILE
        with suppress(BadInput, FileNotFoundError):
            if (key := PrivateKey.read(path)).public.id == self.state.station:
                return key
        raise Refused(
            f"{path} is damaged or is not this station's key, so nothing can be recorded here.",
            f"Put back a copy of it, or have an engineer run: inspkg site reset {self.state.site}",
        )

    def learn(self, updates: Iterable[Signed]) -> None:
        """Take the updates that are new, if they chain from the founders that were pinned."""
        if learned := self._take_into_roster(updates):
            self.commit(learned)

    def commit(self, act: Act, runs: Sequence[Release] | None = None) -> Record:
        """Write the next record, after which `runs` run. active.json follows, now or later."""
        record = self._draft(act, self.state.releases if runs is None else runs)
        signed = Signed.by(self.key(), record)
        reserve.spending(self.folder, lambda: self.journal.append(signed), keep=_reserve_kept(act))
        self.state = self.state.after(record)
        if not self.pointer_is_current:
            self._write_pointer()
        return record

    def recover(self) -> None:
        """Bring active.json in line with the journal, and put any damage on record."""
        if not self.pointer_is_current:
            cut_short = self.switch_was_cut_short
            self.finished = self.unfinished_switch
            self._write_pointer()
            self.commit(records.Restored(cut_short))
            log.warning("%s did not match the journal, and was put right.", self.pointer.path)
        if finding := self.unrecorded_damage:
            log.warning("%s The station carries on. Tell an engineer.", self.journal_damage)
            with suppress(OSError):  # The reserve of space is for the rollback itself.
                self.commit(finding)

    def _draft(self, act: Act, runs: Sequence[Release]) -> Record:
        order = records.answered_by(act)
        cause = order.unverified(Order) if order else self.journal.records[-1]
        clock = datetime.now(UTC)
        time = showable(max(clock, cause.time))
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
        """Over a share, this may be the only sign that one of the two PCs has a wrong clock."""
        with suppress(OSError):
            if self.state.format > 1:
                theirs = disk.clock_of(self.folder)
                if records.NEGLIGIBLE < abs(theirs - clock) <= _FURTHEST_ZONES:
                    return {records.FOLDER_CLOCK: theirs.isoformat()}
        return {}

    def _write_pointer(self) -> None:
        """Write it again if another command, with no lock, has switched in the meantime."""
        newest = self
        while True:
            self.pointer = write_pointer(self.folder, newest.state.last_switch)
            if not newest.journal.has_grown():
                return
            newest, before = type(self)(self.folder), newest
            if newest.journal.newest == before.journal.newest:
                return


def _reserve_kept(act: Act) -> int:
    """How many pieces of the reserve a record must leave. Only going back may use them all."""
    if isinstance(act, records.RolledBack | records.Restored | records.Pruned):
        return 0
    if isinstance(act, records.ChangedOver | records.Withdrawn | Learned):
        return reserve.PIECES // 2
    return reserve.PIECES
