"""Which sites there are."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from inspkg_packager.errors import BadInput, suggestion
from inspkg_packager.keys import PublicKey
from inspkg_registry.entries import SiteAdded, SiteInvited, SiteRemoved
from inspkg_registry.ledger import Ledger

_KINDS: tuple[type[SiteAdded | SiteRemoved], ...] = (SiteAdded, SiteRemoved)


@dataclass(frozen=True)
class Site:
    name: str
    folder: Path | None  # None where there is no network, and files are carried
    key: PublicKey


def sites(ledger: Ledger, at: datetime | None = None, name: str | None = None) -> dict[str, Site]:
    enrolled = {}
    for found in ledger.find(*_KINDS, until=at, site=name):
        if isinstance(event := found.event, SiteAdded):
            enrolled[event.site] = _site(event)
        else:
            enrolled.pop(event.site, None)
    return dict(sorted(enrolled.items()))


def all_stations(ledger: Ledger, name: str | None = None) -> list[Site]:
    """Those of removed sites too, oldest first."""
    added = (found.event for found in ledger.find(SiteAdded, site=name))
    return list({event.public_key: _site(event) for event in added}.values())


def invitations(ledger: Ledger, name: str | None = None) -> dict[str, SiteInvited]:
    """Sites that wait for their station to answer."""
    waiting = {}
    kinds: tuple[type[SiteInvited | SiteAdded | SiteRemoved], ...] = (SiteInvited, *_KINDS)
    for found in ledger.find(*kinds, site=name):
        waiting[found.event.site] = found.event
    return {site: event for site, event in waiting.items() if isinstance(event, SiteInvited)}


def site_named(ledger: Ledger, name: str) -> Site:
    if site := sites(ledger, name=name).get(name):
        return site
    if invitations(ledger, name):
        raise BadInput(
            f"The station of {name} has yet to answer its invitation.",
            "Run `inspkg station enroll` there, and bring its file to `inspkg receipts`.",
        )
    first = f"Add it with: inspkg site add {name} --dir DIR"
    raise BadInput(f"There is no site {name}.", suggestion(name, sites(ledger)) or first)


def require_known(ledger: Ledger, name: str | None) -> None:
    """A removed site still has a history. A mistyped one must not look like an empty history."""
    if name is not None and not ledger.find(site=name, last=1):
        site_named(ledger, name)


def _site(event: SiteAdded) -> Site:
    folder = None if event.folder is None else Path(event.folder)
    return Site(event.site, folder, PublicKey.from_pem(event.public_key))
