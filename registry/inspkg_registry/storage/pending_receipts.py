"""Journal records that a server may not add to the ledger. They wait for a person's decision.

Such records answer an invitation, or name orders that a restored ledger does not have.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import col, delete, select

from inspkg_packager.base.documents import decode, encode
from inspkg_packager.signing.signed import Signed
from inspkg_registry.storage.database import Database
from inspkg_registry.storage.tables import PendingReceiptsRow


@dataclass(frozen=True)
class PendingReceipts:
    """The waiting records of one station."""

    station: str
    site: str
    invitation: str | None  # the code of the invitation that the records answer
    records: Sequence[Signed]


def pending_receipts(database: Database, site: str | None = None) -> list[PendingReceipts]:
    """List the waiting records of one site, or of all sites."""
    query = select(PendingReceiptsRow).order_by(PendingReceiptsRow.site, PendingReceiptsRow.station)
    if site is not None:
        query = query.where(PendingReceiptsRow.site == site)
    with database.transaction() as session:
        return [
            PendingReceipts(
                station=row.station,
                site=row.site,
                invitation=row.invitation,
                records=decode(row.records, list[Signed], row.site),
            )
            for row in session.exec(query)
        ]


def keep_pending(database: Database, waiting: PendingReceipts) -> None:
    """Store a station's waiting records, in place of its earlier ones."""
    row = PendingReceiptsRow(
        station=waiting.station,
        site=waiting.site,
        invitation=waiting.invitation,
        records=encode(waiting.records),
    )
    with database.transaction(write=True) as session:
        remove_pending(database, waiting.station)
        session.add(row)


def remove_pending(database: Database, station: str) -> None:
    """Delete a station's waiting records."""
    with database.transaction(write=True) as session:
        session.exec(delete(PendingReceiptsRow).where(col(PendingReceiptsRow.station) == station))
