"""Saves frames and applies the quota in a thread of its own. No error here stops the line."""

import atexit
import logging
import threading
from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from inspkg.line.saving.quota import Quota, frame_name
from inspkg.line.saving.seen_frame import SeenFrame
from inspkg_gates.images.files import read_image_file
from inspkg_gates.logs.folder import NOT_AN_IMAGE
from inspkg_packager.base.documents import sha256
from inspkg_packager.recipe.thresholds import Decision

log = logging.getLogger("inspkg")

MOST_WAITING_BYTES = 256 * 2**20
_CHECK_SECONDS = 10  # Logs grow even when no frame is saved.
_SUFFIXES = {b"\x89P": ".png", b"\xff\xd8": ".jpg", b"BM": ".bmp", b"II": ".tif", b"MM": ".tif"}


class _Waiting(NamedTuple):
    name: str
    frame: SeenFrame
    size: int  # in memory


class FrameSaver:
    """Takes frames from any thread. If the disk is too slow, it drops frames and counts them.

    With `may_wait`, it waits for the disk instead. A line must never do that.
    """

    def __init__(self, folder: Path, quota: Quota, *, may_wait: bool) -> None:
        self._folder = folder
        self._quota = quota
        self._may_wait = may_wait
        self._changed = threading.Condition()
        self._waiting: list[_Waiting] = []
        self._waiting_bytes = 0
        self._refused: Counter[str] = Counter()  # by day
        self._is_closed = False
        self._causes: set[str] = set()
        self._thread = threading.Thread(target=self._work, name="inspkg frames", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def add(self, frame: SeenFrame, decision: Decision) -> str:
        """Take a frame, and return the path that it will have inside the log folder."""
        name = frame_name(datetime.now().astimezone(), decision, frame.digest, file_suffix(frame))
        content = frame.content
        size = _bytes_in_memory(frame)

        def has_room() -> bool:
            return not self._waiting_bytes or self._waiting_bytes + size <= MOST_WAITING_BYTES

        with self._changed:
            if self._may_wait:
                self._changed.wait_for(has_room)
            if self._is_closed or not has_room():
                self._refused[_day_of(name)] += 1
                return name
            if isinstance(content, np.ndarray):  # A camera uses its buffer again.
                frame = replace(frame, content=content.copy())
            self._waiting.append(_Waiting(name, frame, size))
            self._waiting_bytes += size
            self._changed.notify_all()
        return name

    def close(self) -> None:
        """Save the frames that wait, and end the thread."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._thread.join()
        atexit.unregister(self.close)

    def _work(self) -> None:
        is_last = False
        while not is_last:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closed, _CHECK_SECONDS)
                is_last = self._is_closed
                frames = self._waiting
                self._waiting = []
                refused = self._refused
                self._refused = Counter()
            if refused:
                self._warn("The frames arrive faster than they can be written.")
                self._quota.not_saved.update(refused)
            try:
                self._save_all(frames)
            except Exception as error:
                self._warn(str(error))
            while frames:
                self._finish(frames, is_saved=False)

    def _save_all(self, frames: list[_Waiting]) -> None:
        with self._quota.held():
            while frames:
                try:
                    self._quota.save(frames[0].name, file_bytes(frames[0].frame))
                except Exception as error:
                    self._warn(str(error))
                    self._finish(frames, is_saved=False)
                else:
                    self._finish(frames, is_saved=True)
            if not self._quota.make_room():
                self._warn("The logs that must stay are larger than the quota.")

    def _finish(self, frames: list[_Waiting], *, is_saved: bool) -> None:
        name, _, size = frames.pop(0)
        if not is_saved:
            self._quota.not_saved[_day_of(name)] += 1
        with self._changed:
            self._waiting_bytes -= size
            self._changed.notify_all()

    def _warn(self, cause: str) -> None:
        kind = cause.partition(":")[0]  # The rest names a file.
        if kind not in self._causes:
            self._causes.add(kind)
            log.warning(
                "Frames may be missing in %s, or its quota may be exceeded. "
                "The inspection continues. The cause is: %s",
                self._folder,
                cause,
            )


def _day_of(name: str) -> str:
    return PurePosixPath(name).parent.name


def _bytes_in_memory(frame: SeenFrame) -> int:
    if isinstance(frame.content, Path):
        return 0
    return len(frame.content) if isinstance(frame.content, bytes) else frame.content.nbytes


def file_suffix(frame: SeenFrame) -> str:
    """Return the suffix of the file that a frame is saved as."""
    if isinstance(frame.content, bytes):
        return _SUFFIXES.get(frame.content[:2], NOT_AN_IMAGE)
    if isinstance(frame.content, Path):
        suffix = frame.content.suffix.lower().replace("jpeg", "jpg")[:4]
        return suffix if suffix in _SUFFIXES.values() else NOT_AN_IMAGE
    return ".png"


def file_bytes(frame: SeenFrame) -> bytes:
    """Return a file's own bytes, or an array as a PNG file with exactly the same pixels."""
    if isinstance(frame.content, bytes):
        return frame.content
    if isinstance(frame.content, Path):
        data = read_image_file(frame.content)
        if sha256(data) != frame.digest:
            raise OSError("A large file was changed before it could be copied.")
        return data
    # Pillow cannot write 16-bit color.
    import cv2  # noqa: PLC0415 (slow to load)

    in_bgr = frame.content[..., ::-1] if frame.order == "rgb" else frame.content
    return cv2.imencode(".png", in_bgr)[1].tobytes()
