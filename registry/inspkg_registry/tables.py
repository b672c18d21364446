"""The ledger's table, the index that is derived from it, and what servers note beside it."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Column, Float, Index, Integer, LargeBinary, MetaData, String, Table

from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import ChangedOver, RolledBack
from inspkg_packager.signing.keys import PublicKey
from inspkg_registry.entries import (
    Approved,
    Entry,
    Exported,
    Ordered,
    SiteAdded,
    StationSigned,
    Updated,
)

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


def index_of(entry: Entry) -> dict[str, Any]:
    event = entry.event
    site, station, release = getattr(event, "site", None), None, None
    match event:
        case Exported():
            release = event.release
        case Approved():
            release = event.approval.release
        case Updated():
            release = getattr(event.update.change, "release", None)
        case SiteAdded():
            station = PublicKey.from_pem(event.public_key).id
        case Ordered(order=order):
            site, station, release = order.site, order.station, order.release
        case StationSigned(record=record):
            site, station = record.site, entry.signer
            if record.answers:
                release = record.answers.unverified(Order).release
            elif isinstance(act := record.act, RolledBack):
                release = next((r for r in record.before if r.inspection == act.inspection), None)
            elif isinstance(act, ChangedOver):
                release = act.release
    return {
        "number": entry.number,
        "kind": event.kind(),
        "time": sortable(entry.time),
        "signer": entry.signer,
        "inspection": release.inspection if release else getattr(event, "inspection", None),
        "site": site,
        "station": station,
        "package": release and release.sha256,
        "version": release and release.version,
    }
