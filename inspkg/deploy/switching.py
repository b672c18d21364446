"""Rolls one site back, or changes it over to another product."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from inspkg.deploy.links import WAIT_SECONDS, by_agent
from inspkg.deploy.orders import OrderRequest
from inspkg.fleet.folders import Job, alone, at_folder, folder_of, open_station
from inspkg.fleet.sync import sync_or_warn, then_sync
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.names import checked_reason, person_name
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing, suggestion
from inspkg_packager.protocol.orders import Changeover, Order, Recall, Start
from inspkg_packager.protocol.records import Record
from inspkg_packager.station.files.journal import JournalLost
from inspkg_packager.station.folder import Station
from inspkg_packager.station.rules.state import RunningSet, StationState
from inspkg_packager.station.snapshot import StationSnapshot
from inspkg_packager.station.switching import changeover_station, rollback_station
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import StationHistory


def changeover(
    workspace: Workspace,
    site: str,
    name: str,
    *,
    reason: str,
    changeover: Changeover | None = None,
    by: str | None = None,
    wait: float = WAIT_SECONDS,
) -> Record | None:
    """Start an inspection that a site's station holds. Keys and `wait` are as for `rollback`."""
    target = workspace.snapshot.site(site)
    if target.link == "agent":
        plan = _state_on_record(workspace, target).plan_changeover(name, changeover)
        assert plan.release is not None
        request = OrderRequest(
            plan.release,
            checked_reason(reason),
            "add" if len(plan.runs) > 1 else "replace",
            start=Start(person_name(by or workspace.me("apply").name)),
        )
        return by_agent(workspace, target, request, wait)
    key = workspace.home.key_at_hand()
    switch = partial(
        changeover_station, name=name, reason=reason, changeover=changeover, by=by, key=key
    )
    return alone(_switching(workspace, target, switch), workspace.patience)


def rollback(
    workspace: Workspace,
    site: str,
    name: str | None = None,
    *,
    reason: str,
    to: int | None = None,
    by: str | None = None,
    wait: float = WAIT_SECONDS,
    seen: RunningSet | None = None,
) -> Record | None:
    """Roll a site back. Your key, if it is at hand without a passphrase, proves who did it.

    An agent takes only a signed order. For one, it returns None if `wait` is 0.
    """
    target = workspace.snapshot.site(site)
    if target.link == "agent":
        recall = Recall(to, person_name(by or workspace.me("apply").name))
        release = _last_applied(workspace, target, name)
        if seen and release not in seen.releases:
            raise Refused(
                f"An order for {release} is on its way to {site}.",
                f"Name the one to back out: inspkg rollback --package PACKAGE --site {site}",
            )
        request = OrderRequest(release, checked_reason(reason), recall=recall)
        return by_agent(workspace, target, request, wait)
    key = workspace.home.key_at_hand()
    switch = partial(rollback_station, name=name, reason=reason, to=to, by=by, key=key, seen=seen)
    return alone(_switching(workspace, target, switch), workspace.patience)


def look_at(workspace: Workspace, site: str, *, dry_run: bool) -> StationSnapshot | StationState:
    """Return a site's station for a preview, or for an agent what its receipts say of it.

    Before a real switch, the station is synced. In a dry run it is only read.
    """
    target = workspace.snapshot.site(site)
    if target.link == "agent":
        return _state_on_record(workspace, target)
    if not dry_run:
        return alone(_opening(workspace, target), workspace.patience)
    reading = at_folder(folder_of(target), lambda: open_station(target, StationSnapshot))
    station = alone(reading, workspace.patience)
    station.assume_updates(workspace.roster.updates.values())
    return station


def _state_on_record(workspace: Workspace, site: Site) -> StationState:
    history = StationHistory(workspace.snapshot, site)
    return history.state_after(history.records)


def _switching(
    workspace: Workspace, site: Site, switch: Callable[[Station], Record]
) -> Job[Record]:
    station = yield from _opening(workspace, site)
    job = at_folder(station.folder, lambda: switch(station))
    return (yield from then_sync(workspace, site, station, job))


def _opening(workspace: Workspace, site: Site) -> Job[Station]:
    """Open the station, once it has been repaired and knows what is revoked."""
    folder = folder_of(site)
    station = None
    with suppress(JournalLost):
        station = yield from at_folder(folder, lambda: open_station(site, Station))
        if station.switch_was_cut_short:  # A repeated rollback must see that for itself.
            return station
    if synced := (yield from sync_or_warn(workspace, site, station)):
        return synced
    return (yield from at_folder(folder, lambda: open_station(site, Station)))


def _last_applied(workspace: Workspace, site: Site, name: str | None) -> Release:
    """An order that has no answer yet may have been carried out, so it counts."""
    view = workspace.snapshot.view_of(site)
    newest = {release.inspection: release for release in view.journal.releases}
    for signed in view.due(workspace.roster):
        if not (order := signed.unverified(Order)).standby:
            kept = {} if order.changeover == "replace" else newest
            newest = kept | {order.release.inspection: order.release}
    if not newest:
        raise Refused(f"Nothing has been applied to {site.name} yet.")
    if name is None and len(newest) > 1:
        raise BadInput(f"{site.name} runs {listing(newest)}.", "Name the one you mean.")
    if name is not None and name not in newest:
        raise Refused(f"{site.name} does not run {name}.", suggestion(name, newest))
    return newest[name or next(iter(newest))]
