"""Derives the index row that lets queries find an entry."""

from typing import Any

from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import ChangedOver, Record, RolledBack
from inspkg_packager.signing.keys import PublicKey
from inspkg_registry.ledger.entries import (
    Approved,
    Entry,
    Exported,
    Ordered,
    PackageDeclined,
    SiteAdded,
    StationSigned,
    Updated,
)
from inspkg_registry.storage.tables import sortable

IndexValues = dict[str, Any]
"""The cells of one IndexRow, by column. A plain dict, because a walk compares a million of them."""


def index_of(entry: Entry) -> IndexValues:
    """Return the index row that an entry must have."""
    event = entry.event
    site = getattr(event, "site", None)
    station = None
    release = None
    match event:
        case Exported() | PackageDeclined():
            release = event.release
        case Approved():
            release = event.approval.release
        case Updated():
            release = getattr(event.update.change, "release", None)
        case SiteAdded():
            station = PublicKey.from_pem(event.public_key).id
        case Ordered(order=order):
            site = order.site
            station = order.station
            release = order.release
        case StationSigned(record=record):
            site = record.site
            station = entry.signer
            release = _package_of(record)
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


def _package_of(record: Record) -> Release | None:
    """Return the package that a journal record is about."""
    act = record.act
    if record.answers:
        return record.answers.unverified(Order).release
    if isinstance(act, RolledBack):
        return next((each for each in record.before if each.inspection == act.inspection), None)
    if isinstance(act, ChangedOver):
        return act.release
    return None
