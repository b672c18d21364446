"""For line programs: a verified, self-tested release that inspects images."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from inspkg.follower import Follower
from inspkg.loaded import Image, Loaded, PartResult, Result
from inspkg_gates.images import Color
from inspkg_packager import disk
from inspkg_packager.errors import InspkgError
from inspkg_packager.keys import PublicKey
from inspkg_packager.manifest import Release
from inspkg_packager.model_signature import only
from inspkg_packager.package import verify_file
from inspkg_packager.thresholds import Decision


class Inspector:
    """Open one with `from_station` or `from_package`. It may be shared between threads.

    An image that cannot be inspected gives ERROR, never an exception and never a pass.
    """

    def __init__(self, source: Loaded | Follower, cleanup: ExitStack) -> None:
        self._source, self._cleanup = source, cleanup

    @classmethod
    def from_station(cls, folder: str | Path, name: str | None = None) -> Self:
        """Run a station's active release, and follow each apply and rollback between parts."""
        follower, cleanup = Follower(Path(folder).absolute(), name), ExitStack()
        cleanup.callback(follower.presence.withdraw)
        return cls(follower, cleanup)

    @classmethod
    def from_package(cls, file: str | Path, key: str | Path) -> Self:
        """Run one package, which the owner of the public key in the file `key` must have signed."""
        with ExitStack() as cleanup:
            folder = cleanup.enter_context(disk.scratch())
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
