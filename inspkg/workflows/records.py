"""Answers an auditor's questions from the ledger."""

import logging
from datetime import datetime
from pathlib import Path

from inspkg.workflows import lookup
from inspkg.workflows.receipts import hear_from_all
from inspkg.workspace import Workspace
from inspkg_packager.errors import BadInput, suggestion
from inspkg_packager.station.folder import Station
from inspkg_registry.entries import Event, Receipt
from inspkg_registry.history import Happening, at_station, happening
from inspkg_registry.ledger import Found
from inspkg_registry.sites import require_known
from inspkg_registry.threshold_history import ThresholdChange, threshold_changes

log = logging.getLogger("inspkg")


def history(
    workspace: Workspace,
    name: str | Path | None = None,
    *,
    site: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    by: str | None = None,
) -> list[Happening]:
    """All that happened, in the ledger's order. `by` also finds names claimed at a rollback."""
    inspection, ledger = _prepare(workspace, name, site, since, until), workspace.ledger
    found: list[Found[Event]] = ledger.find(site=site, since=since, until=until)
    roster = ledger.roster()
    happenings = [happening(entry, roster) for entry in found]
    if by is not None:
        everyone = {*map(roster.name, roster.keys)}
        for receipt in ledger.find(Receipt):
            everyone |= happening(receipt, roster).names
        _require_person(by, everyone)
        happenings = [h for h in happenings if by.casefold() in map(str.casefold, h.names)]
    return [h for h in happenings if inspection is None or h.concerns(inspection)]


def station_history(folder: Path) -> list[Happening]:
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
    inspection = _prepare(workspace, name, site, since, until)
    if by is not None:
        _require_person(by, {s.person.name for s in workspace.ledger.roster().keys.values()})
    return [
        change
        for change in threshold_changes(workspace.ledger, inspection, site)
        if (since is None or change.time >= since.astimezone())
        and (until is None or change.time <= until.astimezone())
        and (by is None or change.who.casefold() == by.casefold())
    ]


def _prepare(
    workspace: Workspace,
    name: str | Path | None,
    site: str | None,
    since: datetime | None,
    until: datetime | None,
) -> str | None:
    """A slip in a filter must not look like an empty history."""
    if since and until and since.astimezone() > until.astimezone():
        raise BadInput("--since is later than --until.")
    require_known(workspace.ledger, site)
    for silent, why in hear_from_all(workspace, site).items():
        if isinstance(why, str):
            log.warning("The newest records of %s may be missing. %s", silent, why)
    return None if name is None else lookup.inspection_named(workspace, name)


def _require_person(name: str, known: set[str]) -> None:
    if name.casefold() not in map(str.casefold, known):
        raise BadInput(f"Nobody called {name} is on record.", suggestion(name, known))
