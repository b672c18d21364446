"""Inspects images for a line program, with a package that is verified and self-tested."""

import secrets
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from inspkg.line.inspecting.follower import Follower
from inspkg.line.inspecting.loaded_release import CLOSED, Image, LoadedRelease, PartResult, Result
from inspkg.line.inspecting.recorder import LogSettings, log_settings
from inspkg.line.inspecting.result_log import ResultRow
from inspkg.line.inspecting.spares import SPARE_MB
from inspkg.line.saving.seen_frame import frame_in_memory, inspect_frame
from inspkg_gates.datasets.parts import part_and_view
from inspkg_gates.errors import NoResult
from inspkg_gates.images.decoding import Color
from inspkg_packager.base import disk
from inspkg_packager.base.errors import InspkgError, Refused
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
    `save_frames` also saves there each frame that is not OK, and the share `ok_share` of the
    others. With `quota_gb`, the oldest frames and logs in that folder are deleted.
    """

    def __init__(
        self,
        source: LoadedRelease | Follower,
        cleanup: ExitStack,
        log: LogSettings | None,
        site: str | None,
    ) -> None:
        self._source = source
        self._cleanup = cleanup
        self._is_closed = False
        cleanup.callback(source.close)
        self._log = None if log is None else log.open(site)
        if self._log:
            cleanup.callback(self._log.close)

    @classmethod
    def from_station(
        cls,
        folder: str | Path,
        name: str | None = None,
        *,
        log: str | Path | None = None,
        save_frames: bool = False,
        ok_share: float | None = None,
        quota_gb: float | None = None,
        spare_mb: float = SPARE_MB,
    ) -> Self:
        """Run a station's active package, and follow each apply and rollback between parts.

        Packages for a rollback or a changeover stay loaded, up to `spare_mb` of model files.
        """
        settings = log_settings(log, save_frames=save_frames, ok_share=ok_share, quota_gb=quota_gb)
        follower = Follower(Path(folder).absolute(), name, spare_mb)
        follower.current()
        return cls(follower, ExitStack(), settings, follower.site)

    @classmethod
    def from_package(
        cls,
        file: str | Path,
        key: str | Path,
        *,
        site: str | None = None,
        provider: str | None = None,
        log: str | Path | None = None,
        save_frames: bool = False,
        ok_share: float | None = None,
        quota_gb: float | None = None,
    ) -> Self:
        """Run one package. `key` is the file with the public key of the person who signed it.

        `site` is needed if the package has thresholds for single sites.
        """
        settings = log_settings(log, save_frames=save_frames, ok_share=ok_share, quota_gb=quota_gb)
        with ExitStack() as cleanup:
            folder = cleanup.enter_context(disk.scratch())
            package = verify_file(Path(file), only(PublicKey.read(Path(key))), folder)
            loaded = LoadedRelease(package.for_site(site), folder, provider)
            return cls(loaded, cleanup.pop_all(), settings, site)

    @property
    def release(self) -> Release:
        """Return the package that will inspect the next part."""
        return self._current().package.release

    def inspect(
        self,
        image: Image,
        *,
        color: Color | None = None,
        saved_as: str | Path | None = None,
        part: str | None = None,
        view: str | None = None,
        lot: str | None = None,
        inspection: str | None = None,
    ) -> Result:
        """Inspect one image, given as a path, as a file's bytes, or as an array.

        A color array needs `color`: "rgb" or "bgr". For bytes or an array, `saved_as` is the path
        that the log shows for the image. `part`, `view` and `lot` are also for the log. With
        `inspection`, the result is ERROR if another inspection runs.
        """
        file = _file_of(saved_as or image)
        loaded = self._for_inspection(inspection)
        if isinstance(loaded, Result):
            if self._log:
                # The frame of another product must not be replayed as one of this product.
                frame = None if loaded.sha256 else frame_in_memory(image, color)
                row = ResultRow(loaded, file, part=part, view=view, lot=lot)
                self._log.append(self._log.completed(None, [(row, frame)]))
            return loaded
        if not self._log:
            return loaded.inspect(image, color, view)
        named_part, named_view = _part_and_view(loaded, file)
        own_view = _part_and_view(loaded, _file_of(image))[1] if saved_as else named_view
        result, frame = inspect_frame(loaded, image, color, view or own_view)
        row = ResultRow(result, file, part=part or named_part, view=view or named_view, lot=lot)
        self._log.append(self._log.completed(loaded, [(row, frame)]))
        return result

    def inspect_part(
        self,
        views: Mapping[str, Image],
        *,
        color: Color | None = None,
        part: str | None = None,
        saved_as: Mapping[str, str | Path] | None = None,
        lot: str | None = None,
        inspection: str | None = None,
    ) -> PartResult:
        """Inspect all views of one part with the same package. A missing view gives ERROR.

        `part` is the name or serial number of the part in the log, and `lot` is its lot.
        """
        part = part or secrets.token_hex(_PART_NAME_BYTES)
        files = {**views, **(saved_as or {})}
        loaded = self._for_inspection(inspection)
        if isinstance(loaded, Result):
            if self._log:
                rows = [ResultRow(loaded, _file_of(files[v]), part, v, lot) for v in views]
                self._log.append(rows or [ResultRow(loaded, part=part, lot=lot)])
            return PartResult(Decision.ERROR, dict.fromkeys(views, loaded), error=loaded.error)
        if not self._log:
            return loaded.merge([(v, loaded.inspect(each, color, v)) for v, each in views.items()])
        seen = []
        for view, image in views.items():
            result, frame = inspect_frame(loaded, image, color, view)
            row = ResultRow(result, _file_of(files[view]), part=part, view=view, lot=lot)
            seen.append((row, frame))
        merged = loaded.merge([(row.view or "", row.result) for row, _ in seen])
        if merged.error:
            seen.append((ResultRow(loaded.failed(merged.error), part=part, lot=lot), None))
        self._log.append(self._log.completed(loaded, seen))
        return merged

    def log_error(
        self,
        why: str,
        *,
        saved_as: str | Path | None = None,
        part: str | None = None,
        view: str | None = None,
        lot: str | None = None,
    ) -> None:
        """Write an ERROR row to the log, for a part that could not be inspected at all."""
        if self._log:
            source = self._source
            loaded = source if isinstance(source, LoadedRelease) else source.up_to_date
            result = loaded.failed(why) if loaded else Result(Decision.ERROR, error=why)
            file = Path(saved_as) if saved_as else None
            self._log.append([ResultRow(result, file, part=part, view=view, lot=lot)])

    def close(self) -> None:
        """Write any remaining log rows and frames, and release the model and its files."""
        self._is_closed = True
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _for_inspection(self, expected: str | None) -> LoadedRelease | Result:
        """Return the package to inspect with, or the ERROR that says why there is none."""
        try:
            loaded = self._current()
        except (InspkgError, OSError) as error:
            return Result(Decision.ERROR, error=str(error))
        running = loaded.package.release.inspection
        if expected not in (None, running):
            return loaded.failed(
                f"The image is for the inspection {expected}, but the inspection {running} runs."
            )
        return loaded

    def _current(self) -> LoadedRelease:
        if self._is_closed:
            raise Refused(CLOSED)
        if isinstance(self._source, LoadedRelease):
            return self._source
        loaded = self._source.current()
        if self._log:
            self._log.site = self._source.site  # The folder may now belong to another site.
        return loaded


def _file_of(image: Image) -> Path | None:
    return Path(image) if isinstance(image, str | Path) else None


def _part_and_view(loaded: LoadedRelease, file: Path | None) -> tuple[str | None, str | None]:
    pattern = loaded.package.manifest.recipe.part.pattern
    if pattern and file:
        with suppress(NoResult):
            return part_and_view(pattern, file.name)
    return None, None
