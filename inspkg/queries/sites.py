"""Picks sites by name, and says how current the registry's knowledge of each one is."""

from inspkg.workspace.workspace import Workspace
from inspkg_packager.station.snapshot import StationSnapshot
from inspkg_registry.storage.heartbeats import Heartbeat
from inspkg_registry.views.sites import Site, matching

Contacts = dict[str, StationSnapshot | str | None]
"""For each site: its station, or why it was not heard, or None if it has no folder."""


def sites_like(workspace: Workspace, pattern: str | None) -> set[str]:
    """A removed site still has a history. A mistyped one must not look like an empty history."""
    snapshot = workspace.snapshot
    known = {*snapshot.invitations, *(site.name for site in snapshot.all_stations())}
    return known if pattern is None else {*matching(known, [pattern])}


def is_up_to_date(site: Site, contacts: Contacts, seen: dict[str, Heartbeat]) -> bool:
    """Whether it has told all that it has done, as of just now."""
    station, call = contacts.get(site.name), seen.get(site.station)
    if isinstance(station, StationSnapshot):
        return station.state.station == site.station
    return site.link == "agent" and call is not None and not call.is_silent and not call.trouble
