"""Derives the index row that lets queries find an entry."""

from typing import Any

from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import ChangedOver, RolledBack
from inspkg_packager.signing.keys import PublicKey
from inspkg_registry.ledger.entries import (
    Approved,
    Entry,
    Exported,
    Ordered,
    SiteAdded,
    StationSigned,
    Updated,
)
from inspkg_registry.storage.tables import sortable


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
