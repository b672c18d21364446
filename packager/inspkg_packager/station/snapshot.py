"""Reads a station's folder at one moment, even if parts of the folder are damaged."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Self

from inspkg_packager.base.errors import BadInput, NeedsNewerInspkg, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.package.manifest import THRESHOLDS
from inspkg_packager.package.verification import Package, read_folder, verify_folder
from inspkg_packager.protocol import records
from inspkg_packager.protocol.records import Checked, Learned, Record
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.trust import Roster
from inspkg_packager.station.errors import JournalLost, NotAStation
from inspkg_packager.station.files import journal
from inspkg_packager.station.files.journal import Journal
from inspkg_packager.station.files.pointer import POINTER_FILE, Pointer
from inspkg_packager.station.files.trust_copy import lost_trust_records
from inspkg_packager.station.rules.journal_state import RunningSet
from inspkg_packager.station.rules.state import StationState

_MOST_RECORDS_LOST = 1000  # If active.json is further ahead than this, it was edited.
_QUOTED_CHARACTERS = 500


def is_station(folder: Path) -> bool:
    """Return whether a folder has a journal."""
    return any((folder / journal.FOLDER).glob("*.json"))


def station_around(folder: Path) -> Path | None:
    """Return this folder or its nearest parent that is a station, if there is one."""
    return next(filter(is_station, (folder, *folder.parents)), None)


def existing_station(folder: Path) -> Path:
    """Return the folder, or refuse a folder that is not a station."""
    if not is_station(folder):
        raise NotAStation(folder)
    return folder


class StationSnapshot:
    """A station's journal, state and packages. This class writes nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = existing_station(folder)
        self.pointer = Pointer(folder)  # first, so that it cannot be newer than the journal
        self.journal = Journal(folder)
        if not self.journal.records:
            raise JournalLost(folder, "none of its records can be read")
        newest_file = self.journal.newest
        if 0 < self.pointer.record - newest_file <= _MOST_RECORDS_LOST:
            self.journal.newest = self.pointer.record  # The newest records are missing.
        first = self.journal.records[0]
        empty = StationState(first.registry, first.site, self.journal.key.id)
        self.state = reduce(StationState.after, self.journal.records, empty)
        copied = lost_trust_records(folder, self.journal)
        for record in copied:
            self.state = self.state.after_trust_copy(record)
        known = sorted([*self.journal.records, *copied], key=lambda record: record.number)
        self.roster = self._read_roster(known)
        if self.journal.ends_in_damage and not self._take_lost_end_from_pointer():
            self.journal.newest = newest_file
        if self.journal.enrolled is None:
            self._take_lost_format_from_packages()

    def refreshed(self) -> Self:
        """Return the station as it is now. A journal is read again only if it has changed."""
        is_same = Pointer(self.folder).text == self.pointer.text and self.journal.is_unchanged()
        return self if is_same and not self.journal.damaged else type(self)(self.folder)

    def followed(self) -> Self:
        """Return the station as it is now, for a line program. It reads only the new records.

        So it does not notice new damage inside an old record. Each command that opens the station
        does, and the program keeps what that record said.
        """
        pointer = Pointer(self.folder)
        longer = None
        with suppress(OSError):
            longer = self.journal.with_new_records()
        if longer is None or pointer.record > longer.newest:
            return type(self)(self.folder)
        new_records = longer.records[len(self.journal.records) :]
        station = copy(self)
        station.pointer = pointer
        station.journal = longer
        station.state = reduce(StationState.after, new_records, self.state)
        if any(isinstance(record.act, Learned) for record in new_records):
            station.roster = station._read_roster(longer.records)
        return station

    def assume_updates(self, updates: Iterable[Signed]) -> None:
        """Act as if the station had these updates, for a preview. Nothing is written."""
        if learned := self._take_into_roster(updates):
            self.state = self.state.after_updates(learned)

    @property
    def pointer_is_current(self) -> bool:
        """Return whether active.json matches the journal."""
        switch = self.state.last_switch
        claimed = self.pointer.record
        if 0 < claimed <= self.journal.newest and claimed not in self.journal.numbered:
            switch = RunningSet(claimed, switch.releases)  # The record of that switch is damaged.
        return self.pointer.shows(switch)

    @property
    def switch_was_cut_short(self) -> bool:
        """Return whether active.json still shows what ran before the last switch."""
        return not self.pointer_is_current and self.pointer.shows(self.state.switch_before)

    @property
    def unfinished_switch(self) -> Record | None:
        """Return the record of a switch that was interrupted before active.json was written."""
        signed = self.journal.numbered.get(self.state.last_switch.record)
        return signed.unverified(Record) if signed and self.switch_was_cut_short else None

    @property
    def journal_damage(self) -> str | None:
        """Return a sentence that lists the damaged records, or None if there are none."""
        if damaged := self.journal.damaged:
            # Journals store this sentence, and it is compared with them. Do not change it.
            return f"These journal records are damaged or missing: {listing(damaged)}."
        return None

    @property
    def unrecorded_damage(self) -> Checked | None:
        """Return the event that reports the journal's damage, if it still must be recorded."""
        damage = self.journal_damage
        if damage is None:
            return None
        if self.state.is_format_1 and self.journal.ends_in_damage:
            return None  # An older inspkg could never read a later record, even after a repair.
        lost = () if self.state.is_format_1 else tuple(self.journal.damaged)
        finding = Checked(problems=(damage,), failed=(), lost=lost)
        return None if any(record.act == finding for record in self.journal.records) else finding

    def release_folder(self, release: Release) -> Path:
        """Return the folder of an installed package."""
        return self.folder / "releases" / release.sha256

    def verify(self, release: Release) -> Package:
        """Verify the files of an installed package, and return it with this site's thresholds."""
        package = verify_folder(self.release_folder(release), self._exporter_key, release)
        return package.for_site(self.state.site)

    def damage(self, release: Release) -> str | None:
        """Return what is wrong with a package's files, or None.

        Edited thresholds are quoted, so that the journal shows what the line may have used.
        """
        try:
            self.verify(release)
        except Refused as error:
            path = self.release_folder(release) / THRESHOLDS
            if THRESHOLDS not in error.cause or not path.is_file():
                return error.cause
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                content = " ".join(file.read(_QUOTED_CHARACTERS).split())
            return f"{error.cause} The file now contains: {content}"
        return None

    def _take_into_roster(self, updates: Iterable[Signed]) -> Learned | None:
        """Add the new updates to the roster, and return the event that reports them."""
        new = self.roster.lacking(updates)
        if not new:
            return None
        for update in new:
            self.roster.take(update)
        revoked = tuple(each for each in self.roster.revoked if each not in self.state.revoked)
        return Learned(updates=tuple(new), revoked=revoked)

    def _read_roster(self, known: Sequence[Record]) -> Roster:
        founders = known[0].act.founders if isinstance(known[0].act, records.Enrolled) else ()
        roster = Roster(self.state.registry, founders)
        for record in known:
            updates = record.act.updates if isinstance(record.act, Learned) else ()
            for update in roster.lacking(updates):
                try:
                    roster.take(update)
                except Refused as error:  # It may depend on an update in a damaged record.
                    if isinstance(error, NeedsNewerInspkg) or not self.journal.damaged:
                        raise
        return roster

    def _exporter_key(self, key_id: str) -> PublicKey | None:
        """Return the key that signed a package, or None if it was lost with a damaged record.

        The package's seal is then enough, because the station has signed that seal.
        """
        if key_id not in self.roster.keys and self.journal.damaged:
            return None
        return self.roster.exporter_key(key_id)

    def _take_lost_end_from_pointer(self) -> bool:
        """Work out from active.json what the damaged last record did. It may be a rollback.

        Return False if active.json names a blocked package. The file then counts as edited, and
        will be corrected.
        """
        last = self.journal.records[-1]
        pointer = self.pointer
        named = {entry.sha256 for entry in pointer.entries}
        is_same = bool(named) and named == {release.sha256 for release in self.state.releases}
        if is_same or self.pointer_is_current or self.switch_was_cut_short:
            return True
        known = {
            release.sha256: release
            for record in self.journal.records
            for release in record.releases
        }
        unknown = JournalLost(
            self.folder, f"{POINTER_FILE} does not say what the last record changed"
        )
        try:
            releases = [
                known.get(entry.sha256) or self._release_on_disk(entry.sha256)
                for entry in pointer.entries
            ]
        except (Refused, BadInput) as error:
            raise unknown from error
        if not last.number < pointer.record <= self.journal.newest:
            raise unknown
        started = set(releases).difference(self.state.releases)
        if any(self.state.is_blocked(release) for release in started):
            return False
        self.state = self.state.after_lost_switch(RunningSet(pointer.record, releases), last.time)
        return True

    def _take_lost_format_from_packages(self) -> None:
        """Work out the station's format from its packages, as the first record is damaged."""
        for release in self.state.releases:
            with suppress(Refused):
                at_least = self.verify(release).manifest.format
                self.state = replace(self.state, format=max(self.state.format, at_least))

    def _release_on_disk(self, sha256: str) -> Release:
        folder = self.folder / "releases" / sha256
        return read_folder(folder, self.roster.exporter_key, sha256).release
