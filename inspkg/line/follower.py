"""Keeps a station's active release loaded. It never falls back on one that was switched off."""

import logging
import threading
from pathlib import Path

from inspkg.line.loaded_release import LoadedRelease
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.station.files.presence import Presence
from inspkg_packager.station.folder import Station

log = logging.getLogger("inspkg")


class Follower:
    def __init__(self, folder: Path, name: str | None) -> None:
        self._folder = folder
        self._station = Station(folder)
        self._name = self._station.state.choose(name)
        self._is_named = bool(name)
        self._running = set(self._station.state.active)  # the last inspections that ran
        self._lock = threading.Lock()
        self._loaded: LoadedRelease | None = None
        self.presence = Presence(folder)
        if damage := self._station.journal_damage:
            log.warning("%s Inspection goes on. Tell an engineer.", damage)
        self._load()

    @property
    def site(self) -> str:
        return self._station.state.site

    def current(self) -> LoadedRelease:
        with self._lock:
            if self._loaded and self._station.journal.is_unchanged():
                return self._loaded
            return self._load()

    def _load(self) -> LoadedRelease:
        loaded, self._loaded = self._loaded, None
        try:
            station = self._station if self._station.journal.is_unchanged() else self._reopen()
            release = station.state.active[station.state.choose(self._name)].release
            provider = station.state.provider
            if loaded is None or (loaded.package.release, loaded.provider) != (release, provider):
                loaded = LoadedRelease(
                    station.verify(release), station.release_folder(release), provider
                )
        except (InspkgError, OSError):
            self.presence.withdraw()
            raise
        try:
            self.presence.announce(release)
        except OSError as error:
            log.warning("`status` will not show that %s is running: %s", release, error)
        self._loaded = loaded
        return loaded

    def _reopen(self) -> Station:
        """With no name, follow to an inspection that took our place, never to one beside it."""
        before, station = self._station, Station(self._folder)
        last = before.journal.records[-1].number
        if station.journal.hash_of(last) == before.journal.hash_of(last):
            later = (record for record in station.journal.records if record.number > last)
            steps = [record.releases for record in later]
        else:  # It was made anew or restored, and our note has gone with the old folder.
            self.presence.withdraw()
            steps = []
        for releases in (*steps, station.state.releases):
            running = {release.inspection for release in releases}
            started = running - self._running
            if not self._is_named and self._name in self._running - running and len(started) == 1:
                (self._name,) = started
            self._running = running or self._running
        self._station = station
        return station
