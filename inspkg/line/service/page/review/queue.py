"""Keeps REVIEW parts and their verdicts within limits, and counts what it drops.

1. A part that waits is never deleted. If too many wait, new parts are not kept.
2. If the queue is too large, the frames of the oldest judged parts are deleted. Verdicts stay.
3. On a nearly full disk, no part is kept. So the queue never makes a rollback use its reserve.
"""

import shutil
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from inspkg.line.saving.frame_saver import file_bytes, file_suffix
from inspkg.line.saving.quota import LEAST_FREE_BYTES
from inspkg.line.saving.seen_frame import SeenFrame
from inspkg.line.service.outcomes import Frame
from inspkg.line.service.page.parts import Part
from inspkg.line.service.page.review.folder import ReviewFolder
from inspkg.line.service.page.review.records import FrameFile, Losses, Queued, Verdict
from inspkg_packager.base import disk
from inspkg_packager.base.documents import decode, readable, sha256
from inspkg_packager.base.errors import EnvironmentFailure, Refused
from inspkg_packager.base.names import person_name
from inspkg_packager.package.figures import Label
from inspkg_packager.recipe.inputs import ImageSpec

MOST_WAITING = 500
MOST_PARTS = 2_000  # Each verdict rewrites their table, which takes time from the line.
MOST_BYTES = 5 * 10**9
_UNDO_WITHIN = timedelta(hours=1)
_LOSSES_SHOWN_FOR = timedelta(days=1)


class NoRoom(EnvironmentFailure):
    """The queue cannot keep one more part."""


class NotKept(Refused):
    """A part or its picture no longer exists."""

    def __init__(self) -> None:
        super().__init__("The station no longer has this picture.")


