"""For line programs: a verified, self-tested release that inspects images."""

import secrets
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from inspkg.line.follower import Follower
from inspkg.line.loaded_release import Image, LoadedRelease, PartResult, Result
from inspkg.line.result_log import Logged, ResultLog
from inspkg_gates.datasets.parts import part_and_view
from inspkg_gates.images.decoding import Color
from inspkg_gates.images.pixels import NoResult
from inspkg_packager.base import disk
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.base.references import Release
from inspkg_packager.package.model_signature import only
from inspkg_packager.package.verification import verify_file
from inspkg_packager.recipe.thresholds import Decision
from inspkg_packager.signing.keys import PublicKey


class Inspector:
    """Open one with `from_station` or `from_package`. It may be shared between threads.

    An image that cannot be inspected gives ERROR, never an exception and never a pass. With `log`,
    results are appended to a CSV file for each day in that folder.
    """

    def __init__(
        self, source: LoadedRelease | Follower, cleanup: ExitStack, log: str | Path | None
    ) -> None:
        self._source, self._cleanup = source, cleanup
        site = source.site if isinstance(source, Follower) else None
        self._log = None if log is None else ResultLog(log, site)
        if self._log:
            cleanup.callback(self._log.append)  # a last try for rows that are held

    @classmethod
    def from_station(
        cls, folder: str | Path, name: str | None = None, *, log: str | Path | None = None
    ) -> Self:
        """Run a station's active release, and follow each apply and rollback between parts."""
        follower, cleanup = Follower(Path(folder).absolute(), name), ExitStack()
        cleanup.callback(follower.presence.withdraw)
        return cls(follower, cleanup, log)

    @classmethod
    def from_package(
        cls,
        file: str | Path,
        key: str | Path,
        *,
        provider: str | None = None,
        log: str | Path | None = None,
    ) -> Self:
        """Run one package, which the owner of the public key in the file `key` must have signed."""
        with ExitStack() as cleanup:
            folder = cleanup.enter_context(disk.scratch())
            package = verify_file(Path(file), only(PublicKey.read(Path(key))), folder)
            return cls(LoadedRelease(package, folder, provider), cleanup.pop_all(), log)

    @property
    def release(self) -> Release:
        """The release that the next part will meet."""
        return self._current().package.release

    def inspect(
        self, image: Image, *, color: Color | None = None, saved_as: str | Path | None = None
    ) -> Result:
        """A path, a file's bytes, or an array. A color array needs `color`: "rgb" or "bgr".

        `saved_as` tells the log where an image that is not given by its path can be found.
        """
        pattern = None
        try:
            loaded = self._current()
        except (InspkgError, OSError) as error:
            result = Result(Decision.ERROR, error=str(error))
        else:
            result, pattern = (
                loaded.inspect(image, color),
                loaded.package.manifest.recipe.part.pattern,
            )
        if self._log:
            row = Logged(result, file := _file_of(saved_as or image))
            with suppress(NoResult):
                row = (
                    Logged(result, file, *part_and_view(pattern, file.name))
                    if pattern and file
                    else row
                )
            self._log.append([row])
        return result

    def inspect_part(
        self,
        views: Mapping[str, Image],
        *,
        color: Color | None = None,
        part: str | None = None,
        saved_as: Mapping[str, str | Path] | None = None,
    ) -> PartResult:
        """All views meet the same release. A missing view is ERROR. `part` names it in the log."""
        try:
            loaded = self._current()
        except (InspkgError, OSError) as error:
            found, fault = PartResult(Decision.ERROR, {}, str(error)), Result(Decision.ERROR)
        else:
            results = [(name, loaded.inspect(image, color, name)) for name, image in views.items()]
            found, fault = loaded.merge(results), loaded.failed("")
        if self._log:
            part, files = part or secrets.token_hex(6), {**views, **(saved_as or {})}
            rows = [Logged(r, _file_of(files[view]), part, view) for view, r in found.views.items()]
            self._log.append(rows + [Logged(fault, None, part)] * bool(found.error))
        return found

    def close(self) -> None:
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _current(self) -> LoadedRelease:
        if isinstance(self._source, LoadedRelease):
            return self._source
        loaded = self._source.current()
        if self._log:
            self._log.site = self._source.site  # The folder may have become another site's.
        return loaded


def _file_of(image: Image) -> Path | None:
    return Path(image) if isinstance(image, str | Path) else None
