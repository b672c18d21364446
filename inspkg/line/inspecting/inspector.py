"""Inspects images for a line program, with a package that is verified and self-tested."""

import secrets
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from inspkg.line.inspecting.follower import Follower
from inspkg.line.inspecting.loaded_release import Image, LoadedRelease, PartResult, Result
from inspkg.line.inspecting.result_log import ResultLog, ResultRow
from inspkg_gates.datasets.parts import part_and_view
from inspkg_gates.errors import NoResult
from inspkg_gates.images.decoding import Color
from inspkg_packager.base import disk
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.base.references import Release
from inspkg_packager.package.model_signature import only
from inspkg_packager.package.verification import verify_file
from inspkg_packager.recipe.thresholds import Decision
from inspkg_packager.signing.keys import PublicKey

_PART_NAME_BYTES = 6  # of the random name that a part with no name gets in the log


class Inspector:
    """Inspects images. Open one with `from_station` or `from_package`. Threads may share it.

    An image that cannot be inspected gives ERROR. It never raises an exception and never passes.
    With `log`, the results are appended to a CSV file for each day in that folder.
    """

    def __init__(
        self, source: LoadedRelease | Follower, cleanup: ExitStack, log: str | Path | None
    ) -> None:
        self._source = source
        self._cleanup = cleanup
        site = source.site if isinstance(source, Follower) else None
        self._log = None if log is None else ResultLog(log, site)
        if self._log:
            cleanup.callback(self._log.append)  # a last try for rows that are not written yet

    @classmethod
    def from_station(
        cls, folder: str | Path, name: str | None = None, *, log: str | Path | None = None
    ) -> Self:
        """Run a station's active package, and follow each apply and rollback between parts."""
        follower = Follower(Path(folder).absolute(), name)
        cleanup = ExitStack()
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
        """Run one package. `key` is the file with the public key of the person who signed it."""
        with ExitStack() as cleanup:
            folder = cleanup.enter_context(disk.scratch())
            package = verify_file(Path(file), only(PublicKey.read(Path(key))), folder)
            return cls(LoadedRelease(package, folder, provider), cleanup.pop_all(), log)

    @property
    def release(self) -> Release:
        """Return the package that will inspect the next part."""
        return self._current().package.release

    def inspect(
        self, image: Image, *, color: Color | None = None, saved_as: str | Path | None = None
    ) -> Result:
        """Inspect one image, given as a path, as a file's bytes, or as an array.

        A color array needs `color`: "rgb" or "bgr". For bytes or an array, `saved_as` is the path
        that the log shows for the image.
        """
        try:
            loaded = self._current()
        except (InspkgError, OSError) as error:
            result = Result(Decision.ERROR, error=str(error))
            pattern = None
        else:
            result = loaded.inspect(image, color)
            pattern = loaded.package.manifest.recipe.part.pattern
        if self._log:
            file = _file_of(saved_as or image)
            row = ResultRow(result, file)
            if pattern and file:
                with suppress(NoResult):
                    part, view = part_and_view(pattern, file.name)
                    row = ResultRow(result, file, part=part, view=view)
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
        """Inspect all views of one part with the same package. A missing view gives ERROR.

        `part` is the name of the part in the log.
        """
        try:
            loaded = self._current()
        except (InspkgError, OSError) as error:
            merged = PartResult(Decision.ERROR, views={}, error=str(error))
            error_result = Result(Decision.ERROR)
        else:
            results = [(name, loaded.inspect(image, color, name)) for name, image in views.items()]
            merged = loaded.merge(results)
            error_result = loaded.failed("")
        if self._log:
            part = part or secrets.token_hex(_PART_NAME_BYTES)
            files = {**views, **(saved_as or {})}
            rows = [
                ResultRow(result, _file_of(files[view]), part=part, view=view)
                for view, result in merged.views.items()
            ]
            if merged.error:
                rows.append(ResultRow(error_result, part=part))
            self._log.append(rows)
        return merged

    def close(self) -> None:
        """Write any remaining log rows, and delete the files that this inspector has made."""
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
            self._log.site = self._source.site  # The folder may now belong to another site.
        return loaded


def _file_of(image: Image) -> Path | None:
    return Path(image) if isinstance(image, str | Path) else None
