"""Brings the registry up to date with the stations that it can reach."""

from inspkg.workspace import Workspace
from inspkg_packager.errors import EnvironmentFailure, InspkgError, Refused
from inspkg_packager.station.folder import Station, is_station
from inspkg_registry.ledger import LedgerDamaged
from inspkg_registry.sites import Site, sites, take_receipts, unheard


def hear_from(workspace: Workspace, site: Site) -> Station:
    """Finish a switch that was cut short, and take in the station's new journal records."""
    station = station_of(site)
    # First of all, since a journal that has lost records must not get to switch the line.
    news = unheard(workspace.ledger, site, station.journal.signed)
    if not station.pointer.current:
        station = Station.recovered(site.folder)
    elif not news:  # Having nothing to tell needs no write access.
        return station
    take_receipts(workspace.ledger, site, station.journal.signed)
    workspace.remember_head()
    return station


def station_of(site: Site) -> Station:
    if not is_station(site.folder):
        raise EnvironmentFailure(
            f"The station of {site.name} cannot be reached at {site.folder}.",
            "Check the share. At the line PC itself, `inspkg rollback --station DIR` still works.",
        )
    station = Station(site.folder)
    if station.state.station != site.key.id:
        raise Refused(
            f"{site.folder} holds another station than the one enrolled as {site.name}.",
            f"If the folder has moved, say where: inspkg site add {site.name} --dir DIR",
        )
    return station


def hear_from_all(workspace: Workspace, name: str | None = None) -> dict[str, Station | str]:
    """For each site, its station or the reason that it was not heard."""
    heard: dict[str, Station | str] = {}
    for site in sites(workspace.ledger, name=name).values():
        try:
            heard[site.name] = hear_from(workspace, site)
        except LedgerDamaged:
            raise
        except (InspkgError, OSError) as error:
            heard[site.name] = error.cause if isinstance(error, InspkgError) else f"{error}."
    return heard
