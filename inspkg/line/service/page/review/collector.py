"""Brings REVIEW parts from the line into the queue, in a thread. The line never waits for it."""

import logging
import math
import threading
from collections import deque
from contextlib import suppress
from time import monotonic

from inspkg.line.service.outcomes import Inspected
from inspkg.line.service.page.parts import bytes_in_memory, described, recipe_of
from inspkg.line.service.page.review.open_parts import OpenParts
from inspkg.line.service.page.review.queue import ReviewQueue
from inspkg.line.service.station_service import StationService
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import Decision, worst

log = logging.getLogger("inspkg")

MOST_BYTES = 256 * 2**20  # of the frames that the thread has not taken yet
_MOST_ARRIVALS = 1_000
_FLUSH_SECONDS = 1
_REFRESH_SECONDS = 60


class Collector:
    """Takes outcomes from any thread. If the disk is too slow, it drops parts and counts them."""

    def __init__(self, service: StationService, queue: ReviewQueue) -> None:
        self._service = service
        self._queue = queue
        self._open_parts = OpenParts()
        self._changed = threading.Condition()
        self._arrivals: deque[Inspected] = deque()
        self._bytes = 0
        self._is_closed = False
        self._last_cause = ""
        self._thread = threading.Thread(target=self._run, name="review", daemon=True)
        self._thread.start()

    def add(self, inspected: Inspected) -> None:
        """Take an outcome that is REVIEW, or that may be another view of a REVIEW part."""
        is_review = inspected.outcome.decision == Decision.REVIEW
        if not (is_review or _is_one_view(inspected)):
            return
        size = bytes_in_memory(inspected)
        with self._changed:
            is_full = self._bytes + size > MOST_BYTES or len(self._arrivals) >= _MOST_ARRIVALS
            if not (is_full and self._arrivals):
                self._arrivals.append(inspected)
                self._bytes += size
                self._changed.notify()
            elif is_review:
                self._queue.count_lost(not_kept=1)

    def close(self) -> None:
        """Store all parts that are still in memory, and end the thread."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        flushed_at = refreshed_at = monotonic()
        while self._arrivals or not self._is_closed:
            if inspected := self._next():
                self._take(inspected)
            now = monotonic()
            self._end_overdue_parts(now)
            if now - refreshed_at >= _REFRESH_SECONDS:
                refreshed_at = now
                with suppress(OSError):
                    self._queue.refresh()
            if now - flushed_at >= _FLUSH_SECONDS:
                self._queue.flush()
                flushed_at = monotonic()
        self._end_overdue_parts(math.inf)
        self._queue.flush()

    def _next(self) -> Inspected | None:
        with self._changed:
            self._changed.wait_for(lambda: self._arrivals or self._is_closed, _FLUSH_SECONDS)
            if not self._arrivals:
                return None
            self._bytes -= bytes_in_memory(self._arrivals[0])
            return self._arrivals.popleft()

    def _take(self, inspected: Inspected) -> None:
        needed: tuple[str, ...] = ()
        if _is_one_view(inspected):
            with suppress(InspkgError, OSError):  # Storing the view will then report it.
                needed = self._recipe(inspected).part.views
        if not needed:
            self._store([inspected])
            return
        for arrivals in self._open_parts.add(inspected, needed, monotonic()):
            self._store(arrivals)

    def _end_overdue_parts(self, now: float) -> None:
        for arrivals in self._open_parts.overdue(now):
            self._store(arrivals)

    def _store(self, arrivals: list[Inspected]) -> None:
        if worst(each.outcome.decision for each in arrivals) != Decision.REVIEW:
            return
        try:
            part, frames = described(arrivals)
            self._queue.add(part, frames, self._service.site, self._recipe(arrivals[0]).image)
        except Exception as error:  # The next part may be kept again.
            self._queue.count_lost(not_kept=1)
            cause = (isinstance(error, OSError) and error.strerror) or str(error)
            if cause != self._last_cause:
                log.warning("A REVIEW part was not kept. The inspection continues. %s", cause)
            self._last_cause = cause

    def _recipe(self, inspected: Inspected) -> Recipe:
        assert inspected.outcome.sha256, "a package has decided"
        return recipe_of(self._service.folder, inspected.outcome.sha256)


def _is_one_view(inspected: Inspected) -> bool:
    outcome = inspected.outcome
    return bool(outcome.part and outcome.view and outcome.sha256)