class AlreadyJudged(Refused):
    """A part has a verdict, which only an undo may remove."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(f"{verdict.by} has already judged this part as {verdict.label}.")


class ReviewQueue:
    """The queue of a station, or with `name` only that of one inspection. Threads may share it."""

    def __init__(self, station: Path, name: str | None) -> None:
        self.fault: str | None = None  # why its files are not up to date
        self._root = station / "review"
        self._name = name
        self._lock = threading.Lock()  # Only changes need it, so the page never waits for the disk.
        self._folders: dict[str, ReviewFolder] = {}
        self._losses_file = self._root / (f"{name}-dropped.json" if name else "dropped.json")
        self._losses_lock = threading.Lock()
        self._losses: Losses | None = None
        with suppress(OSError, Refused):
            self._losses = decode(self._losses_file.read_bytes(), Losses, "The record")
        self._saved_losses = self._losses
        with suppress(OSError):  # The service must start, so that someone can roll back.
            self.refresh()

    # For the operator

    @property
    def waiting(self) -> list[Queued]:
        """Return the parts that have no verdict, the oldest first."""
        return _oldest_first([queued for queued in self._parts() if not queued.verdict])

    @property
    def just_judged(self) -> Queued | None:
        """Return the part with the newest verdict, unless that verdict is old."""
        by_time = {queued.verdict.time: queued for queued in self._parts() if queued.verdict}
        newest = max(by_time, default=None)
        return by_time[newest] if newest and _now() - newest < _UNDO_WITHIN else None

    @property
    def losses(self) -> Losses | None:
        """Return what was dropped, unless the last loss is old."""
        losses = self._losses
        return losses if losses and _now() - losses.last < _LOSSES_SHOWN_FOR else None

    def frame(self, part_id: str, view: int) -> tuple[Frame, ImageSpec]:
        """Return one view of a part, and how it is decoded."""
        folder, queued = self._find(part_id)
        if view >= len(queued.files):
            raise NotKept
        return Frame((folder.path / queued.files[view].name).read_bytes()), queued.image

    def judge(self, part_id: str, label: Label, by: str) -> None:
        """Record a verdict. It is safely on the disk when this returns."""
        verdict = Verdict(label=label, by=person_name(by), time=_now())
        with self._lock:
            folder, queued = self._find(part_id)
            if queued.verdict:
                raise AlreadyJudged(queued.verdict)
            folder.update(replace(queued, verdict=verdict))

    def undo(self, part_id: str) -> None:
        """Remove a part's verdict, so that the part waits again."""
        with self._lock:
            folder, queued = self._find(part_id)
            folder.update(replace(queued, verdict=None))

    # For the collector

    def add(self, part: Part, frames: Sequence[Frame], site: str, image: ImageSpec) -> None:
        """Store a part with all its views, or raise NoRoom."""
        if len(self.waiting) >= MOST_WAITING:
            raise NoRoom(f"{MOST_WAITING} parts already wait for a verdict.")
        files = []
        contents = []
        for number, frame in enumerate(frames):
            seen = SeenFrame(frame.content, frame.color or "gray")
            contents.append(file_bytes(seen))
            name = f"{part.id}.{number}{file_suffix(seen)}"
            files.append(FrameFile(name=name, sha256=sha256(contents[-1])))
        with self._lock:
            self._make_room(sum(map(len, contents)))
            queued = Queued(part=part, site=site, image=image, files=files)
            self._folder(part.inspection).add(queued, contents)

    def count_lost(self, *, not_kept: int = 0, deleted: int = 0) -> None:
        """Count dropped parts. This does not use the disk."""
        with self._losses_lock:
            now = _now()
            before = self.losses or Losses(since=now, last=now)
            self._losses = Losses(
                since=before.since,
                last=now,
                not_kept=before.not_kept + not_kept,
                deleted=before.deleted + deleted,
            )

    def refresh(self) -> None:
        """Take in what people, or another service, have changed in the folders."""
        with self._lock:
            for path in self._root.glob(self._name or "*"):
                if path.is_dir():
                    self._folder(path.name)
            for folder in self._folders.values():
                folder.refresh()

    def flush(self) -> None:
        """Write the tables and the count of dropped parts, if they have changed."""
        fault = None
        for folder in self._folders.values():
            try:
                if folder.is_table_behind:
                    with self._lock:
                        folder.refresh()
                    folder.write_table()
            except OSError as error:
                fault = f"The table in {folder.path} cannot be written: {error.strerror}."
        self.fault = fault
        if (losses := self._losses) != self._saved_losses:
            with suppress(OSError):  # The page still shows the count.
                disk.write(self._losses_file, readable(losses))
                self._saved_losses = losses

    def _make_room(self, size: int) -> None:
        if shutil.disk_usage(self._root.parent).free - size < LEAST_FREE_BYTES:
            raise NoRoom("The disk is nearly full.")
        parts = self._parts()
        sizes = {id_: n for folder in self._folders.values() for id_, n in folder.sizes.items()}
        extra_bytes = sum(sizes.values()) + size - MOST_BYTES
        extra_parts = len(parts) + 1 - MOST_PARTS
        judged = iter(_oldest_first([queued for queued in parts if queued.verdict]))
        to_delete: list[Queued] = []
        while extra_bytes > 0 or len(to_delete) < extra_parts:
            oldest = next(judged, None)
            if oldest is None:
                raise NoRoom("The parts that wait for a verdict fill the queue.")
            to_delete.append(oldest)
            extra_bytes -= sizes[oldest.part.id]
        for queued in to_delete:
            self._find(queued.part.id)[0].delete(queued)
            self.count_lost(deleted=1)

    def _parts(self) -> list[Queued]:
        return [queued for folder in self._folders.values() for queued in folder.parts.values()]

    def _find(self, part_id: str) -> tuple[ReviewFolder, Queued]:
        for folder in self._folders.values():
            if queued := folder.parts.get(part_id):
                return folder, queued
        raise NotKept

    def _folder(self, inspection: str) -> ReviewFolder:
        if inspection not in self._folders:  # Other threads may be reading the old dictionary.
            self._folders = self._folders | {inspection: ReviewFolder(self._root / inspection)}
        return self._folders[inspection]


def _oldest_first(parts: list[Queued]) -> list[Queued]:
    return sorted(parts, key=lambda queued: queued.part.id)


def _now() -> datetime:
    return datetime.now().astimezone()
