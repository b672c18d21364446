"""Picks sites by name, and says whether the registry has the newest records of each one."""

from collections.abc import Collection

from inspkg.queries.errors import StationNeedsRepair
from inspkg.workspace.workspace import Workspace
from inspkg_packager.recipe.site_thresholds import pattern_for
from inspkg_packager.station.snapshot import StationSnapshot
from inspkg_registry.storage.heartbeats import Heartbeat
from inspkg_registry.views.sites import Site, matching

ContactResult = StationSnapshot | StationNeedsRepair | str | None
"""The station as it was just read, or why its records could not be taken in.

A text says why the station could not be read. None means that the site has no folder.
"""

Contacts = dict[str, ContactResult]
"""The result of contacting each site, by the site's name."""


def sites_like(workspace: Workspace, pattern: str | None) -> set[str]:
    """Return the names of the sites that match, or of all sites. Removed sites are included.

    A pattern that matches nothing is refused, so that a typing mistake gives no empty answer.
    """
    snapshot = workspace.snapshot
    known = {*snapshot.invitations, *(site.name for site in snapshot.all_stations())}
    return known if pattern is None else set(matching(known, [pattern]))


def check_patterns(workspace: Workspace, patterns: Collection[str]) -> None:
    """Refuse patterns of which two match one site, or of which one includes another."""
    if len(patterns) > 1:
        snapshot = workspace.snapshot
        for name in (*snapshot.sites, *snapshot.invitations, *patterns):
            pattern_for(name, patterns)


def has_failed(contact: ContactResult) -> bool:
    """Say whether a site has a folder, but its new records could not be taken in."""
    return isinstance(contact, StationNeedsRepair | str)


def is_up_to_date(site: Site, contacts: Contacts, heartbeats: dict[str, Heartbeat]) -> bool:
    """Say whether the registry can assume that it has all the records of a station.

    That is so if its folder was just read, or if its agent is connected and reports no problem.
    """
    contact = contacts.get(site.name)
    if isinstance(contact, StationSnapshot):
        return contact.state.station == site.station
    heartbeat = heartbeats.get(site.station)
    if site.link != "agent" or heartbeat is None:
        return False
    return not heartbeat.is_overdue and not heartbeat.trouble
