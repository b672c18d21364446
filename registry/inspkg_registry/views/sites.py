"""A site, and how sites are picked by name."""

from collections.abc import Collection, Iterable
from datetime import datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

from inspkg_packager.base.documents import Document
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import suggestion
from inspkg_packager.signing.keys import PublicKey
from inspkg_registry.ledger.entries import SiteAdded, SiteRemoved
from inspkg_registry.ledger.reading import Ledger

Link = Literal["folder", "agent", "offline"]

_parsed = lru_cache(maxsize=20_000)(PublicKey.from_pem)


class Site(Document, frozen=True):
    name: str
    link: Link
    directory: str | None
    station: str  # the id of its key
    public_key: str

    @classmethod
    def added_by(cls, event: SiteAdded) -> Self:
        link: Link = "folder" if event.folder else "agent" if event.agent else "offline"
        return cls(event.site, link, event.folder, _parsed(event.public_key).id, event.public_key)

    @property
    def folder(self) -> Path | None:
        return Path(self.directory) if self.directory else None

    @property
    def key(self) -> PublicKey:
        return _parsed(self.public_key)


def stations_at(ledger: Ledger, at: datetime) -> dict[str, bool]:
    """The key of each station that had been enrolled by then, and whether it still was."""
    kinds: tuple[type[SiteAdded | SiteRemoved], ...] = (SiteAdded, SiteRemoved)
    ever, then = [], {}
    for found in ledger.find(*kinds, until=at):
        if isinstance(event := found.event, SiteAdded):
            then[event.site] = event.public_key
            ever.append(then[event.site])
        else:
            then.pop(event.site, None)
    return dict.fromkeys(ever, False) | dict.fromkeys(then.values(), True)


def matches(name: str, pattern: str) -> bool:
    """By whole levels, so that ulsan/line1 takes in ulsan/line1/cam1 and not ulsan/line10."""
    pattern = pattern.rstrip("/")
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*")


def matching(names: Collection[str], patterns: Iterable[str]) -> list[str]:
    """A pattern that matches nothing is a slip, which must not pass for a job well done."""
    chosen: set[str] = set()
    for pattern in patterns:
        if not (found := {name for name in names if matches(name, pattern)}):
            raise BadInput(f"There is no site {pattern}.", suggestion(pattern, names))
        chosen |= found
    return sorted(chosen)
