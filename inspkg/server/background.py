"""The tasks that a server runs between requests: saving heartbeats, and auditing."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

import anyio

from inspkg.admin.audit import Audit, audit
from inspkg.fleet.receipts import collect_from
from inspkg.server.workers import Worker
from inspkg.workspace.home import Home
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError
from inspkg_registry.storage.address import Address
from inspkg_registry.storage.heartbeats import Heartbeat, save_heartbeats
from inspkg_registry.views.snapshot import LedgerSnapshot

T = TypeVar("T")

_SAVE_SECONDS = 2
_SNAPSHOT_SECONDS = 600
_AUDIT_PAUSE_FACTOR = 100  # The pause after an audit is this many times as long as the audit.
_SHORTEST_AUDIT_PAUSE_SECONDS = 60


async def save_regularly(worker: Worker, unsaved: dict[str, Heartbeat]) -> None:
    """Save the heartbeats, the ledger's head and the snapshot, until the task is cancelled.

    Heartbeats are saved in batches, so that a poll does not need a commit of its own.
    """
    snapshot_saved = time.monotonic()

    def save(workspace: Workspace, _: LedgerSnapshot, batch: dict[str, Heartbeat]) -> None:
        nonlocal snapshot_saved
        save_heartbeats(workspace.ledger.database, batch)
        workspace.remember_newest_entry()
        if time.monotonic() - snapshot_saved > _SNAPSHOT_SECONDS:
            workspace.save_snapshot()
            snapshot_saved = time.monotonic()

    while True:
        await anyio.sleep(_SAVE_SECONDS)
        batch = dict(unsaved)
        try:
            await worker.run(partial(save, batch=batch))
        except (InspkgError, OSError):
            continue  # Requests report the same error, and the next round tries again.
        for station, heartbeat in batch.items():
            if unsaved[station] is heartbeat:  # A newer one may have arrived during the save.
                del unsaved[station]


@dataclass(frozen=True)
class AuditRun:
    """The result of one audit by the server, or the reason why the audit could not run."""

    time: datetime
    result: Audit | None = None
    failure: str | None = None


class Auditor:
    """Audits the registry while someone uses the console, for at most 1 % of the time."""

    def __init__(self, address: Address, home: Home) -> None:
        self._address = address
        self._home = home
        self._requested = anyio.Event()
        self.last: AuditRun | None = None

    def request_audit(self) -> None:
        """Start an audit, unless one is running or the pause after it has not ended."""
        self._requested.set()

    async def run(self) -> None:
        """Run an audit after each request for one, until the task is cancelled."""
        while True:
            await self._requested.wait()
            began = time.monotonic()
            pause = 0.0
            try:
                result = await anyio.to_thread.run_sync(self._audit)
            except (InspkgError, OSError) as error:
                self.last = AuditRun(datetime.now(UTC), failure=str(error))
            else:
                self.last = AuditRun(datetime.now(UTC), result=result)
                pause = _AUDIT_PAUSE_FACTOR * (time.monotonic() - began)
            await anyio.sleep(max(_SHORTEST_AUDIT_PAUSE_SECONDS, pause))
            self._requested = anyio.Event()

    def _audit(self) -> Audit:
        return audit(Workspace(self._address, self._home, _until_cancelled), collect_from)


def _until_cancelled(items: Iterable[T], title: str, total: int) -> Iterable[T]:
    """Stand in for a progress bar, and end a long audit when the server stops."""
    for item in items:
        anyio.from_thread.check_cancelled()
        yield item
