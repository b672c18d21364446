"""Answers questions with current data. Each function syncs the stations, and then runs a query."""

from datetime import datetime
from pathlib import Path

from inspkg.fleet.sync import sync_stations
from inspkg.queries.exposure import exposure_of
from inspkg.queries.history import (
    Filter,
    recorded_history,
    recorded_threshold_history,
    sites_with_history,
    warn_of_missing_records,
)
from inspkg.queries.sites import sites_like
from inspkg.queries.status import Status, recorded_status
from inspkg.workspace.packages import PackageName, release_named
from inspkg.workspace.recipes import inspection_named
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.references import Release
from inspkg_registry.views.history import HistoryItem
from inspkg_registry.views.stations.exposure import Window
from inspkg_registry.views.threshold_history import ThresholdChange


def status(
    workspace: Workspace,
    site: str | None = None,
    at: datetime | None = None,
    since: datetime | None = None,
) -> Status:
    """Say what each site runs now, or ran at a time. `site` may be a prefix or a pattern.

    With `since`, also list what stopped running between that time and `at`.
    """
    contacts = sync_stations(workspace, sites_like(workspace, site))
    return recorded_status(workspace, contacts, site, at, since)


def where(workspace: Workspace, package: PackageName) -> tuple[Release, list[Window]]:
    """List every site and time window in which a package ran, or may have run."""
    release = release_named(workspace, package)
    return release, exposure_of(workspace, sync_stations(workspace), release)


def history(
    workspace: Workspace,
    name: str | Path | None = None,
    *,
    site: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    by: str | None = None,
) -> list[HistoryItem]:
    """List all that happened, oldest first. `by` also finds names that were given at a rollback."""
    inspection = _sync_and_find(workspace, name, site)
    wanted = Filter(inspection=inspection, site=site, since=since, until=until, by=by)
    return recorded_history(workspace, wanted)


def threshold_history(
    workspace: Workspace,
    name: str | Path | None = None,
    *,
    site: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    by: str | None = None,
) -> list[ThresholdChange]:
    """List the threshold changes, oldest first. With `site`, list only those that reached it."""
    inspection = _sync_and_find(workspace, name, site)
    wanted = Filter(inspection=inspection, site=site, since=since, until=until, by=by)
    return recorded_threshold_history(workspace, wanted)


def _sync_and_find(workspace: Workspace, name: str | Path | None, site: str | None) -> str | None:
    """Sync the sites, and return the name of the inspection.

    An unknown site or inspection is refused, so that a typing mistake gives no empty history.
    """
    sites = None if site is None else sites_with_history(workspace, site)
    warn_of_missing_records(sync_stations(workspace, sites))
    return None if name is None else inspection_named(workspace, name)
