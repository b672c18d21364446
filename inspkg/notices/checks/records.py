"""Finds rollbacks, failed checks and refused orders in the stations' records."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import get_args

from inspkg.notices.notice import Notice, new_notice
from inspkg.notices.outbox import Position
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.base.references import Head
from inspkg_packager.base.text import listing
from inspkg_packager.base.times import when
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Checked, Declined, Record, RolledBack
from inspkg_registry.ledger.entries import Event, Forked, Receipt, StationSigned
from inspkg_registry.ledger.reading import FoundEntry, Ledger
from inspkg_registry.views.snapshot import LedgerSnapshot

_PAST_AT_FIRST_START = timedelta(days=1)


def events(snapshot: LedgerSnapshot, last: Position | None, head: Head) -> list[Notice]:
    """List the notices for the records that reached the ledger after `last`, up to `head`."""
    records = _new_records(snapshot, last, head)
    return [notice for record in records if (notice := notice_of(record))]


def notice_of(record: Record) -> Notice | None:
    """Return the notice for a record, if people must be told about it."""
    site = record.site
    time = when(record.time)
    identity = fingerprint(record)  # Its number is not enough: a cloned station repeats numbers.
    match record.act:
        case RolledBack(inspection=inspection, reason=reason) as act:
            undone = listing(act.rolled_back) or inspection
            return new_notice(
                "rollback",
                identity,
                title=f"{site} rolled back {inspection}",
                text=f'{record.who} rolled back {undone} at {site} on {time}: "{reason}". '
                f"After that, the site ran {listing(record.releases) or 'nothing'}.",
            )
        case Checked(problems=problems) if problems:
            return new_notice(
                "failed",
                identity,
                title=f"{site} failed its station check",
                text=f"The station check at {site} failed on {time}. {' '.join(problems)}",
            )
        case Declined(order=order, cause=cause):
            return new_notice(
                "failed",
                identity,
                title=f"{site} refused an order",
                text=f"{site} refused the order for {order.unverified(Order)} on {time}. {cause}",
            )
    return None


def _new_records(snapshot: LedgerSnapshot, last: Position | None, head: Head) -> Iterator[Record]:
    ledger = snapshot.ledger
    if last is None:
        since = datetime.now(UTC) - _PAST_AT_FIRST_START
        recent: list[FoundEntry[Receipt | Forked]]
        recent = ledger.find(Receipt, Forked, since=since, before=head.number + 1)
        yield from (found.event.record for found in recent)
        return
    # Go by the order of arrival. A site with no network reports a rollback weeks after its date.
    start = last.head if ledger.holds(last.head) else _last_before_restore(ledger, last.time)
    for stored, index in ledger.linked(start):
        if stored.number > head.number:
            return
        if index["kind"] in (Receipt.kind(), Forked.kind()):
            event = ledger.authenticated(stored, snapshot.station_key).event
            assert isinstance(event, StationSigned)
            yield event.record


def _last_before_restore(ledger: Ledger, checked: datetime) -> Head | None:
    """Return an entry of a restored ledger that an earlier check has certainly read.

    A receipt has its station's time, and not the time of its arrival, so it cannot show that.
    """
    by_people = (kind for kind in get_args(Event) if not issubclass(kind, StationSigned))
    found = ledger.latest(*by_people, until=checked)
    stored = ledger.stored(found.number) if found else None
    return stored.head if stored else None
