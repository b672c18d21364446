"""Keeps the list of the stations whose pages the operator's launcher opens on this PC.

The list is outside the bundle and outside any user's profile. So an engineer sets it up once, for
all accounts, and it stays when the bundle is updated or is on another stick.
"""

from pathlib import Path

from platformdirs import site_config_path

from inspkg_packager.base import disk
from inspkg_packager.base.documents import Document, decode, readable

FOLDER = site_config_path("inspkg", appauthor=False) / "operator-page"


class ListedStation(Document, frozen=True):
    """One station, and how its service is started."""

    site: str
    port: int
    options: tuple[str, ...]  # for `inspkg station serve`


def listed() -> list[ListedStation]:
    """Return the stations that were set up on this PC."""
    files = sorted(FOLDER.glob("*.json"))
    return [decode(file.read_bytes(), ListedStation, str(file)) for file in files]


def add(station: ListedStation) -> Path:
    """Add a station to the list, or replace its entry. Return the entry's file."""
    file = FOLDER / f"{station.site.replace('/', '+')}.json"  # No site's name has a plus sign.
    disk.write(file, readable(station))
    return file
