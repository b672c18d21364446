"""Rolls one site back, or changes it over to another product."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from inspkg.deploy.orders import WAIT_SECONDS, OrderRequest, _by_agent
from inspkg.fleet.folders import Job, alone, at_folder
from inspkg.fleet.receipts import folder_of, hearing_or_warning, station_of, then_hearing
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
    target = workspace.overview.site(site)
    if target.link == "agent":
        plan = _heard_state(workspace, target).plan_changeover(name, changeover)
        assert plan.release is not None
        intent = OrderRequest(
            plan.release,
            checked_reason(reason),
            "add" if len(plan.runs) > 1 else "replace",
            start=Start(person_name(by or workspace.me("apply").name)),
        )
        return _by_agent(workspace, target, intent, wait)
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
    target = workspace.overview.site(site)
    if target.link == "agent":
        recall = Recall(to, person_name(by or workspace.me("apply").name))
        release = _last_applied(workspace, target, name)
        if seen and release not in seen.releases:
            raise Refused(
                f"An order for {release} is on its way to {site}.",
                f"Name the one to back out: inspkg rollback --package PACKAGE --site {site}",
            )
        intent = OrderRequest(release, checked_reason(reason), recall=recall)
        return _by_agent(workspace, target, intent, wait)
    key = workspace.home.key_at_hand()
    switch = partial(rollback_station, name=name, reason=reason, to=to, by=by, key=key, seen=seen)
    return alone(_switching(workspace, target, switch), workspace.patience)


def look_at(workspace: Workspace, site: str) -> Station | StationState:
    """A site's station, or for an agent what its receipts say of it. It switches nothing."""
    target = workspace.overview.site(site)
    if target.link == "agent":
        return _heard_state(workspace, target)
    return alone(_opening(workspace, target), workspace.patience)


def _heard_state(workspace: Workspace, site: Site) -> StationState:
    hearing = StationHistory(workspace.overview, site)
    return hearing.state_after(hearing.records)


def _opening(workspace: Workspace, site: Site) -> Job[Station]:
    """The station, once it has been repaired and knows what is revoked."""
    folder = folder_of(site)
    with suppress(JournalLost):
        station = yield from at_folder(folder, lambda: station_of(site))
        if station.switch_was_cut_short:  # A repeated rollback must see that for itself.
            return station
    yield from hearing_or_warning(workspace, site)
    return (yield from at_folder(folder, lambda: station_of(site)))


def _switching(workspace: Workspace, site: Site, switch: Callable[[Path], Record]) -> Job[Record]:
    folder = (yield from _opening(workspace, site)).folder
    return (yield from then_hearing(workspace, site, at_folder(folder, lambda: switch(folder))))


def _last_applied(workspace: Workspace, site: Site, name: str | None) -> Release:
    """An order that has no answer yet may have been carried out, so it counts."""
    tracked = workspace.overview.tracked(site)
    newest = {release.inspection: release for release in tracked.journal.releases}
    for signed in tracked.due(workspace.ledger.roster()):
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
