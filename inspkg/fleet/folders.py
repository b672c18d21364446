"""Works on many stations' folders at the same time, so that one stalled share delays no other.

A call to a dead network share can hang forever, and a workspace belongs to one thread. So the work
for one site is written as a generator, which is called a job:

    def newest_record(site: Site) -> Job[int]:
        station = yield from at_folder(folder_of(site), lambda: open_station(site, Station))
        return station.journal.newest

The job's own lines run on the caller's thread, and may use the registry. The function that it gives
to `at_folder` runs on another thread, and must only use the folder. The job pauses there, and other
jobs run. Then `yield from` gives the function's result, or raises its error, or raises `Stalled`.

Calling a job does not run it. Use `alone` for one job, `side_by_side` for many, or `yield from`
inside another job.
"""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, TypeVar, cast

from inspkg.fleet.errors import Stalled
from inspkg_packager.base.progress import sign_of_life

K = TypeVar("K")
T = TypeVar("T")

_MOST_BUSY_VISITS = 16  # More would only compete for the processor.
_BUSY_SECONDS = 0.2  # After this time with no answer, a visit is waiting, and no longer busy.


class _Visit(Thread):
    """One piece of work at a folder.

    The thread is a daemon, because nothing can interrupt a call to a dead share.
    """

    def __init__(self, folder: Path, work: Callable[[], Any]) -> None:
        super().__init__(daemon=True)
        self.folder = folder
        self.result: Any = None
        self.error: Exception | None = None
        self.is_done = False
        self._work = work
        self._answered_at = time.monotonic()

    @property
    def seconds_without_answer(self) -> float:
        """Return how long ago the work last made progress."""
        return 0.0 if self.is_done else time.monotonic() - self._answered_at

    def begin(self, finished: "SimpleQueue[_Visit]") -> None:
        """Start the work. When it ends, the visit puts itself in `finished`."""
        self._finished = finished
        self._note_answer()
        self.start()

    def run(self) -> None:
        """Do the work, and keep its result or its error."""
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


# While one of these visits still hangs, its folder is not used again, so nobody waits for it twice.
_stalled_visits: dict[Path, _Visit] = {}


def at_folder(folder: Path, work: Callable[[], T]) -> Job[T]:
    """Run `work` on another thread, and return its result or raise `Stalled`. Use `yield from`."""
    if folder in _stalled_visits and not _stalled_visits[folder].is_done:
        raise Stalled(folder)
    return cast(T, (yield _Visit(folder, work)))


def side_by_side(jobs: Mapping[K, Job[T]], timeout: float) -> Iterator[tuple[K, T]]:
    """Run jobs at the same time, and yield each job's key and result when that job ends.

    A job gets `Stalled` if its folder does not answer for `timeout` seconds.
    """
    not_started = deque(jobs)
    visits: dict[_Visit, K] = {}  # those that a job is waiting for
    finished: SimpleQueue[_Visit] = SimpleQueue()

    def advance(key: K, step: Callable[[], _Visit]) -> Iterator[tuple[K, T]]:
        """Run a job until its next visit, or until it ends with a result."""
        try:
            visit = step()
        except StopIteration as end:
            yield key, end.value
        else:
            visits[visit] = key
            visit.begin(finished)

    def has_room() -> bool:
        busy = sum(visit.seconds_without_answer < _BUSY_SECONDS for visit in visits)
        return busy < _MOST_BUSY_VISITS

    while not_started or visits:
        if not_started and has_room():
            key = not_started.popleft()
            yield from advance(key, partial(next, jobs[key]))
            continue
        done = _next_finished(finished)
        if done is not None and done in visits:  # A stalled visit may end after its job.
            key = visits.pop(done)
            if done.error:
                yield from advance(key, partial(jobs[key].throw, done.error))
            else:
                yield from advance(key, partial(jobs[key].send, done.result))
        for visit in [visit for visit in visits if visit.seconds_without_answer > timeout]:
            _stalled_visits[visit.folder] = visit
            key = visits.pop(visit)
            yield from advance(key, partial(jobs[key].throw, Stalled(visit.folder)))


def alone(job: Job[T], timeout: float) -> T:
    """Run one job to its end, and return its result."""
    return dict(side_by_side({None: job}, timeout))[None]


def _next_finished(finished: "SimpleQueue[_Visit]") -> _Visit | None:
    """Wait a short time for a visit to end."""
    try:
        return finished.get(timeout=_BUSY_SECONDS / 2)
    except Empty:
        return None
