"""Keeps a station's active package loaded. It never uses a package that was switched off."""

import logging
import threading
from bisect import bisect
from datetime import datetime
from pathlib import Path

from inspkg.line.inspecting.loaded_release import LoadedRelease
from inspkg.line.inspecting.spares import Spares, Tested, load
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.base.references import Release
from inspkg_packager.station.files.presence import Presence
from inspkg_packager.station.snapshot import StationSnapshot

log = logging.getLogger("inspkg")


class Follower:
    """Follows one inspection of a station through each apply, rollback and changeover."""

    def __init__(self, folder: Path, name: str | None, spare_mb: float) -> None:
        self._station = StationSnapshot(folder)
        self.name = name  # None until an inspection runs
        self._is_named = bool(name)
        self._running = set(self._station.state.active)  # the last inspections that ran
        self._lock = threading.Lock()
        self.loaded: LoadedRelease | None = None  # The station may have switched it off.
        self._tested: Tested | None = None  # the same package, with what it was loaded from
        self._spares = Spares(spare_mb)
        self._presence = Presence(folder)
        if damage := self._station.journal_damage:
            log.warning("%s The inspection continues. Tell an engineer.", damage)

    @property
    def site(self) -> str:
        """Return the name of the station's site."""
        return self._station.state.site

    @property
    def last_switch(self) -> int:
        """Return the number of the last record that changed what runs."""
        return self._station.state.last_switch.record

    def inspections_at(self, time: datetime) -> list[str]:
        """Return the inspections that ran at a time, by the clocks that wrote the journal."""
        earlier = (each for each in reversed(self._station.journal.records) if each.time <= time)
        record = next(earlier, None)
        return [release.inspection for release in record.releases] if record else []

    def is_revoked(self, release: Release) -> bool:
        """Say whether the station knows that a package is revoked."""
        return bool(self._station.roster.revocation(release))

    @property
    def is_behind(self) -> bool:
        """Say whether the station's journal has changed since it was read."""
        return not self._station.journal.is_unchanged()

    @property
    def up_to_date(self) -> LoadedRelease | None:
        """Return the active package if it is already loaded. This never waits."""
        loaded = self.loaded
        # Another thread may catch up with the station between these two questions.
        return loaded if not self.is_behind and loaded is self.loaded else None

    def current(self) -> LoadedRelease:
        """Return the active package. If the station has switched, load the new package first."""
        with self._lock:
            return self.up_to_date or self._load()

    def close(self) -> None:
        """Release the model's files, and stop showing in the station's status."""
        with self._lock:
            if self.loaded:
                self.loaded.close()
            self._spares.close()
            self._presence.withdraw()

    def _load(self) -> LoadedRelease:
        left = self._tested
        self.loaded = self._tested = None  # If the loading fails, the old package must not be used.
        try:
            if self.is_behind:
                self._reopen()
            station = self._station
            self.name = station.state.choose(self.name)
            release = station.state.active[self.name].release
            if left and left.release == release and left.fits(station):
                tested = left
            else:
                tested = self._spares.take(station, release) or load(
                    station, station.verify(release)
                )
        except (InspkgError, OSError):
            self._presence.withdraw()
            self._spares.prepare(self._station, [], None)
            raise
        self._spares.prepare(station, self._next_releases(self.name), left)
        try:
            self._presence.announce(release)
        except OSError as error:
            log.warning(
                "The station's status will not show that this program runs %s. "
                "The inspection continues. The cause is: %s",
                release,
                error,
            )
        self._tested = tested
        self.loaded = tested.loaded
        return tested.loaded

    def _next_releases(self, name: str) -> list[Release]:
        """List what a rollback or a changeover could give this program, with the rollback first."""
        state = self._station.state
        spares = (each for each in state.spares if each.inspection == name or not self._is_named)
        standby_first = sorted(spares, key=lambda each: each not in state.standby.values())
        return list(dict.fromkeys(filter(None, (state.rollback_target(name), *standby_first))))

    def _reopen(self) -> None:
        """Read the station again, and go through each switch since the last reading."""
        station = self._station.followed()
        old_journal = self._station.journal
        last = old_journal.records[-1].number
        if station.journal.hash_of(last) == old_journal.hash_of(last):
            records = station.journal.records
            for record in records[bisect(records, last, key=lambda each: each.number) :]:
                self._follow({release.inspection for release in record.releases})
        else:  # The folder was created again or restored, so our presence note is gone.
            self._presence.withdraw()
        self._follow({release.inspection for release in station.state.releases})
        self._station = station

    def _follow(self, running: set[str]) -> None:
        """If no name was given, move to an inspection that replaced ours.

        Never move to an inspection that already ran beside ours.
        """
        started = running - self._running
        stopped = self._running - running
        if not self._is_named and self.name in stopped and len(started) == 1:
            (self.name,) = started
        if running:
            self._running = running
