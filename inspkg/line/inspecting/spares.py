"""Keeps the packages loaded that a rollback or a changeover would start, so that no part waits."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from inspkg.line.inspecting.loaded_release import LoadedRelease
from inspkg_gates.engine.providers import CPU
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.base.references import Release
from inspkg_packager.package.verification import Package
from inspkg_packager.station.snapshot import StationSnapshot

log = logging.getLogger("inspkg")

SPARE_MB = 500  # of model files, for all spare packages together
_MOST_SPARES = 4
_DELAY_SECONDS = 1.0  # A short script then loads nothing, and the parts after a switch come first.


class _Stamp(NamedTuple):
    """Changes when a file is written or replaced."""

    size: int
    written: int
    inode: int


@dataclass(frozen=True)
class Tested:
    """A package in memory, and what it was loaded for and from."""

    loaded: LoadedRelease
    station: str  # the id of its key
    stamps: dict[str, _Stamp]  # of the package's files

    @property
    def release(self) -> Release:
        """Return the name of the package."""
        return self.loaded.package.release

    @property
    def size(self) -> int:
        """Return the size of the model's files, in bytes."""
        return sum(self.stamps[name].size for name in self.loaded.package.model_files)

    def fits(self, station: StationSnapshot) -> bool:
        """Say whether it was loaded for this station, with the provider that is set there now."""
        state = station.state
        return (self.station, self.loaded.provider) == (state.station, state.provider)

    def is_intact(self, station: StationSnapshot) -> bool:
        """Say whether its files are still those that were verified."""
        with suppress(OSError):
            return self.stamps == _stamps(self.loaded.package, station.release_folder(self.release))
        return False


def load(station: StationSnapshot, package: Package) -> Tested:
    """Load an installed package that was just verified, and run its self-test."""
    folder = station.release_folder(package.release)
    stamps = _stamps(package, folder)
    loaded = LoadedRelease(package, folder, station.state.provider)
    return Tested(loaded=loaded, station=station.state.station, stamps=stamps)


class Spares:
    """Loads spare packages in the background. It never decides which package is used."""

    def __init__(self, megabytes: float) -> None:
        self._most_bytes = megabytes * 10**6
        self._lock = threading.Lock()
        self._ready: dict[Release, Tested] = {}
        self._wanted: list[Release] = []
        self._not_on_cpu: set[tuple[Release, str | None]] = set()  # with the station's provider
        self._timer: threading.Timer | None = None
        # Python waits for this thread when it ends. Ending inside onnxruntime would crash.
        self._loader = ThreadPoolExecutor(1, "spares")

    def take(self, station: StationSnapshot, release: Release) -> Tested | None:
        """Return a package if it is ready, and can still be trusted."""
        with self._lock:
            spare = self._ready.pop(release, None)
        return spare if spare and spare.fits(station) and spare.is_intact(station) else None

    def prepare(self, station: StationSnapshot, wanted: list[Release], left: Tested | None) -> None:
        """Keep only these packages, and load the missing ones. `left` was in use until now."""
        with self._lock:
            provider = station.state.provider
            on_cpu = [each for each in wanted if (each, provider) not in self._not_on_cpu]
            self._wanted = on_cpu[:_MOST_SPARES] if self._most_bytes else []
            known = self._ready | ({left.release: left} if left else {})
            self._ready = {}
            for release in self._wanted:
                if release in known and known[release].fits(station):
                    self._keep(known[release])
            if self._timer:
                self._timer.cancel()
            if len(self._ready) < len(self._wanted):
                self._timer = threading.Timer(_DELAY_SECONDS, self._start_loading, [station])
                self._timer.daemon = True
                self._timer.start()

    def close(self) -> None:
        """Release all spare packages and their files."""
        with self._lock:
            self._wanted = []
            self._ready = {}
            if self._timer:
                self._timer.cancel()
        self._loader.shutdown(cancel_futures=True)

    def _start_loading(self, station: StationSnapshot) -> None:
        with suppress(RuntimeError):  # The program is ending.
            for release in self._wanted:
                self._loader.submit(self._load, station, release)

    def _load(self, station: StationSnapshot, release: Release) -> None:
        if release in self._ready or release not in self._wanted:
            return
        try:
            files = (station.release_folder(release) / "model").rglob("*")
            if not self._has_room(sum(file.stat().st_size for file in files if file.is_file())):
                return
            package = station.verify(release)
            if not _runs_on_cpu(package, station.state.provider):
                self._not_on_cpu.add((release, station.state.provider))
                return
            spare = load(station, package)
            with self._lock:
                if release in self._wanted:
                    self._keep(spare)
        except (InspkgError, OSError, MemoryError) as error:
            log.warning("%s is not ready for a quick switch. %s", release, error)

    def _keep(self, spare: Tested) -> None:
        loaded = spare.loaded
        if self._has_room(spare.size) and _runs_on_cpu(loaded.package, loaded.provider):
            self._ready[spare.release] = spare

    def _has_room(self, size: int) -> bool:
        return size + sum(each.size for each in list(self._ready.values())) <= self._most_bytes


def _runs_on_cpu(package: Package, provider: str | None) -> bool:
    """A spare on a GPU could take the memory that the running package needs."""
    return (provider or package.manifest.runtime.provider) == CPU


def _stamps(package: Package, folder: Path) -> dict[str, _Stamp]:
    stats = {name: (folder / name).stat() for name in package.files}
    return {name: _Stamp(s.st_size, s.st_mtime_ns, s.st_ino) for name, s in stats.items()}
