"""For line programs: a verified, self-tested release that inspects images."""

import logging
import threading
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import msgspec

from inspkg_gates.images import Color, adopt_array, read_image_file
from inspkg_gates.parts import part_decision, view_fault
from inspkg_gates.pixels import Array, NoResult
from inspkg_gates.self_test import load_tested
from inspkg_gates.tasks.reading import Box
from inspkg_packager.errors import InspkgError
from inspkg_packager.keys import PublicKey
from inspkg_packager.manifest import Release
from inspkg_packager.model_signature import only
from inspkg_packager.package import Package, verify_file
from inspkg_packager.station.folder import Station
from inspkg_packager.station.presence import Presence
from inspkg_packager.thresholds import Decision, decide

log = logging.getLogger("inspkg")

Image = str | Path | bytes | Array


class Result(msgspec.Struct, frozen=True):
    decision: Decision
    score: float | None = None
    boxes: tuple[Box, ...] = ()
    peak: tuple[float, float] | None = None  # x and y of the hottest spot in a map or mask
    class_scores: dict[str, float] = {}
    error: str | None = None
    inspection: str | None = None  # these three name the package that decided
    version: int | None = None
    sha256: str | None = None


class PartResult(msgspec.Struct, frozen=True):
    decision: Decision
    views: dict[str, Result]
    error: str | None = None


class Loaded:
    """One release in memory."""

    def __init__(self, package: Package, folder: Path, *, for_batches: bool = False) -> None:
        self.package = package
        self._pipeline = load_tested(package, folder, for_batches=for_batches)
        self._named = (package.release.inspection, package.release.version, package.release.sha256)

    def inspect(self, image: Image, color: Color | None = None) -> Result:
        thresholds = self.package.thresholds
        try:
            reading = self._pipeline.read(self._pixels(image, color))
        except NoResult as error:
            return self.failed(str(error))
        decision = decide(thresholds, reading.score, reading.classes)
        found = (tuple(reading.boxes(thresholds)), reading.peak, reading.classes)
        return Result(decision, reading.score, *found, None, *self._named)

    def failed(self, why: str) -> Result:
        return Result(Decision.ERROR, None, (), None, {}, why, *self._named)

    def merge(self, views: list[tuple[str, Result]]) -> PartResult:
        spec = self.package.manifest.recipe.part
        decision = part_decision(spec, [(view, result.decision) for view, result in views])
        fault = view_fault(spec, [view for view, _ in views])
        return PartResult(decision, dict(views), fault if views else "The part has no views.")

    def _pixels(self, image: Image, color: Color | None) -> Array:
        if isinstance(image, str | Path):
            return self._pipeline.decode(read_image_file(Path(image)))
        if isinstance(image, bytes):
            return self._pipeline.decode(image)
        return adopt_array(image, color, self._pipeline.recipe.image)


class Inspector:
    """Open one with `from_station` or `from_package`. It may be shared between threads.

    An image that cannot be inspected gives ERROR, never an exception and never a pass.
    """

    def __init__(self, source: "Loaded | _Follower", cleanup: ExitStack) -> None:
        self._source, self._cleanup = source, cleanup

    @classmethod
    def from_station(cls, folder: str | Path, name: str | None = None) -> Self:
        """Run a station's active release, and follow each apply and rollback between parts."""
        follower, cleanup = _Follower(Path(folder).absolute(), name), ExitStack()
        cleanup.callback(follower.presence.withdraw)
        return cls(follower, cleanup)

    @classmethod
    def from_package(cls, file: str | Path, key: str | Path) -> Self:
        """Run one package, which the owner of the public key in the file `key` must have signed."""
        with ExitStack() as cleanup:
            scratch = TemporaryDirectory(prefix="inspkg-", ignore_cleanup_errors=True)
            folder = Path(cleanup.enter_context(scratch))
            package = verify_file(Path(file), only(PublicKey.read(Path(key))), folder)
            return cls(Loaded(package, folder), cleanup.pop_all())

    @property
    def release(self) -> Release:
        """The release that the next part will meet."""
        return self._current().package.release

    def inspect(self, image: Image, *, color: Color | None = None) -> Result:
        """A path, a file's bytes, or an array. A color array needs `color`: "rgb" or "bgr"."""
        try:
            loaded = self._current()
        except (InspkgError, OSError) as error:
            return Result(Decision.ERROR, error=str(error))
        return loaded.inspect(image, color)

    def inspect_part(self, views: Mapping[str, Image], *, color: Color | None = None) -> PartResult:
        """All views meet the same release. A missing view is ERROR."""
        try:
            loaded = self._current()
        except (InspkgError, OSError) as error:
            return PartResult(Decision.ERROR, {}, str(error))
        return loaded.merge([(name, loaded.inspect(image, color)) for name, image in views.items()])

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _current(self) -> Loaded:
        return self._source if isinstance(self._source, Loaded) else self._source.current()


class _Follower:
    """Keeps a station's active release loaded. It never falls back on one that was switched off."""

    def __init__(self, folder: Path, name: str | None) -> None:
        self._folder, self._name = folder, name
        self._lock = threading.Lock()
        self._loaded: Loaded | None = None
        self.presence = Presence(folder)
        self._load()

    def current(self) -> Loaded:
        with self._lock:
            # A vanished folder must not look like "no news".
            if self._loaded is None or self._next_record.exists() or not self._last_record.exists():
                return self._load()
            return self._loaded

    def _load(self) -> Loaded:
        before, self._loaded = self._loaded, None
        try:
            station = Station(self._folder)
            name = self._name
            if (
                name is None
                and before
                and before.package.release.inspection in station.state.active
            ):
                name = before.package.release.inspection  # Another one was added beside ours.
            release = station.state.active[station.state.choose(name)].release
            if before is None or before.package.release != release:
                before = Loaded(station.verify(release), station.release_folder(release))
        except (InspkgError, OSError):
            self.presence.withdraw()
            raise
        self._loaded = before
        self._next_record, self._last_record = station.journal.next_path, station.journal.last_path
        try:
            self.presence.announce(release)
        except OSError as error:
            log.warning("`status` will not show that %s is running: %s", release, error)
        return before
