"""Keeps a station's active release loaded. It never falls back on one that was switched off."""

import logging
import threading
from pathlib import Path

from inspkg.loaded import Loaded
from inspkg_packager.errors import InspkgError
from inspkg_packager.station.folder import Station
from inspkg_packager.station.presence import Presence

log = logging.getLogger("inspkg")


class Follower:
    def __init__(self, folder: Path, name: str | None) -> None:
        station = Station(folder)
        self._folder, self._name, self._is_named = folder, station.state.choose(name), bool(name)
        self.site, self._journal = station.state.site, station.journal
        self._lock = threading.Lock()
        self._loaded: Loaded | None = None
        self.presence = Presence(folder)
        self._load()

    def current(self) -> Loaded:
        with self._lock:
            # A vanished folder must not look like "no news".
            quiet = not self._journal.next_path.exists() and self._journal.last_path.exists()
            return self._loaded if self._loaded and quiet else self._load()

    def _load(self) -> Loaded:
        loaded, self._loaded = self._loaded, None
        try:
            station = Station(self._folder)
            station.pointer.check_not_ahead()
            self._follow_changeovers(station)
            release = station.state.active[station.state.choose(self._name)].release
            provider = station.state.provider
            if loaded is None or (loaded.package.release, loaded.provider) != (release, provider):
                loaded = Loaded(station.verify(release), station.release_folder(release), provider)
        except (InspkgError, OSError):
            self.presence.withdraw()
            raise
        try:
            self.presence.announce(release)
        except OSError as error:
            log.warning("`status` will not show that %s is running: %s", release, error)
        self._loaded = loaded
        return loaded

    def _follow_changeovers(self, station: Station) -> None:
        """Only to an inspection that took the place of ours, never to one that ran beside it."""
        for record in station.journal.records[len(self._journal.records) :]:
            if not self._is_named and self._name in record.stopped and len(record.started) == 1:
                self._name = record.started[0]
        self._journal = station.journal
