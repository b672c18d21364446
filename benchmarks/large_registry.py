"""Writes a sound ledger of a large fleet's years, much faster than its commands would."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, islice

from msgspec.structs import replace

from inspkg import Workspace
from inspkg_packager.base.documents import encode, sha256
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Applied, Checked
from inspkg_packager.signing.signed import Signed
from inspkg_registry.ledger import writing
from inspkg_registry.ledger.entries import (
    Entry,
    Event,
    Ordered,
    Receipt,
    SiteAdded,
    StoredEntry,
    ThresholdsSet,
)
from simulated import SimulatedStation, site_names

INSPECTIONS = 20
_CHECKS_A_VERSION = 18
_STEP = timedelta(seconds=60)


def fill(workspace: Workspace, sites: int, entries: int) -> datetime:
    """Each inspection gets version after version, with shift checks between. Returns the midpoint.

    The workspace must have one export, whose package and evidence they all name in turn.
    """
    start = datetime.now(UTC) - _STEP * (entries + 1)
    writing.fill(
        workspace.ledger, islice(_entries(workspace, sites, start), entries - workspace.head.number)
    )
    return start + _STEP * (entries // 2)


def _entries(workspace: Workspace, sites: int, time: datetime) -> Iterator[StoredEntry]:
    head, key, roster = workspace.head, workspace.key, workspace.roster
    model = workspace.packages.exports()[0].event
    stations = [SimulatedStation(name, roster, time) for name in site_names(sites)]

    def entry(event: Event) -> StoredEntry:
        nonlocal head, time
        own = not isinstance(event, Receipt)
        signer, at = (key.public.id, time) if own else (event.signed.key, event.record.time)
        payload = encode(Entry(workspace.id, head.number + 1, head.hash, at, signer, event))
        signature = key.sign(Entry.message(payload)) if own else b""
        stored = StoredEntry(head.number + 1, sha256(payload), payload, signature)
        head, time = stored.head, time + _STEP
        return stored

    for station in stations:
        yield entry(SiteAdded(station.site, None, station.key.public.pem, "Commissioned", True))
        yield entry(Receipt(station.first))
    for version in count(1):
        for number in range(INSPECTIONS):
            name, new = f"check-{number}", {"reject": 0.5 + version / 1e4}
            old = {"reject": 0.5 + (version - 1) / 1e4} if version > 1 else {}
            digest = workspace.store.put(f"{name}@{version}".encode())
            release = replace(
                model.release, inspection=name, version=version, sha256=digest, behavior=digest
            )
            yield entry(ThresholdsSet(name, old, new, "New lot", None))
            yield entry(replace(model, inspection=name, release=release, thresholds=new))
            for station in stations[number::INSPECTIONS]:
                to = (workspace.id, station.site, station.key.public.id, version, station.records)
                what = (release, None, None, False, time, "New lot")
                order = Signed.by(key, Order(*to, head, roster.newest, *what))
                yield entry(Ordered(order))
                yield entry(Receipt(station.record(Applied(order, "simulated"), time)))
        for station in stations * _CHECKS_A_VERSION:
            yield entry(Receipt(station.record(Checked((), ()), time)))
