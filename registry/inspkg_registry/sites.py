"""Which sites there are, and what the registry has heard from their stations."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from inspkg_packager.errors import BadInput, Refused, suggestion
from inspkg_packager.keys import PublicKey
from inspkg_packager.signed import Signed
from inspkg_packager.station.journal import follows
from inspkg_packager.station.records import Record
from inspkg_registry.entries import Receipt, SiteAdded, SiteRemoved
from inspkg_registry.ledger import Ledger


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


def take_receipts(ledger: Ledger, site: Site, journal: Sequence[Signed]) -> None:
    """Carry in the records of a station's whole journal that the ledger lacks."""

    def news() -> Sequence[Signed]:
        last = ledger.latest(Receipt, station=site.key.id)
        known = last.event.record.number if last else 0
        if last and journal[known - 1 : known] != [last.event.signed]:
            raise Refused(
                f"The journal of {site.name} lacks record {known}, which the registry has: "
                "the station's folder was restored from an old copy, or edited.",
                "Remove the site, and add it again with a new folder.",
            )
        for number in range(known, len(journal)):
            follows(journal[number], journal[number - 1] if number else None, site.key)
        return journal[known:]

    if news():  # Look first, so that having nothing to say needs no write access.
        with ledger.database.transaction(write=True):
            for signed in news():
                ledger.carry_in(signed)
