"""Opens the station of a site that has a folder."""

from pathlib import Path
from typing import TypeVar

from inspkg.fleet.errors import (
    FolderHasAnotherStation,
    FolderOfAnotherSystem,
    SiteHasNoFolder,
    StationUnreachable,
)
from inspkg_packager.station.snapshot import StationSnapshot, is_station
from inspkg_registry.views.sites import Site

S = TypeVar("S", bound=StationSnapshot)


def folder_of(site: Site) -> Path:
    """Return a site's folder, or refuse if the registry cannot reach it that way."""
    if site.folder is None:
        raise SiteHasNoFolder(site.name)
    return site.folder


def local_folder(site: Site) -> Path:
    """Return a site's folder, or refuse a path that this operating system would misread."""
    folder = folder_of(site)
    if not folder.is_absolute():
        raise FolderOfAnotherSystem(site.name, str(site.directory))
    return folder


def open_station(site: Site, kind: type[S], opened: S | None = None) -> S:
    """Open a site's folder, or refresh `opened`. This can hang, so call it through `at_folder`."""
    folder = local_folder(site)
    if not is_station(folder):
        raise StationUnreachable(site.name, folder)
    station = opened.refreshed() if opened else kind(folder)
    if station.state.station != site.station:
        raise FolderHasAnotherStation(site.name, folder)
    return station
