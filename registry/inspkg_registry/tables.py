"""The ledger's table, and the index that is derived from it."""

from datetime import UTC, datetime
from typing import Any

from sqlmodel import Field, Index, SQLModel

from inspkg_packager.keys import PublicKey
from inspkg_packager.station.records import Applied, Declined, Order, RolledBack
from inspkg_registry.entries import Approved, Entry, Exported, Ordered, Receipt, SiteAdded, Updated


class EntryRow(SQLModel, table=True):
    __tablename__ = "entry"

    number: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    hash: str
    previous: str = Field(unique=True)  # so that not even a faulty lock can fork the chain
    payload: bytes  # the signed JSON, verbatim
    signature: bytes


class IndexRow(SQLModel, table=True):
    """Only for finding entries. What they say is always read from their signed bytes."""

    __tablename__ = "entry_index"
    __table_args__ = (
        Index("by_inspection", "kind", "inspection", "number"),
        Index("by_site", "kind", "site", "number"),
        Index("by_station", "kind", "station", "number"),
        Index("by_package", "kind", "package"),
    )

    number: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    kind: str
    time: str
    signer: str
    inspection: str | None
    site: str | None
    station: str | None
    package: str | None
    version: int | None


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
        case Receipt(record=record):
            site, station = record.site, entry.signer
            if isinstance(record.act, Applied | Declined):
                release = record.act.order.unverified(Order).release
            elif isinstance(act := record.act, RolledBack):
                release = next((r for r in record.before if r.inspection == act.inspection), None)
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
