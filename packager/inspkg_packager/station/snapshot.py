"""What a station's folder says at one moment, also where parts of it are damaged."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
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
from inspkg_packager.station.files import journal
from inspkg_packager.station.files.journal import Journal, JournalLost
from inspkg_packager.station.files.pointer import POINTER_FILE, Pointer
from inspkg_packager.station.files.trust_copy import lost_trust_records
from inspkg_packager.station.rules.state import RunningSet, StationState

_MOST_RECORDS_LOST = 1000  # A larger number in active.json is an edit.


def is_station(folder: Path) -> bool:
    return any((folder / journal.FOLDER).glob("*.json"))


def station_around(folder: Path) -> Path | None:
    """The station that is this folder, or that this folder lies in."""
    return next(filter(is_station, (folder, *folder.parents)), None)


def existing_station(folder: Path) -> Path:
    if not is_station(folder):
        raise BadInput(
            f"{folder} is not a station's folder, or cannot be reached.",
            "A station's folder holds active.json and journal.",
        )
    return folder


class StationSnapshot:
    """A station's journal, state and releases. It writes nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = existing_station(folder)
        self.pointer = Pointer(folder)  # first, so that it cannot be newer than the journal
        self.journal = Journal(folder)
        if not self.journal.records:
            raise JournalLost(folder, "none of its records can be read")
        newest_file = self.journal.newest
        if 0 < self.pointer.record - newest_file <= _MOST_RECORDS_LOST:
            self.journal.newest = self.pointer.record
        first = self.journal.records[0]
        empty = StationState(first.registry, first.site, self.journal.key.id)
        self.state = reduce(StationState.after, self.journal.records, empty)
        copied = lost_trust_records(folder, self.journal)
        for record in copied:
            self.state = self.state.knowing(record)
        self.roster = self._read_roster(
            sorted([*self.journal.records, *copied], key=lambda r: r.number)
        )
        if self.journal.ends_in_damage and not self._take_lost_end_from_pointer():
            self.journal.newest = newest_file
        if self.journal.enrolled is None:
            self._take_lost_format_from_packages()

    def refreshed(self) -> Self:
        """Return the station as it is now. A journal is read again only if it has changed."""
        is_same = Pointer(self.folder).text == self.pointer.text and self.journal.is_unchanged()
        return self if is_same and not self.journal.damaged else type(self)(self.folder)

    def assume_updates(self, updates: Iterable[Signed]) -> None:
        """Act as if the station had these updates, for a preview. Nothing is written."""
        if learned := self._take_into_roster(updates):
            self.state = self.state.after_updates(learned)

    @property
    def pointer_is_current(self) -> bool:
        lineup, claimed = self.state.last_switch, self.pointer.record
        if 0 < claimed <= self.journal.newest and claimed not in self.journal.numbered:
            lineup = RunningSet(claimed, lineup.releases)  # The record of that switch is damaged.
        return self.pointer.shows(lineup)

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
        if self.state.format < 2 and self.journal.ends_in_damage:
            return None  # An older inspkg could never read a record behind it, even after a repair.
        lost = tuple(self.journal.damaged) if self.state.format > 1 else ()
        finding = Checked((damage,), (), lost)
        return None if any(record.act == finding for record in self.journal.records) else finding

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

    def _take_into_roster(self, updates: Iterable[Signed]) -> Learned | None:
        if not (new := self.roster.lacking(updates)):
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
                except Refused as error:  # It may rest on an update in a damaged record.
                    if isinstance(error, NeedsNewerInspkg) or not self.journal.damaged:
                        raise
        return roster

    def _exporter_key(self, key_id: str) -> PublicKey | None:
        """If a key was lost with its record, the seal that the station signed vouches alone."""
        if key_id not in self.roster.keys and self.journal.damaged:
            return None
        return self.roster.exporter_key(key_id)

    def _take_lost_end_from_pointer(self) -> bool:
        """The last record may have been a rollback, and only active.json can tell.

        False if it names a blocked release. It then counts as edited, and is put right.
        """
        last, pointer = self.journal.records[-1], self.pointer
        named = {entry.sha256 for entry in pointer.entries}
        is_same = bool(named) and named == {release.sha256 for release in self.state.releases}
        if is_same or self.pointer_is_current or self.switch_was_cut_short:
            return True
        known = {r.sha256: r for record in self.journal.records for r in record.releases}
        unknown = JournalLost(self.folder, f"{POINTER_FILE} does not say what its last record did")
        try:
            releases = [known.get(e.sha256) or self._found(e.sha256) for e in pointer.entries]
        except (Refused, BadInput) as error:
            raise unknown from error
        if not last.number < pointer.record <= self.journal.newest:
            raise unknown
        if any(map(self.state.is_blocked, set(releases).difference(self.state.releases))):
            return False
        self.state = self.state.after_lost_switch(RunningSet(pointer.record, releases), last.time)
        return True

    def _take_lost_format_from_packages(self) -> None:
        for release in self.state.releases:
            with suppress(Refused):
                at_least = self.verify(release).manifest.format
                self.state = replace(self.state, format=max(self.state.format, at_least))

    def _found(self, sha256: str) -> Release:
        folder = self.folder / "releases" / sha256
        return read_folder(folder, self.roster.exporter_key, sha256).release
