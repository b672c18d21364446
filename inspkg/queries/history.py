"""Answers an auditor's questions from the ledger."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from inspkg.queries.sites import Contacts, sites_like
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import suggestion
from inspkg_registry.ledger.entries import Event, Receipt
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.history import HistoryItem, history_item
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


def history_on_record(workspace: Workspace, wanted: Filter) -> list[HistoryItem]:
    """List all that happened, in the ledger's order."""
    by = wanted.by
    snapshot, roster = workspace.snapshot, workspace.roster
    if only := _only_site(workspace, wanted.site):
        for kind in TRAFFIC:
            snapshot.traffic(kind, only)  # which refuses if the index hides one
    else:
        workspace.ledger.check_links()
    found = [*filter(wanted.keeps, newest_first(workspace, wanted))]
    if by is not None and not found:
        at_stations = (n for f in snapshot.traffic(Receipt) for n in history_item(f, roster).names)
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


def threshold_history_on_record(workspace: Workspace, wanted: Filter) -> list[ThresholdChange]:
    """List the threshold changes, oldest first. With a site, only those that reached it."""
    if wanted.by is not None:
        _require_person(wanted.by, {key.person.name for key in workspace.roster.keys.values()})
    sites = None if wanted.site is None else sites_with_history(workspace, wanted.site)
    return [
        change
        for change in threshold_changes(workspace.snapshot, wanted.inspection, sites)
        if (wanted.since is None or change.time >= wanted.since.astimezone())
        and (wanted.until is None or change.time <= wanted.until.astimezone())
        and (wanted.by is None or change.who.casefold() == wanted.by.casefold())
    ]


def scope(workspace: Workspace, filters: Mapping[str, object]) -> str:
    """For the head of a sheet: which registry and filters its rows come from."""
    head, chosen = workspace.head, [f"{key} {value}" for key, value in filters.items() if value]
    whole = f"Registry {workspace.id[:12]}, up to entry {head.number} ({head.hash[:12]})."
    return f"{whole} Only: {', '.join(chosen)}." if chosen else whole


def sites_with_history(workspace: Workspace, pattern: str) -> set[str]:
    """A site that was invited and removed had no station, and still has a history."""
    try:
        return sites_like(workspace, pattern)
    except BadInput:
        if workspace.ledger.find(site=pattern, last=1):
            return {pattern}
        raise


def _only_site(workspace: Workspace, pattern: str | None) -> str | None:
    return (
        pattern
        if pattern is not None and sites_with_history(workspace, pattern) == {pattern}
        else None
    )


def warn_of_missing_records(contacts: Contacts) -> None:
    """Log each site that could not be read, because its history may be incomplete."""
    for site, why in contacts.items():
        if isinstance(why, str):
            log.warning("The newest records of %s may be missing. %s", site, why)


def _require_person(name: str, known: set[str]) -> None:
    if name.casefold() not in map(str.casefold, known):
        raise BadInput(f"Nobody called {name} is on record.", suggestion(name, known))
