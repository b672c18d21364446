"""Lists what happened, and the changes to thresholds, from the ledger."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from inspkg.queries.sites import Contacts, has_failed, sites_like
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import suggestion
from inspkg_packager.recipe.site_thresholds import matches
from inspkg_registry.ledger.entries import Event, GoldenAccepted, Receipt, ThresholdsSet
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.history import HistoryItem, history_item
from inspkg_registry.views.snapshot import TRAFFIC
from inspkg_registry.views.threshold_history import ThresholdChange, threshold_changes

log = logging.getLogger("inspkg")

_BATCH = 200  # entries that are read with one query


@dataclass(frozen=True)
class Filter:
    """Selects a part of the history. A field that is None selects everything."""

    inspection: str | None = None
    site: str | None = None  # a name, a prefix or a pattern
    since: datetime | None = None
    until: datetime | None = None
    by: str | None = None  # the owner of the key that signed, or the name given at a rollback

    def __post_init__(self) -> None:
        if self.since and self.until and self.since.astimezone() > self.until.astimezone():
            raise BadInput("The start of the period is later than its end.")

    def keeps(self, item: HistoryItem) -> bool:
        """Say whether an item matches. The period is not checked, because the query applies it."""
        return (
            (self.inspection is None or item.concerns(self.inspection))
            and (self.site is None or (item.site is not None and matches(item.site, self.site)))
            and (self.by is None or self.by.casefold() in map(str.casefold, item.names))
        )


def recorded_history(workspace: Workspace, wanted: Filter) -> list[HistoryItem]:
    """List everything that happened and matches the filter, in the ledger's order."""
    ledger = workspace.ledger
    snapshot = workspace.snapshot
    # Both branches refuse if the index hides an entry. The check of one site is much faster.
    if site := _only_site(workspace, wanted.site):
        for kind in TRAFFIC:
            snapshot.traffic(kind, site)
    else:
        ledger.check_links()
    items = [item for item in newest_first(workspace, wanted) if wanted.keeps(item)]
    if wanted.site is not None:
        by_entry = {item.entry: item for item in (*items, *_for_patterns(workspace, wanted))}
        items = [by_entry[entry] for entry in sorted(by_entry, reverse=True)]
    if wanted.by is not None and not items:
        _require_person(wanted.by, names_in_history(workspace))
    return items[::-1]


def newest_first(
    workspace: Workspace, wanted: Filter, before: int | None = None
) -> Iterator[HistoryItem]:
    """Yield the items of the filter's period, newest first, reading only as many as are used.

    The caller must still apply `wanted.keeps`. `before` is an entry number.
    """
    ledger = workspace.ledger
    site = _only_site(workspace, wanted.site)
    while True:
        batch: list[FoundEntry[Event]] = ledger.find(
            site=site, since=wanted.since, until=wanted.until, before=before, last=_BATCH
        )
        if not batch:
            return
        roster = workspace.roster
        before = batch[0].number
        yield from (history_item(entry, roster) for entry in reversed(batch))


def recorded_threshold_history(workspace: Workspace, wanted: Filter) -> list[ThresholdChange]:
    """List the threshold changes, oldest first. With a site, list only those that reached it."""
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


def sheet_heading(workspace: Workspace, filters: Mapping[str, object]) -> str:
    """Describe the registry and the filters that a sheet's rows come from, for its heading."""
    head = workspace.head
    source = f"Registry {workspace.id[:12]}, up to entry {head.number} ({head.hash[:12]})."
    chosen = [f"{key} {value}" for key, value in filters.items() if value]
    return f"{source} Only: {', '.join(chosen)}." if chosen else source


def sites_with_history(workspace: Workspace, pattern: str) -> set[str]:
    """Return the sites that match, including one that was invited but removed before enrolling."""
    ledger = workspace.ledger
    try:
        return sites_like(workspace, pattern)
    except BadInput:
        if ledger.find(site=pattern, last=1):
            return {pattern}
        raise


def missing_records(contacts: Contacts) -> list[str]:
    """Name each site that could not be read, because its history may be incomplete."""
    return [
        f"The newest records of {site} may be missing. {contact}"
        for site, contact in contacts.items()
        if has_failed(contact)
    ]


def warn_of_missing_records(contacts: Contacts) -> None:
    """Log each site that could not be read."""
    for warning in missing_records(contacts):
        log.warning("%s", warning)


def _for_patterns(workspace: Workspace, wanted: Filter) -> Iterator[HistoryItem]:
    """Yield the changes for a pattern that includes one of the filter's sites."""
    sites = sites_with_history(workspace, wanted.site or "*")
    at_any_site = replace(wanted, site=None)
    changes: list[FoundEntry[Event]] = workspace.ledger.find(
        ThresholdsSet, GoldenAccepted, since=wanted.since, until=wanted.until
    )
    for change in changes:
        item = history_item(change, workspace.roster)
        if (
            item.site
            and any(matches(site, item.site) for site in sites)
            and at_any_site.keeps(item)
        ):
            yield item


def _only_site(workspace: Workspace, pattern: str | None) -> str | None:
    """Return the pattern if it is the exact name of one site, and matches no other."""
    if pattern is not None and sites_with_history(workspace, pattern) == {pattern}:
        return pattern
    return None


def names_in_history(workspace: Workspace) -> set[str]:
    """Return the owners of all keys, and all names that were given at a station."""
    roster = workspace.roster
    names = {roster.name(key) for key in roster.keys}
    for receipt in workspace.snapshot.traffic(Receipt):
        names.update(history_item(receipt, roster).names)
    return names


def _require_person(name: str, known: set[str]) -> None:
    if name.casefold() not in map(str.casefold, known):
        raise BadInput(
            f"Nobody called {name} is recorded in the registry.", suggestion(name, known)
        )
