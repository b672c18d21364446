"""Journal records that a server may not put in the ledger, kept for a person who can.

They answer an invitation, or tell of orders that a restored ledger lacks.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, insert, select

from inspkg_packager.base.documents import decode, encode
from inspkg_packager.signing.signed import Signed
from inspkg_registry.storage.database import Database
from inspkg_registry.storage.tables import PARKED


@dataclass(frozen=True)
class PendingReceipts:
    station: str
    site: str
    invitation: str | None  # the code that it answers
    records: Sequence[Signed]


def pending_receipts(database: Database, site: str | None = None) -> list[PendingReceipts]:
    query = select(PARKED).order_by(PARKED.c.site, PARKED.c.station)
    with database.transaction() as connection:
        rows = connection.execute(query if site is None else query.where(PARKED.c.site == site))
        return [
            PendingReceipts(
                r.station, r.site, r.invitation, decode(r.records, list[Signed], r.site)
            )
            for r in rows
        ]


def keep_pending(database: Database, waiting: PendingReceipts) -> None:
    with database.transaction(write=True) as connection:
        remove_pending(database, waiting.station)
        connection.execute(insert(PARKED), {**vars(waiting), "records": encode(waiting.records)})


def remove_pending(database: Database, station: str) -> None:
    with database.transaction(write=True) as connection:
        connection.execute(delete(PARKED).where(PARKED.c.station == station))
