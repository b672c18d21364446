"""Reaches stations' folders side by side, so that a stalled share holds up no other site.

A job is a generator. It runs on the caller's thread, where it may use the registry, and hands each
visit to a folder to `at_folder`, which makes it on a thread of its own.
"""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, TypeVar, cast

from inspkg_packager.base.errors import EnvironmentFailure, Refused
from inspkg_packager.base.progress import sign_of_life
from inspkg_packager.station.snapshot import StationSnapshot, is_station
from inspkg_registry.views.sites import Site

K = TypeVar("K")
T = TypeVar("T")
S = TypeVar("S", bound=StationSnapshot)

_BUSY_VISITS = 16  # More would only compete for the processor.
_WAITING_AFTER = 0.2  # seconds of silence, after which a visit no longer counts as busy


class Stalled(EnvironmentFailure):
    """A folder did not answer in time."""

    def __init__(self, folder: Path) -> None:
        super().__init__(
            f"{folder} does not answer, so it is not known what it runs now.",
            "Check the share. At the line PC itself, `inspkg rollback --station DIR` still works.",
        )


class _Visit(Thread):
    """A daemon, because nothing can interrupt a call to a dead share."""

    def __init__(self, folder: Path, work: Callable[[], Any]) -> None:
        super().__init__(daemon=True)
        self.folder = folder
        self.result: Any = None
        self.error: Exception | None = None
        self.is_done = False
        self._work = work
        self._answered_at = time.monotonic()

    @property
    def silent_seconds(self) -> float:
        return 0.0 if self.is_done else time.monotonic() - self._answered_at

    def begin(self, finished: "SimpleQueue[_Visit]") -> None:
        self._finished = finished
        self._note_answer()
        self.start()

    def run(self) -> None:
        sign_of_life.set(self._note_answer)
        try:
            self.result = self._work()
        except Exception as error:
            self.error = error
        self.is_done = True
        self._finished.put(self)

    def _note_answer(self) -> None:
        self._answered_at = time.monotonic()


Job = Generator[_Visit, Any, T]

# While one of these still hangs, its folder is not asked again, so nobody waits twice for it.
_given_up: dict[Path, _Visit] = {}


def at_folder(folder: Path, work: Callable[[], T]) -> Job[T]:
    """Use as `yield from`. It gives what `work` gives, or raises Stalled."""
    if folder in _given_up and not _given_up[folder].is_done:
        raise Stalled(folder)
    return cast(T, (yield _Visit(folder, work)))


def side_by_side(jobs: Mapping[K, Job[T]], patience: float) -> Iterator[tuple[K, T]]:
    """Each job's result, as it comes. A folder is given up after `patience` seconds of silence."""
    finished: SimpleQueue[_Visit] = SimpleQueue()
    waiting = deque(jobs)
    visits: dict[_Visit, K] = {}

    def advance(key: K, step: Callable[[], _Visit]) -> Iterator[tuple[K, T]]:
        try:
            visit = step()
        except StopIteration as end:
            yield key, end.value
        else:
            visits[visit] = key
            visit.begin(finished)

    while waiting or visits:
        if waiting and sum(v.silent_seconds < _WAITING_AFTER for v in visits) < _BUSY_VISITS:
            key = waiting.popleft()
            yield from advance(key, partial(next, jobs[key]))
            continue
        with suppress(Empty):
            if (visit := finished.get(timeout=_WAITING_AFTER / 2)) in visits:
                job = jobs[key := visits.pop(visit)]
                error = visit.error
                yield from advance(
                    key, partial(job.throw, error) if error else partial(job.send, visit.result)
                )
        for visit in [visit for visit in visits if visit.silent_seconds > patience]:
            _given_up[visit.folder] = visit
            key = visits.pop(visit)
            yield from advance(key, partial(jobs[key].throw, Stalled(visit.folder)))


def alone(job: Job[T], patience: float) -> T:
    """Run one job to its end."""
    return dict(side_by_side({None: job}, patience))[None]


def folder_of(site: Site) -> Path:
    """Return a site's folder, or refuse if the registry cannot reach it that way."""
    if site.folder is None:
        raise Refused(
            f"{site.name} has no network.",
            "Do this at its line PC, as in: inspkg rollback --station DIR",
        )
    return site.folder


def open_station(site: Site, kind: type[S], opened: S | None = None) -> S:
    """Open a site's folder, or refresh `opened`. This can hang, so call it through `at_folder`."""
    if not is_station(folder := folder_of(site)):
        raise EnvironmentFailure(
            f"The station of {site.name} cannot be reached at {folder}.",
            "Check the share. At the line PC itself, `inspkg rollback --station DIR` still works.",
        )
    station = opened.refreshed() if opened else kind(folder)
    if station.state.station != site.station:
        raise Refused(
            f"{folder} holds another station than the one enrolled as {site.name}.",
            f"If the folder has moved, say where: inspkg site add {site.name} --dir DIR",
        )
    return station
