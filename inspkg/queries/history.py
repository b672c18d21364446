"""Answers an auditor's questions from the ledger."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from inspkg.fleet.receipts import hear_from_all
from inspkg.queries.sites import sites_like
from inspkg.workspace import lookup
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import suggestion
from inspkg_packager.station.folder import Station
from inspkg_registry.ledger.entries import Event, Receipt
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.history import HistoryItem, at_station, history_item
from inspkg_registry.views.sites import matches
from inspkg_registry.views.snapshot import TRAFFIC
from inspkg_registry.views.threshold_history import ThresholdChange, threshold_changes

log = logging.getLogger("inspkg")

_BATCH = 200


@dataclass(frozen=True)
class Filter:
    inspection: str | None = None
    site: str | None = None  # a name, a prefix or a pattern
    since: datetime | None = None
    until: datetime | None = None
    by: str | None = None  # as proven, or as claimed at a rollback

    def __post_init__(self) -> None:
        if self.since and self.until and self.since.astimezone() > self.until.astimezone():
            raise BadInput("The start of the period is later than its end.")

    def keeps(self, found: HistoryItem) -> bool:
        """But for the period, which the database applies."""
        return (
            (self.inspection is None or found.concerns(self.inspection))
            and (self.site is None or (found.site is not None and matches(found.site, self.site)))
            and (self.by is None or self.by.casefold() in map(str.casefold, found.names))
        )


def history(
    workspace: Workspace,
    name: str | Path | None = None,
    *,
    site: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    by: str | None = None,
) -> list[HistoryItem]:
    """All that happened, in the ledger's order. `by` also finds names claimed at a rollback."""
    wanted = Filter(_prepare(workspace, name, site), site, since, until, by)
    overview, roster = workspace.overview, workspace.ledger.roster()
    if only := _only_site(workspace, site):
        for kind in TRAFFIC:
            overview.traffic(kind, only)  # which refuses if the index hides one
    else:
        workspace.ledger.check_links()
    found = [*filter(wanted.keeps, newest_first(workspace, wanted))]
    if by is not None and not found:
        at_stations = (n for f in overview.traffic(Receipt) for n in history_item(f, roster).names)
        _require_person(by, {*map(roster.name, roster.keys), *at_stations})
    return found[::-1]


def newest_first(
    workspace: Workspace, wanted: Filter, before: int | None = None
) -> Iterator[HistoryItem]:
    """All of the period that `wanted` may keep, read no further than it is asked for."""
    ledger, site = workspace.ledger, _only_site(workspace, wanted.site)
    while True:
        batch: list[FoundEntry[Event]] = ledger.find(
            site=site, since=wanted.since, until=wanted.until, before=before, last=_BATCH
        )
        if not batch:
            return
        roster, before = ledger.roster(), batch[0].number
        yield from (history_item(found, roster) for found in reversed(batch))


def station_history(folder: Path) -> list[HistoryItem]:
    """A station's own journal, numbered as it is there."""
    station = Station.recovered(folder)
    return [at_station(record.number, record, station.roster) for record in station.journal.records]


def threshold_history(
    workspace: Workspace,
    name: str | Path | None = None,
    *,
    site: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    by: str | None = None,
) -> list[ThresholdChange]:
    """Oldest first. With `site`, only the changes that reached it."""
    wanted = Filter(_prepare(workspace, name, site), site, since, until, by)
    if by is not None:
        _require_person(by, {s.person.name for s in workspace.ledger.roster().keys.values()})
    sites = None if site is None else _named(workspace, site)
    return [
        change
        for change in threshold_changes(workspace.overview, wanted.inspection, sites)
        if (since is None or change.time >= since.astimezone())
        and (until is None or change.time <= until.astimezone())
        and (by is None or change.who.casefold() == by.casefold())
    ]


def scope(workspace: Workspace, filters: Mapping[str, object]) -> str:
    """For the head of a sheet: which registry and filters its rows come from."""
    head, chosen = workspace.head, [f"{key} {value}" for key, value in filters.items() if value]
    whole = f"Registry {workspace.id[:12]}, up to entry {head.number} ({head.hash[:12]})."
    return f"{whole} Only: {', '.join(chosen)}." if chosen else whole


def _named(workspace: Workspace, pattern: str) -> set[str]:
    """A site that was invited and removed had no station, and still has a history."""
    try:
        return sites_like(workspace, pattern)
    except BadInput:
        if workspace.ledger.find(site=pattern, last=1):
            return {pattern}
        raise


def _only_site(workspace: Workspace, pattern: str | None) -> str | None:
    return pattern if pattern is not None and _named(workspace, pattern) == {pattern} else None


def _prepare(workspace: Workspace, name: str | Path | None, site: str | None) -> str | None:
    """A slip in a filter must not look like an empty history."""
    names = None if site is None else _named(workspace, site)
    for silent, why in hear_from_all(workspace, names).items():
        if isinstance(why, str):
            log.warning("The newest records of %s may be missing. %s", silent, why)
    return None if name is None else lookup.inspection_named(workspace, name)


def _require_person(name: str, known: set[str]) -> None:
    if name.casefold() not in map(str.casefold, known):
        raise BadInput(f"Nobody called {name} is on record.", suggestion(name, known))
