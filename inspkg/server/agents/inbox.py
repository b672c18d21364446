"""Takes receipts from agents into the ledger. Receipts that arrive together share one commit."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from inspkg.server.workers import Worker
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import Refused
from inspkg_packager.signing.signed import Signed
from inspkg_registry.errors import LedgerBehind
from inspkg_registry.ledger.entries import Receipt
from inspkg_registry.ledger.writing import append_receipts
from inspkg_registry.receipts import recording_forks, take_receipts
from inspkg_registry.storage.pending_receipts import PendingReceipts, keep_pending
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.history import continues_journal


@dataclass(eq=False)
class _Upload:
    """The records that one agent sent in one request."""

    site: Site
    records: Sequence[Signed]
    is_committed: bool = False


class Inbox:
    """Collects the uploads that wait for the writing worker. A rollout brings hundreds at once."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._waiting = deque[_Upload]()

    async def take(self, site: Site, records: Sequence[Signed]) -> int:
        """Commit a site's records to the ledger, and return how many of them were new."""
        upload = _Upload(site, records)
        self._waiting.append(upload)

        def commit(workspace: Workspace, snapshot: LedgerSnapshot) -> int:
            if self._waiting:
                with suppress(Refused):  # Then each upload is tried alone, and gets its own answer.
                    self._commit_together(snapshot)
            return _commit_alone(workspace, snapshot, upload)

        try:
            return await self._worker.run(commit)
        finally:
            with suppress(ValueError):
                self._waiting.remove(upload)

    def _commit_together(self, snapshot: LedgerSnapshot) -> None:
        """Commit each station's first waiting upload, if it directly continues the journal."""
        first_uploads: dict[str, _Upload] = {}
        with suppress(IndexError):  # The event loop also removes uploads, so do not test first.
            while upload := self._waiting.popleft():
                first_uploads.setdefault(upload.site.station, upload)
        with snapshot.ledger.database.transaction(write=True):
            snapshot.current()
            uploads = [
                upload
                for upload in first_uploads.values()
                if continues_journal(snapshot, upload.site, upload.records)
            ]
            receipts = [Receipt(record) for upload in uploads for record in upload.records]
            append_receipts(snapshot.ledger, receipts, snapshot.station_key)
        for upload in uploads:
            upload.is_committed = True


def _commit_alone(workspace: Workspace, snapshot: LedgerSnapshot, upload: _Upload) -> int:
    """Commit an upload that is not committed yet. Keep it as pending if the ledger is behind."""
    site = upload.site
    try:
        with recording_forks(snapshot):
            if upload.is_committed:
                return len(upload.records)
            return take_receipts(snapshot, site, upload.records)
    except LedgerBehind:
        pending = PendingReceipts(
            station=site.station, site=site.name, invitation=None, records=upload.records
        )
        keep_pending(workspace.ledger.database, pending)
        raise
