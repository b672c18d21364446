"""Journal records that a server may not put in the ledger, kept for a person who can.

They answer an invitation, or tell of orders that a restored ledger lacks.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, insert, select

from inspkg_packager.base.documents import decode, encode
from inspkg_packager.signing.signed import Signed
from inspkg_registry.database import Database
from inspkg_registry.tables import PARKED


@dataclass(frozen=True)
class Parked:
    station: str
    site: str
    invitation: str | None  # the code that it answers
    records: Sequence[Signed]


def parked(database: Database, site: str | None = None) -> list[Parked]:
    query = select(PARKED).order_by(PARKED.c.site, PARKED.c.station)
    with database.transaction() as connection:
        rows = connection.execute(query if site is None else query.where(PARKED.c.site == site))
        return [
            Parked(r.station, r.site, r.invitation, decode(r.records, list[Signed], r.site))
            for r in rows
        ]


def park(database: Database, waiting: Parked) -> None:
    with database.transaction(write=True) as connection:
        unpark(database, waiting.station)
        connection.execute(insert(PARKED), {**vars(waiting), "records": encode(waiting.records)})


def unpark(database: Database, station: str) -> None:
    with database.transaction(write=True) as connection:
        connection.execute(delete(PARKED).where(PARKED.c.station == station))
