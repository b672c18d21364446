"""Answers an auditor's questions from the ledger."""

import logging
from datetime import datetime
from pathlib import Path

from inspkg.workflows import lookup
from inspkg.workflows.receipts import hear_from_all
from inspkg.workspace import Workspace
from inspkg_packager.errors import BadInput, suggestion
from inspkg_registry.entries import Event
from inspkg_registry.history import Happening, happening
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
    inspection = _prepare(workspace, name, site)
    found: list[Found[Event]] = workspace.ledger.find(
        inspection=inspection, site=site, since=since, until=until
    )
    roster = workspace.ledger.roster()
    happenings = [happening(entry, roster) for entry in found]
    return [h for h in happenings if by is None or by.casefold() in map(str.casefold, h.names)]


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
    inspection = _prepare(workspace, name, site)
    people = [person.name for person in workspace.ledger.roster().people.values()]
    if by is not None and by.casefold() not in map(str.casefold, people):
        raise BadInput(f"Nobody called {by} is enrolled.", suggestion(by, people))
    return [
        change
        for change in threshold_changes(workspace.ledger, inspection)
        if (site is None or site in change.sites)
        and (since is None or change.time >= since.astimezone())
        and (until is None or change.time <= until.astimezone())
        and (by is None or change.who.casefold() == by.casefold())
    ]


def _prepare(workspace: Workspace, name: str | Path | None, site: str | None) -> str | None:
    require_known(workspace.ledger, site)
    for silent, why in hear_from_all(workspace, site).items():
        if isinstance(why, str):
            log.warning("The newest records of %s may be missing. %s", silent, why)
    return None if name is None else lookup.inspection_named(workspace, name)
