"""When each agent last called. Heartbeats are not signed, and are not part of the ledger."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlmodel import col, delete, select

from inspkg_registry.storage.database import Database
from inspkg_registry.storage.tables import HeartbeatRow, sortable

_SHORTEST_WAIT = timedelta(minutes=2)
_MISSED_POLLS = 5


@dataclass(frozen=True)
class Heartbeat:
    """The last call of one agent."""

    time: datetime
    interval: float  # seconds between its polls
    trouble: str | None  # the problem that the agent reported

    @property
    def is_overdue(self) -> bool:
        """Say whether the agent has not called for so long that it counts as having no contact."""
        allowed = max(_SHORTEST_WAIT, timedelta(seconds=_MISSED_POLLS * self.interval))
        return datetime.now(UTC) - self.time > allowed


def heartbeats(database: Database) -> dict[str, Heartbeat]:
    """Return the last heartbeat of each agent, by the id of its station's key."""
    with database.transaction() as session:
        return {
            row.station: Heartbeat(datetime.fromisoformat(row.time), row.interval, row.trouble)
            for row in session.exec(select(HeartbeatRow))
        }


def save_heartbeats(database: Database, seen: Mapping[str, Heartbeat]) -> None:
    """Replace the heartbeats of these stations."""
    if not seen:
        return
    rows = [
        HeartbeatRow(
            station=station, time=sortable(beat.time), interval=beat.interval, trouble=beat.trouble
        )
        for station, beat in seen.items()
    ]
    with database.transaction(write=True) as session:
        session.exec(delete(HeartbeatRow).where(col(HeartbeatRow.station).in_(seen)))
        session.add_all(rows)
