"""Records results: a row in the log for each, and a copy of the frames that are worth keeping."""

import logging
import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from inspkg.line.inspecting.loaded_release import LoadedRelease
from inspkg.line.inspecting.result_log import ResultLog, ResultRow
from inspkg.line.saving.frame_saver import FrameSaver
from inspkg.line.saving.quota import Quota
from inspkg.line.saving.seen_frame import SeenFrame
from inspkg_packager.base.errors import BadInput
from inspkg_packager.recipe.thresholds import Decision

log = logging.getLogger("inspkg")

_OK_SHARE = 0.01
_FRAMES_GB = 10  # if the user gives no quota
_GB = 10**9


@dataclass(frozen=True)
class LogSettings:
    """Where results are recorded, and what is kept there."""

    folder: Path
    save_frames: bool = False
    ok_share: float = _OK_SHARE
    quota_gb: float | None = None
    lot: str | None = None  # of the rows that name no lot
    may_wait: bool = False  # for the disk, so that no frame is dropped

    def open(self, site: str | None) -> "Recorder":
        """Start to record for a site."""
        return Recorder(self, site)


def log_settings(
    folder: str | Path | None, *, save_frames: bool, ok_share: float | None, quota_gb: float | None
) -> LogSettings | None:
    """Check a user's choices. Return None if nothing is to be recorded."""
    if ok_share is not None and not save_frames:
        raise BadInput("A share of OK frames was given, but saving frames is not switched on.")
    if folder is None:
        if save_frames or quota_gb is not None:
            raise BadInput("Saved frames and a quota need a log folder.")
        return None
    if ok_share is not None and not 0 <= ok_share <= 1:
        raise BadInput(f"The share of OK frames is {ok_share}. It must be between 0 and 1.")
    if quota_gb is not None and not 0 < quota_gb < math.inf:
        raise BadInput(f"The quota is {quota_gb} GB. It must be a number above 0.")
    return LogSettings(
        folder=Path(folder).absolute(),
        save_frames=save_frames,
        ok_share=_OK_SHARE if ok_share is None else ok_share,
        quota_gb=quota_gb,
    )


class Recorder(ResultLog):
    """A result log that also identifies and saves frames. Threads may share it."""

    def __init__(self, settings: LogSettings, site: str | None) -> None:
        super().__init__(settings.folder, site)
        self._settings = settings
        self._saver = None
        if settings.save_frames or settings.quota_gb:
            most_bytes = round((settings.quota_gb or _FRAMES_GB) * _GB)
            quota = Quota(settings.folder, most_bytes, includes_logs=bool(settings.quota_gb))
            self._saver = FrameSaver(settings.folder, quota, may_wait=settings.may_wait)

    def completed(
        self, loaded: LoadedRelease | None, seen: Sequence[tuple[ResultRow, SeenFrame | None]]
    ) -> list[ResultRow]:
        """Complete the rows of one image or part. Its views are saved together, or not at all."""
        rows = [row for row, _ in seen]
        takt_ms = loaded.package.takt_ms if loaded else None
        over_takt = sum(row.result.ms for row in rows) > takt_ms if takt_ms else None
        is_saved = self._is_worth_saving(rows)
        return [
            self._with_frame(row._replace(over_takt=over_takt), frame, is_saved=is_saved)
            for row, frame in seen
        ]

    def append(self, rows: Iterable[ResultRow] = ()) -> None:
        """Write rows to the log."""
        lot = self._settings.lot
        super().append(row._replace(lot=lot) if row.lot is None else row for row in rows)

    def close(self) -> None:
        """Try once more to write the rows that wait, and save the frames that wait."""
        super().close()
        if self._saver:
            self._saver.close()

    def _is_worth_saving(self, rows: Sequence[ResultRow]) -> bool:
        if not self._settings.save_frames:
            return False
        if any(row.result.decision != Decision.OK for row in rows):
            return True
        # Views that arrive one by one get the same answer. Trays use a part's name again, so the
        # answer changes with the hour.
        part = rows[0].part
        seed = ascii((part, rows[0].lot, f"{datetime.now().astimezone():%j%H}")) if part else None
        return random.Random(seed).random() < self._settings.ok_share

    def _with_frame(self, row: ResultRow, frame: SeenFrame | None, *, is_saved: bool) -> ResultRow:
        if frame is None or not (is_saved or row.image):  # No file will exist to compare with.
            return row
        try:
            row = row._replace(image_sha256=frame.digest)
            if is_saved and self._saver:
                row = row._replace(saved_frame=self._saver.add(frame, row.result.decision))
        except MemoryError:
            log.warning("A frame was not saved, because this computer has too little memory.")
        return row
