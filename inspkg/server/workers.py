"""The server's ways to the registry. Each has one thread, so none holds up another."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from inspkg.workspace.home import Home
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Head
from inspkg_registry.ledger.reading import LedgerDamaged
from inspkg_registry.storage.address import Address
from inspkg_registry.views.snapshot import LedgerSnapshot

T = TypeVar("T")
Work = Callable[[Workspace, LedgerSnapshot], T]

_PATIENCE_SECONDS = 2.0  # with a station's folder: other pages wait for this once


class Worker:
    """One look at the ledger serves all who were waiting before it.

    So nobody gets a stale answer, a crowd costs the database less for each, and a database that is
    away costs one timeout for them all.
    """

    def __init__(self, address: Address, home: Home) -> None:
        self._workspace, self._checked = Workspace(address, home), Head(0, "")
        self._workspace.patience = _PATIENCE_SECONDS
        self._waiting: SimpleQueue[tuple[Work[Any], Future[Any]] | None] = SimpleQueue()
        self._thread = Thread(target=self._serve, daemon=True)
        self._thread.start()

    async def run(self, work: Work[T]) -> T:
        done: Future[T] = Future()
        self._waiting.put((work, done))
        return await asyncio.wrap_future(done)

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(timeout=2)  # What it leaves unfinished, the database undoes.

    def _serve(self) -> None:
        while True:
            batch = [self._waiting.get()]
            batch += [self._waiting.get() for _ in range(self._waiting.qsize())]
            jobs = [job for job in batch if job and job[1].set_running_or_notify_cancel()]
            try:
                snapshot = self._look()
            except Exception as error:
                for _, done in jobs:
                    done.set_exception(error)
            else:
                for work, done in jobs:
                    try:
                        done.set_result(work(self._workspace, snapshot))
                    except Exception as error:
                        done.set_exception(error)
            if None in batch:
                return

    def _look(self) -> LedgerSnapshot:
        snapshot = self._workspace.snapshot
        if snapshot.head and snapshot.head != self._checked:
            try:
                self._workspace.check_tail()
            except Refused as error:
                raise LedgerDamaged(error.cause, error.next_step) from error
            self._checked = snapshot.head
        return snapshot


class Workers:
    def __init__(self, address: Address, home: Home) -> None:
        self._all = [Worker(address, home) for _ in range(4)]
        self.calls, self.writes, self.pages, self.files = self._all

    def close(self) -> None:
        for worker in self._all:
            worker.close()
