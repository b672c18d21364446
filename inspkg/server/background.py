"""What a server does between requests."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

import anyio

from inspkg.admin.audit import Audit, audit
from inspkg.fleet.receipts import collect_from
from inspkg.server.workers import Workers
from inspkg.workspace.home import Home
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError
from inspkg_registry.storage.address import Address
from inspkg_registry.storage.heartbeats import Heartbeat, save_heartbeats
from inspkg_registry.views.snapshot import LedgerSnapshot

T = TypeVar("T")

_SAVE_SECONDS = 2
_REMEMBER_SECONDS = 600
_AUDIT_REST = 100  # times as long as the last one took


async def keep_notes(workers: Workers, seen: dict[str, Heartbeat]) -> None:
    """Sightings are written together, which keeps a poll from costing a commit."""
    remembered = time.monotonic()

    def save(workspace: Workspace, snapshot: LedgerSnapshot, batch: dict[str, Heartbeat]) -> None:
        nonlocal remembered
        save_heartbeats(workspace.ledger.database, batch)
        workspace.remember_head()
        if time.monotonic() - remembered > _REMEMBER_SECONDS:
            workspace.save_snapshot()
            remembered = time.monotonic()

    while True:
        await anyio.sleep(_SAVE_SECONDS)
        batch = dict(seen)
        try:
            await workers.writes.run(partial(save, batch=batch))
        except (InspkgError, OSError):
            continue  # Requests report it, and the batch is tried again.
        for station in [station for station in batch if seen[station] is batch[station]]:
            del seen[station]


@dataclass(frozen=True)
class Audited:
    time: datetime
    found: Audit | None
    failure: str | None = None  # why it could not be run


def _until_cancelled(items: Iterable[T], title: str, total: int) -> Iterable[T]:
    """Or a long audit would keep the server from stopping."""
    for item in items:
        anyio.from_thread.check_cancelled()
        yield item


class Auditor:
    """Audits only while someone looks at the console, and for a hundredth of the time at most."""

    def __init__(self, address: Address, home: Home) -> None:
        self._address, self._home, self._wanted = address, home, anyio.Event()
        self.last: Audited | None = None

    def want(self) -> None:
        self._wanted.set()

    def _audit(self) -> Audit:
        return audit(Workspace(self._address, self._home, _until_cancelled), collect_from)

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            began = time.monotonic()
            try:
                found = await anyio.to_thread.run_sync(self._audit)
                self.last = Audited(datetime.now(UTC), found)
            except (InspkgError, OSError) as error:
                self.last = Audited(datetime.now(UTC), None, str(error))
            rest = _AUDIT_REST * (time.monotonic() - began) if self.last.found else 0
            await anyio.sleep(max(60, rest))
            self._wanted = anyio.Event()
