"""The registry's four tables. The migrations create them, and a test checks that both agree."""

from datetime import UTC, datetime

from sqlalchemy.orm import registry
from sqlmodel import Field, Index, MetaData, SQLModel

METADATA = MetaData()

_NUMBERED_BY_THE_LEDGER = {"autoincrement": False}


class _Table(SQLModel, registry=registry(metadata=METADATA)):
    """Keeps these tables apart from the SQLModel tables of a program that imports inspkg."""


class EntryRow(_Table, table=True):
    """One signed entry of the ledger. Rows are only ever added."""

    __tablename__ = "entry"

    number: int = Field(primary_key=True, sa_column_kwargs=_NUMBERED_BY_THE_LEDGER)
    hash: str
    previous: str = Field(unique=True)  # The chain cannot fork, even if a lock fails.
    payload: bytes  # the signed JSON, byte for byte
    signature: bytes


class IndexRow(_Table, table=True):
    """The columns by which a query finds an entry. Facts are always read from the signed entry."""

    __tablename__ = "entry_index"
    __table_args__ = (
        Index("by_inspection", "kind", "inspection", "number"),
        Index("by_site", "kind", "site", "number"),
        Index("by_station", "kind", "station", "number"),
        Index("by_package", "kind", "package"),
    )

    number: int = Field(primary_key=True, sa_column_kwargs=_NUMBERED_BY_THE_LEDGER)
    kind: str
    time: str  # see `sortable`
    signer: str
    inspection: str | None = None
    site: str | None = None
    station: str | None = None
    package: str | None = None
    version: int | None = None


class HeartbeatRow(_Table, table=True):
    """The last call of one station's agent."""

    __tablename__ = "sighting"  # Registry format 1 fixes this name.

    station: str = Field(primary_key=True)
    time: str  # see `sortable`
    interval: float
    trouble: str | None = None


class PendingReceiptsRow(_Table, table=True):
    """Journal records of one station that wait for a person's decision."""

    __tablename__ = "parked"  # Registry format 1 fixes this name.

    station: str = Field(primary_key=True)
    site: str
    invitation: str | None = None
    records: bytes  # a JSON list of signed records


def sortable(time: datetime) -> str:
    """Return a time as text in UTC, because SQLite drops the offset of a timestamp."""
    return time.astimezone(UTC).isoformat(timespec="microseconds")
