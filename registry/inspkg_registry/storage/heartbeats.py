"""When each agent last called. It is unsigned advice, and no part of the record."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, insert, select

from inspkg_registry.storage.database import Database
from inspkg_registry.storage.tables import SIGHTING, sortable

_LEAST_PATIENCE = timedelta(minutes=2)
_MISSED_POLLS = 5


@dataclass(frozen=True)
class Heartbeat:
    time: datetime
    interval: float  # seconds between its polls
    trouble: str | None  # what keeps it from its work, in its own words

    @property
    def is_silent(self) -> bool:
        patience = max(_LEAST_PATIENCE, timedelta(seconds=_MISSED_POLLS * self.interval))
        return datetime.now(UTC) - self.time > patience


def heartbeats(database: Database) -> dict[str, Heartbeat]:
    """By the id of the station's key."""
    with database.transaction() as connection:
        return {
            row.station: Heartbeat(datetime.fromisoformat(row.time), row.interval, row.trouble)
            for row in connection.execute(select(SIGHTING))
        }


def save_heartbeats(database: Database, seen: Mapping[str, Heartbeat]) -> None:
    rows = [{"station": key, **vars(s), "time": sortable(s.time)} for key, s in seen.items()]
    if rows:
        with database.transaction(write=True) as connection:
            connection.execute(delete(SIGHTING).where(SIGHTING.c.station.in_(seen)))
            connection.execute(insert(SIGHTING), rows)
