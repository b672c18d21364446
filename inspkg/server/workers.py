"""The threads that use the registry for the server. A slow job delays only its own worker."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

import anyio

from inspkg.workspace.home import Home
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import EnvironmentFailure, Refused
from inspkg_packager.base.references import Head
from inspkg_registry.errors import LedgerDamaged
from inspkg_registry.storage.address import Address
from inspkg_registry.views.snapshot import LedgerSnapshot

T = TypeVar("T")
Work = Callable[[Workspace, LedgerSnapshot], T]
_QueuedWork = tuple[Work[Any], Future[Any]]

_FOLDER_TIMEOUT_SECONDS = 2.0  # for a station's folder; the other pages wait this long, once
_CLOSE_TIMEOUT_SECONDS = 2
_CALL_TIMEOUT_SECONDS = 30  # An agent waits longer, so it learns the cause.


class Worker:
    """Runs jobs on one thread, and reads the ledger once for all the jobs that are waiting.

    So no job gets old data, many requests together cost less for each request, and a database that
    does not answer costs one timeout for all of them.
    """

    def __init__(self, address: Address, home: Home) -> None:
        self._workspace = Workspace(address, home)
        self._workspace.folder_timeout = _FOLDER_TIMEOUT_SECONDS
        self._checked_head = Head(0, "")
        self._waiting: SimpleQueue[_QueuedWork | None] = SimpleQueue()  # None ends the thread
        self._thread = Thread(target=self._serve, daemon=True)
        self._thread.start()

    async def run(self, work: Work[T], timeout: float | None = None) -> T:
        """Run a function on this worker's thread, and return its result.

        `timeout` is in seconds. The database's driver has no such limit: it waits forever for a
        server that has frozen after the connection was made.
        """
        future: Future[T] = Future()
        self._waiting.put((work, future))
        with anyio.move_on_after(timeout):
            return await asyncio.wrap_future(future)
        raise EnvironmentFailure(
            f"The registry, {self._workspace.address}, has not answered in time.",
            "Check its database.",
        )

    def close(self) -> None:
        """Stop the thread. The database rolls back any work that is not finished in time."""
        self._waiting.put(None)
        self._thread.join(timeout=_CLOSE_TIMEOUT_SECONDS)

    def _serve(self) -> None:
        while True:
            batch = [self._waiting.get()]
            batch += [self._waiting.get() for _ in range(self._waiting.qsize())]
            self._run_jobs([job for job in batch if job and job[1].set_running_or_notify_cancel()])
            if None in batch:
                return

    def _run_jobs(self, jobs: list[_QueuedWork]) -> None:
        try:
            snapshot = self._checked_snapshot()
        except Exception as error:
            for _, future in jobs:
                future.set_exception(error)
            return
        for work, future in jobs:
            try:
                future.set_result(work(self._workspace, snapshot))
            except Exception as error:
                future.set_exception(error)

    def _checked_snapshot(self) -> LedgerSnapshot:
        snapshot = self._workspace.snapshot
        if snapshot.head and snapshot.head != self._checked_head:
            try:
                self._workspace.check_not_cut_off()
            except Refused as error:
                raise LedgerDamaged(error.cause, error.next_step) from error
            self._checked_head = snapshot.head
        return snapshot


class CallWorker(Worker):
    """A worker for quick jobs. Each request that uses the registry starts with such a job."""

    async def run(self, work: Work[T], timeout: float | None = None) -> T:
        """Run a function as `Worker.run` does, but always with a time limit."""
        return await super().run(work, timeout or _CALL_TIMEOUT_SECONDS)


class Workers:
    """One worker for each kind of job."""

    def __init__(self, address: Address, home: Home) -> None:
        self.calls = CallWorker(address, home)  # quick reads: polls, passes and tokens
        self.writes = Worker(address, home)  # receipts, enrollments and heartbeats
        self.pages = Worker(address, home)  # the console's pages
        self.files = Worker(address, home)  # the console's downloads, and pages that read them
        self.pictures = Worker(address, home)  # the only worker that runs a model

    def close(self) -> None:
        """Stop all workers."""
        for worker in (self.calls, self.writes, self.pages, self.files, self.pictures):
            worker.close()
