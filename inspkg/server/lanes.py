"""The server's ways to the registry. Each does one thing at a time, so none holds up another."""

import time
from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

from inspkg.home import Home
from inspkg.workspace import Workspace
from inspkg_packager.errors import EnvironmentFailure, Refused
from inspkg_packager.manifest import Head
from inspkg_registry.address import Address
from inspkg_registry.ledger import LedgerDamaged
from inspkg_registry.overview import Overview

T = TypeVar("T")

_REST_SECONDS = 1.0


class Lane:
    def __init__(self, address: Address, home: Home) -> None:
        self._workspace, self._limiter = Workspace(address, home), CapacityLimiter(1)
        self._checked: Head | None = None
        self._failed: tuple[float, EnvironmentFailure | LedgerDamaged] | None = None

    async def run(self, work: Callable[[Workspace, Overview], T]) -> T:
        """On a registry whose newest entries have been checked."""
        return await self.run_unchecked(lambda workspace: work(workspace, self._up_to_date()))

    async def run_unchecked(self, work: Callable[[Workspace], T]) -> T:
        return await to_thread.run_sync(work, self._workspace, limiter=self._limiter)

    def _up_to_date(self) -> Overview:
        # Or each request in the queue would wait out its own timeout on a database that is away.
        if self._failed and time.monotonic() - self._failed[0] < _REST_SECONDS:
            raise self._failed[1].with_traceback(None)
        try:
            overview = self._workspace.overview
            if overview.head != self._checked:
                self._check_tail()
                self._checked = overview.head
        except (EnvironmentFailure, LedgerDamaged) as error:
            self._failed = (time.monotonic(), error)
            raise
        return overview

    def _check_tail(self) -> None:
        try:
            self._workspace.check_tail()
        except Refused as error:
            raise LedgerDamaged(error.cause, error.next_step) from error


class Lanes:
    def __init__(self, address: Address, home: Home) -> None:
        self.calls, self.writes, self.pages, self.files, self.audits = (
            Lane(address, home) for _ in range(5)
        )
