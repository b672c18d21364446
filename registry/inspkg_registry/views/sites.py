"""A site, and how sites are picked by name."""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

from inspkg_packager.base.documents import Document
from inspkg_packager.base.text import suggestion
from inspkg_packager.recipe.site_thresholds import matches
from inspkg_packager.signing.keys import PublicKey
from inspkg_registry.errors import UnknownSite
from inspkg_registry.ledger.entries import SiteAdded, SiteRemoved
from inspkg_registry.ledger.reading import Ledger
from inspkg_registry.views.folder_map import on_this_pc

Link = Literal["folder", "agent", "offline"]

_parsed_key = lru_cache(maxsize=20_000)(PublicKey.from_pem)


class Site(Document, frozen=True):
    """A named place, with the station that was enrolled for it."""

    name: str
    link: Link
    directory: str | None  # as the PC that added the site wrote it
    station: str  # the id of its key
    public_key: str

    @classmethod
    def added_by(cls, event: SiteAdded) -> Self:
        """Return the site that an event added."""
        link: Link = "offline"
        if event.folder:
            link = "folder"
        elif event.agent:
            link = "agent"
        return cls(
            name=event.site,
            link=link,
            directory=event.folder,
            station=_parsed_key(event.public_key).id,
            public_key=event.public_key,
        )

    @property
    def folder(self) -> Path | None:
        """Return the station's folder on this PC, if the registry reaches the station that way."""
        return on_this_pc(self.directory) if self.directory else None

    @property
    def key(self) -> PublicKey:
        """Return the station's public key."""
        return _parsed_key(self.public_key)


def stations_at(ledger: Ledger, at: datetime) -> dict[str, bool]:
    """Return the public key of each station enrolled up to a time, and whether it still was."""
    kinds: tuple[type[SiteAdded | SiteRemoved], ...] = (SiteAdded, SiteRemoved)
    ever_enrolled = []
    key_by_site = {}
    for found in ledger.find(*kinds, until=at):
        event = found.event
        if isinstance(event, SiteAdded):
            key_by_site[event.site] = event.public_key
            ever_enrolled.append(event.public_key)
        else:
            key_by_site.pop(event.site, None)
    return dict.fromkeys(ever_enrolled, False) | dict.fromkeys(key_by_site.values(), True)


def matching(names: Collection[str], patterns: Iterable[str]) -> list[str]:
    """List the names that match any pattern. A pattern that matches nothing is an error."""
    chosen: set[str] = set()
    for pattern in patterns:
        found = {name for name in names if matches(name, pattern)}
        if not found:
            raise UnknownSite(pattern, suggestion(pattern, names))
        chosen |= found
    return sorted(chosen)
