"""Which sites there are, and what the registry has heard from their stations."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import reduce
from pathlib import Path

from inspkg_packager.errors import BadInput, Refused, suggestion
from inspkg_packager.keys import PublicKey
from inspkg_packager.signed import Signed
from inspkg_packager.station.journal import follows
from inspkg_packager.station.records import Applied, Declined, Order, Record
from inspkg_packager.station.state import Marks, marks_after
from inspkg_registry.entries import Ordered, Receipt, SiteAdded, SiteRemoved
from inspkg_registry.ledger import Ledger

_START_ANEW = "Remove the site, and add it again with a new folder."


@dataclass(frozen=True)
class Site:
    name: str
    folder: Path
    key: PublicKey


def sites(ledger: Ledger, at: datetime | None = None, name: str | None = None) -> dict[str, Site]:
    enrolled = {}
    kinds: tuple[type[SiteAdded | SiteRemoved], ...] = (SiteAdded, SiteRemoved)
    for found in ledger.find(*kinds, until=at, site=name):
        if isinstance(event := found.event, SiteAdded):
            key = PublicKey.from_pem(event.public_key)
            enrolled[event.site] = Site(event.site, Path(event.folder), key)
        else:
            enrolled.pop(event.site, None)
    return dict(sorted(enrolled.items()))


def site_named(ledger: Ledger, name: str) -> Site:
    if site := sites(ledger, name=name).get(name):
        return site
    first = f"Add it with: inspkg site add {name} --dir DIR"
    raise BadInput(f"There is no site {name}.", suggestion(name, sites(ledger)) or first)


def require_known(ledger: Ledger, name: str | None) -> None:
    """A removed site still has a history. A mistyped one must not look like an empty history."""
    if name is not None and not ledger.latest(SiteAdded, site=name):
        site_named(ledger, name)


def last_record(ledger: Ledger, site: Site, at: datetime | None = None) -> Record | None:
    found = ledger.latest(Receipt, station=site.key.id, until=at)
    return found.event.record if found else None


def records_of(ledger: Ledger, site: str) -> list[Record]:
    """From every station that the site has had."""
    return [found.event.record for found in ledger.find(Receipt, site=site)]


def backed_out_at(ledger: Ledger, site: str) -> Marks:
    """A site's marks outlive its station."""
    none: Marks = {}
    return reduce(marks_after, records_of(ledger, site), none)


def unheard(ledger: Ledger, site: Site, journal: Sequence[Signed]) -> Sequence[Signed]:
    """The records of a station's whole journal that the ledger lacks, if the two agree so far."""
    last = ledger.latest(Receipt, station=site.key.id)
    known = last.event.record.number if last else 0
    if last and journal[known - 1 : known] != [last.event.signed]:
        raise Refused(
            f"The journal of {site.name} lacks record {known}, which the registry has: "
            "the station's folder was restored from an old copy, or edited.",
            _START_ANEW,
        )
    for number in range(known, len(journal)):
        act = follows(journal[number], journal[number - 1] if number else None, site.key).act
        if isinstance(act, Applied | Declined):
            entry = act.order.unverified(Order).ledger_head.number + 1
            ordered = ledger.latest(Ordered, number=entry)
            if ordered is None or ordered.event.signed != act.order:
                raise Refused(
                    f"{site.name} has had an order that this registry lacks, entry {entry}: "
                    "the ledger was cut off, or restored from an old copy.",
                    f"Use the current registry. If it is lost: {_START_ANEW.lower()}",
                )
    return journal[known:]


def take_receipts(ledger: Ledger, site: Site, journal: Sequence[Signed]) -> None:
    with ledger.database.transaction(write=True):
        for signed in unheard(ledger, site, journal):
            ledger.carry_in(signed)
