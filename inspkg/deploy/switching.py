"""Rolls one site back, or changes it over to another product.

A site with an agent gets a signed order. At a site with a folder, the switch is made directly in
that folder, by the same code that an operator runs at the line PC.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from inspkg.deploy.errors import OtherOrderPending
from inspkg.deploy.links import WAIT_SECONDS, send_to_agent
from inspkg.deploy.orders import OrderRequest
from inspkg.fleet.folders import Job, alone, at_folder
from inspkg.fleet.stations import folder_of, open_station
from inspkg.fleet.sync import run_then_sync, sync_or_warn
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.names import checked_reason, person_name
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Changeover, Order, Start, Withdrawal
from inspkg_packager.protocol.records import Record
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.station.errors import JournalLost
from inspkg_packager.station.folder import Station
from inspkg_packager.station.rules.journal_state import RunningSet
from inspkg_packager.station.rules.state import StationState, inspection_to_roll_back
from inspkg_packager.station.snapshot import StationSnapshot
from inspkg_packager.station.switching import changeover_station, rollback_station
from inspkg_registry.views.sites import Site
from inspkg_registry.views.stations.history import StationHistory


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
    """Roll a site back, and return its receipt. For an agent, return None if `wait` is 0.

    An agent accepts only a signed order. In a folder no key is needed, but your key proves who
    made the rollback if it needs no passphrase. `seen` is what the site ran in a preview.
    """
    target = workspace.snapshot.site(site)
    if target.link == "agent":
        who = person_name(by or workspace.require_right("apply").name)
        release = release_to_roll_back(workspace, target, name, seen)
        request = OrderRequest(release, checked_reason(reason), recall=Withdrawal(to, who))
        return send_to_agent(workspace, target, request, wait)

    key, by = _key_and_name(workspace, by)
    switch = partial(rollback_station, name=name, reason=reason, to=to, by=by, key=key, seen=seen)
    return alone(_switch_in_folder(workspace, target, switch), workspace.folder_timeout)


def _key_and_name(workspace: Workspace, by: str | None) -> tuple[PrivateKey | None, str | None]:
    """Return this person's key if it needs no passphrase, and the name for the journal."""
    key = workspace.key_without_asking()
    if by is None and key and key.public.id in workspace.roster.keys:
        by = workspace.roster.name(key.public.id)
    return key, by


def release_to_roll_back(
    workspace: Workspace, site: Site, name: str | None, seen: RunningSet | None
) -> Release:
    """Return the package of an inspection that was last applied to a site with an agent.

    An order with no answer counts too, because the agent may have carried it out. But refuse a
    package that was not `seen` in the preview.
    """
    view = workspace.snapshot.view_of(site)
    newest = {release.inspection: release for release in view.journal.releases}
    for signed in view.pending:
        order = signed.unverified(Order)
        if order.standby or order.recall or view.why_invalid(signed, workspace.roster):
            continue
        if order.changeover == "replace":
            newest.clear()
        newest[order.release.inspection] = order.release

    release = newest[inspection_to_roll_back(newest, name, site.name)]
    if seen and release not in seen.releases:
        raise OtherOrderPending(release, site.name)
    return release


def _switch_in_folder(
    workspace: Workspace, site: Site, switch: Callable[[Station], Record]
) -> Job[Record]:
    """Open the station, make the switch, and then record it in the registry."""
    station = yield from _open_synced(workspace, site)
    job = at_folder(station.folder, lambda: switch(station))
    return (yield from run_then_sync(workspace, site, station, job))


def _open_synced(workspace: Workspace, site: Site) -> Job[Station]:
    """Open the station. If possible, first repair it and tell it what is revoked."""
    folder = folder_of(site)
    station = None
    with suppress(JournalLost):
        station = yield from at_folder(folder, lambda: open_station(site, Station))
        # A sync would finish an interrupted rollback. Repeating the rollback would then go back
        # one version too far.
        if station.switch_was_cut_short:
            return station
    synced = yield from sync_or_warn(workspace, site, station)
    if synced:
        return synced
    return (yield from at_folder(folder, lambda: open_station(site, Station)))


def changeover(
    workspace: Workspace,
    site: str,
    name: str,
    *,
    reason: str,
    changeover: Changeover | None = None,
    by: str | None = None,
    wait: float = WAIT_SECONDS,
    previewed: Sequence[Release] | None = None,
) -> Record | None:
    """Start an inspection that is installed at a site.

    Keys and `wait` work as for `rollback`. `previewed` is what a preview said would run afterward.
    """
    target = workspace.snapshot.site(site)
    if target.link == "agent":
        plan = _state_from_receipts(workspace, target).plan_changeover(name, changeover)
        plan.check_as_previewed(previewed, site)
        assert plan.release is not None
        request = OrderRequest(
            release=plan.release,
            reason=checked_reason(reason),
            changeover="add" if len(plan.runs) > 1 else "replace",
            start=Start(person_name(by or workspace.require_right("apply").name)),
        )
        return send_to_agent(workspace, target, request, wait)

    key, by = _key_and_name(workspace, by)
    switch = partial(
        changeover_station,
        name=name,
        reason=reason,
        changeover=changeover,
        by=by,
        key=key,
        previewed=previewed,
    )
    return alone(_switch_in_folder(workspace, target, switch), workspace.folder_timeout)


def station_for_preview(
    workspace: Workspace, site: str, *, dry_run: bool
) -> StationSnapshot | StationState:
    """Return a site's station for a preview. For an agent, return what its receipts say.

    Before a real switch, the station is synced. In a dry run it is only read.
    """
    target = workspace.snapshot.site(site)
    if target.link == "agent":
        return _state_from_receipts(workspace, target)
    if not dry_run:
        return alone(_open_synced(workspace, target), workspace.folder_timeout)
    reading = at_folder(folder_of(target), lambda: open_station(target, StationSnapshot))
    station = alone(reading, workspace.folder_timeout)
    if _sync_would_restore_its_end(workspace, target, station):
        return _state_from_receipts(workspace, target)
    station.assume_updates(workspace.roster.updates.values())
    return station


def _sync_would_restore_its_end(workspace: Workspace, site: Site, station: StationSnapshot) -> bool:
    """Say whether the station has lost its last records, and the registry has copies of them."""
    last_readable = station.journal.records[-1].number
    last_written = max(station.journal.newest, station.pointer.record)
    return last_readable < last_written <= workspace.snapshot.view_of(site).journal.newest


def _state_from_receipts(workspace: Workspace, site: Site) -> StationState:
    history = StationHistory(workspace.snapshot, site)
    return history.state_after(history.records)
