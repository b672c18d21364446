"""The ledger's table, the index that is derived from it, and what servers note beside it."""

from datetime import UTC, datetime

from sqlalchemy import Column, Float, Index, Integer, LargeBinary, MetaData, String, Table

METADATA = MetaData()


ENTRY = Table(
    "entry",
    METADATA,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("hash", String, nullable=False),
    Column("previous", String, nullable=False, unique=True),  # Not even a faulty lock can fork.
    Column("payload", LargeBinary, nullable=False),  # the signed JSON, verbatim
    Column("signature", LargeBinary, nullable=False),
)


# Only for finding entries. What they say is always read from their signed bytes.
INDEX = Table(
    "entry_index",
    METADATA,
    Column("number", Integer, primary_key=True, autoincrement=False),
    *(Column(name, String, nullable=False) for name in ("kind", "time", "signer")),
    *(Column(name, String) for name in ("inspection", "site", "station", "package")),
    Column("version", Integer),
    Index("by_inspection", "kind", "inspection", "number"),
    Index("by_site", "kind", "site", "number"),
    Index("by_station", "kind", "station", "number"),
    Index("by_package", "kind", "package"),
)


SIGHTING = Table(
    "sighting",
    METADATA,
    Column("station", String, primary_key=True),
    Column("time", String, nullable=False),
    Column("interval", Float, nullable=False),
    Column("trouble", String),
)


PARKED = Table(
    "parked",
    METADATA,
    Column("station", String, primary_key=True),
    Column("site", String, nullable=False),
    Column("invitation", String),
    Column("records", LargeBinary, nullable=False),
)


def sortable(time: datetime) -> str:
    """As text in UTC, because SQLite drops a timestamp's offset."""
    return time.astimezone(UTC).isoformat(timespec="microseconds")
