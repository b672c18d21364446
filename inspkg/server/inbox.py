"""Takes in receipts. During a rollout they come by the hundred, and then share a commit."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from inspkg.server.workers import Worker
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import Refused
from inspkg_packager.signing.signed import Signed
from inspkg_registry.ledger.entries import Receipt
from inspkg_registry.ledger.writing import append_receipts
from inspkg_registry.receipts import recording_forks, take_receipts
from inspkg_registry.storage.pending_receipts import PendingReceipts, keep_pending
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.history import LedgerBehind, simply_follow


@dataclass(eq=False)
class _Letter:
    site: Site
    records: Sequence[Signed]
    is_taken: bool = False


class Inbox:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._waiting = worker, deque[_Letter]()

    async def take(self, site: Site, records: Sequence[Signed]) -> int:
        """Returns how many were new, once they are committed."""
        self._waiting.append(letter := _Letter(site, records))

        def work(workspace: Workspace, snapshot: LedgerSnapshot) -> int:
            if self._waiting:
                with suppress(Refused):  # Each then gets its own answer, below.
                    self._take_the_plain_ones(snapshot)
            try:
                with recording_forks(snapshot):
                    return (
                        len(records) if letter.is_taken else take_receipts(snapshot, site, records)
                    )
            except LedgerBehind:
                keep_pending(
                    workspace.ledger.database,
                    PendingReceipts(site.station, site.name, None, records),
                )
                raise

        try:
            return await self._worker.run(work)
        finally:
            with suppress(ValueError):
                self._waiting.remove(letter)

    def _take_the_plain_ones(self, snapshot: LedgerSnapshot) -> None:
        letters: dict[str, _Letter] = {}
        with suppress(IndexError):
            while letter := self._waiting.popleft():
                letters.setdefault(letter.site.station, letter)
        with snapshot.ledger.database.transaction(write=True):
            snapshot.current()
            plain = [a for a in letters.values() if simply_follow(snapshot, a.site, a.records)]
            records = [Receipt(record) for letter in plain for record in letter.records]
            append_receipts(snapshot.ledger, records, snapshot.station_key)
        for letter in plain:
            letter.is_taken = True
