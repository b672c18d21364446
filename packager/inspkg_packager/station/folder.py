"""A station's folder, opened: where things are in it, and how a change is committed."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import reduce
from pathlib import Path
from typing import Self, TypeVar

from inspkg_packager import disk
from inspkg_packager.documents import encode, readable, showable
from inspkg_packager.errors import BadInput, NeedsNewerInspkg, Refused, listing
from inspkg_packager.keys import PrivateKey, PublicKey
from inspkg_packager.locks import LockHeld, locked, login
from inspkg_packager.manifest import THRESHOLDS, Release
from inspkg_packager.package import Package, read_folder, verify_folder
from inspkg_packager.signed import Signed
from inspkg_packager.station import journal, records, reserve
from inspkg_packager.station.journal import KEY_FILE, Journal, JournalLost, Overtaken
from inspkg_packager.station.pointer import POINTER_FILE, Pointer, write_pointer
from inspkg_packager.station.records import Act, Active, Checked, Learned, Order, Record
from inspkg_packager.station.state import State, Switch
from inspkg_packager.trust import Roster

T = TypeVar("T")

_URGENT_SECONDS = 1.0
_MOST_RECORDS_LOST = 1000  # A larger number in active.json is an edit.

log = logging.getLogger("inspkg")


def is_station(folder: Path) -> bool:
    return any((folder / journal.FOLDER).glob("*.json"))


def station_around(folder: Path) -> Path | None:
    """The station that is this folder, or that this folder lies in."""
    return next(filter(is_station, (folder, *folder.parents)), None)


class Station:
    """A snapshot of a station. Change it only inside `Station.change`."""

    def __init__(self, folder: Path) -> None:
        self.folder = _existing(folder)
        self.pointer = Pointer(folder)  # first, so that it cannot be newer than the journal
        self.journal = Journal(folder)
        if not self.journal.records:
            raise JournalLost(folder, "none of its records can be read")
        if 0 < self.pointer.record - self.journal.newest <= _MOST_RECORDS_LOST:
            self.journal.newest = self.pointer.record
        first = self.journal.records[0]
        empty = State(first.registry, first.site, self.journal.key.id)
        self.state = reduce(State.after, self.journal.records, empty)
        self.roster = self._read_roster()
        self.finished: Record | None = None  # a switch that was cut short until `recover`
        if self.journal.newest not in self.journal.numbered:
            self._take_lost_end_from_pointer()
        if self.journal.enrolled is None:
            self._take_lost_format_from_packages()

    @classmethod
    def create(cls, folder: Path, site: str, roster: Roster, invitation: str | None = None) -> Self:
        leftovers = {"keys", journal.FOLDER, reserve.FOLDER, POINTER_FILE}  # of an earlier attempt
        if is_station(folder) or {path.name for path in folder.glob("*")} - leftovers:
            raise BadInput(f"{folder} is not empty.", "Give the station a folder of its own.")
        return cls.begin(folder, site, roster, invitation)

    @classmethod
    def begin(cls, folder: Path, site: str, roster: Roster, invitation: str | None) -> Self:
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
            act=records.Enrolled(journal.FORMAT, key.public.pem, roster.founders, invitation),
            before=(),
            active=(),
        )
        disk.write_new(journal.record_path(folder, 1), encode(Signed.by(key, record)) + b"\n")
        return cls(folder)

    @classmethod
    def change(
        cls, folder: Path, purpose: str, work: Callable[[Self], T], *, urgent: bool = False
    ) -> T:
        """Do `work` on the station as it is now, and again if another command commits first.

        The lock only saves such repeats: over a share it may exclude nobody. So urgent work does
        not wait for it.
        """
        with ExitStack() as held:
            lock = locked(_existing(folder) / ".lock", purpose, _URGENT_SECONDS if urgent else None)
            try:
                held.enter_context(lock)
            except (LockHeld, OSError) as error:
                if not urgent:
                    raise
                if isinstance(error, LockHeld):
                    log.warning("%s The %s goes ahead without the lock.", error.cause, purpose)
            overtaken_at = 0
            while True:
                station = cls(folder)
                try:
                    station.recover()
                    done = work(station)
                    break
                except Overtaken:
                    if station.journal.newest == overtaken_at:  # A share still shows the old list.
                        raise
                    overtaken_at = station.journal.newest
            with suppress(OSError):
                reserve.fill(folder)
            return done

    @classmethod
    def recovered(cls, folder: Path) -> Self:
        """Open a station, first finishing a switch that was cut short."""
        station = cls(folder)
        if station.pointer_is_current:
            return station
        return cls.change(folder, "recovery", lambda station: station, urgent=True)

    @property
    def pointer_is_current(self) -> bool:
        switch = self.state.last_switch
        if self.pointer.record > 0 and self.pointer.record not in self.journal.numbered:
            is_known = self.pointer.record <= self.journal.newest
            switch = Switch(self.pointer.record, switch.releases) if is_known else switch
        return self.pointer.shows(switch)

    @property
    def switch_was_cut_short(self) -> bool:
        """Whether active.json still shows what ran before the last switch."""
        return not self.pointer_is_current and self.pointer.shows(self.state.switch_before)

    @property
    def unfinished_switch(self) -> Record | None:
        signed = self.journal.numbered.get(self.state.last_switch.record)
        return signed.unverified(Record) if signed and self.switch_was_cut_short else None

    @property
    def journal_damage(self) -> str | None:
        damaged = self.journal.damaged
        return (
            f"These journal records are damaged or missing: {listing(damaged)}."
            if damaged
            else None
        )

    @property
    def unrecorded_damage(self) -> Checked | None:
        if (damage := self.journal_damage) is None:
            return None
        lost = tuple(self.journal.damaged) if self.state.format > 1 else ()
        finding = Checked((damage,), (), lost)
        return None if any(record.act == finding for record in self.journal.records) else finding

    def key(self) -> PrivateKey:
        key = PrivateKey.read(self.folder / KEY_FILE)
        if key.public.id != self.state.station:
            raise Refused(f"{self.folder / KEY_FILE} is not this station's key.")
        return key

    def release_folder(self, release: Release) -> Path:
        return self.folder / "releases" / release.sha256

    def verify(self, release: Release) -> Package:
        return verify_folder(self.release_folder(release), self._exporter_key, release)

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
            self.commit(Learned(tuple(new), revoked))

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
        since = {each.release: each.since for each in self.state.active.values()}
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
            active=tuple(Active(release, since.get(release, time)) for release in in_order),
        )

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

    def _read_roster(self) -> Roster:
        enrolled = self.journal.enrolled
        roster = Roster(self.state.registry, enrolled.founders if enrolled else ())
        for record in self.journal.records:
            updates = record.act.updates if isinstance(record.act, Learned) else ()
            for update in roster.lacking(updates):
                try:
                    roster.take(update)
                except Refused as error:  # It may rest on an update in a damaged record.
                    if isinstance(error, NeedsNewerInspkg) or not self.journal.damaged:
                        raise
        return roster

    def _exporter_key(self, key_id: str) -> PublicKey | None:
        """If a key was lost with its record, the seal that the station signed vouches alone."""
        if key_id not in self.roster.keys and self.journal.damaged:
            return None
        return self.roster.exporter_key(key_id)

    def _take_lost_end_from_pointer(self) -> None:
        """The last record may have been a rollback, and only active.json can tell."""
        last = self.journal.records[-1]
        if self.pointer_is_current or self.switch_was_cut_short:
            return
        known = {r.sha256: r for record in self.journal.records for r in record.releases}
        unknown = JournalLost(self.folder, f"{POINTER_FILE} does not say what its last record did")
        try:
            releases = [known.get(e.sha256) or self._found(e.sha256) for e in self.pointer.entries]
        except (Refused, BadInput) as error:
            raise unknown from error
        switch = Switch(self.pointer.record, releases)
        if not last.number < switch.record <= self.journal.newest or not self.pointer.shows(switch):
            raise unknown
        self.state = self.state.after_lost_switch(switch, last.time)

    def _take_lost_format_from_packages(self) -> None:
        for release in self.state.releases:
            with suppress(Refused):
                at_least = self.verify(release).manifest.format
                self.state = replace(self.state, format=max(self.state.format, at_least))

    def _found(self, sha256: str) -> Release:
        folder = self.folder / "releases" / sha256
        return read_folder(folder, self.roster.exporter_key, sha256).release


def _reserve_kept(act: Act) -> int:
    """How many pieces of the reserve a record must leave. Only going back may use them all."""
    if isinstance(act, records.RolledBack | records.Restored | records.Pruned):
        return 0
    if isinstance(act, records.ChangedOver | records.Withdrawn | Learned):
        return reserve.PIECES // 2
    return reserve.PIECES


def _existing(folder: Path) -> Path:
    if not is_station(folder):
        raise BadInput(
            f"{folder} is not a station's folder, or cannot be reached.",
            "A station's folder holds active.json and journal.",
        )
    return folder
