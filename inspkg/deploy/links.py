"""Gets a signed order to its station: through a folder, through an agent, or in a carried file."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from inspkg.deploy.orders import OrderRequest, approval_for, sign_orders
from inspkg.fleet.folders import Job, alone, at_folder, folder_of
from inspkg.fleet.sync import sync_station, then_sync
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import disk
from inspkg_packager.base.errors import EnvironmentFailure, Refused
from inspkg_packager.protocol.carried import Delivery, write_delivery
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Declined, Record
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.folder import Station
from inspkg_packager.station.install import install
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.history import StationHistory

WAIT_SECONDS = 300.0
_ORDERS_A_TRANSACTION = 500  # Receipts must wait meanwhile.


def send_order(
    workspace: Workspace,
    site: Site,
    request: OrderRequest,
    file: Path | None,
    *,
    output: str | Path | None = None,
    wait: float = WAIT_SECONDS,
) -> Record | Path | None:
    """Sign an order and send it by the site's link. `file` is the package, if it installs one.

    Returns the station's receipt, or the file to carry, or None if an agent was not waited for.
    """
    match site.link:
        case "folder":
            station = alone(sync_station(workspace, site), workspace.patience)
            return alone(by_folder(workspace, site, station, request, file), workspace.patience)
        case "agent":
            return by_agent(workspace, site, request, wait)
        case "offline":
            return _by_carried_file(workspace, site, request, file, output)


# Through a folder


def by_folder(
    workspace: Workspace,
    site: Site,
    station: Station | None,
    request: OrderRequest,
    file: Path | None,
) -> Job[Record]:
    """Sign an order and carry it out in the site's folder. `station` has just been synced."""
    folder = folder_of(site)
    place = station or folder
    delivery = _delivery(workspace, site, sign_orders(workspace, [site], request)[site])

    def installing() -> Job[Record]:
        if file is None:
            return (yield from at_folder(folder, lambda: install(place, delivery)))
        # Only an install needs the inference libraries. A rollback must work without them.
        from inspkg_gates.engine.self_test import self_test

        return install(place, delivery, file, self_test)  # A self-test may take any time.

    return (yield from then_sync(workspace, site, station, installing()))


# Through an agent


def by_agent(workspace: Workspace, site: Site, request: OrderRequest, wait: float) -> Record | None:
    """Leave an order for one agent, and wait that many seconds for its receipt."""
    posted = post_orders(workspace, [site], request)
    if not wait:
        return None
    for _, answer in answers(workspace, posted, wait):
        if isinstance(answer, Refused):
            raise answer
        return answer
    raise EnvironmentFailure(
        f"{site.name} has not answered in {wait:g} seconds, so it may NOT have switched.",
        "The order stands until its agent calls; `inspkg status` shows when. At the line PC, "
        "`inspkg rollback --station DIR` needs no network.",
    )


def post_orders(
    workspace: Workspace, sites: Sequence[Site], request: OrderRequest
) -> dict[Site, Signed]:
    """Leave orders for agents to fetch. Repeating a command does not queue a second one."""
    posted: dict[Site, Signed] = {}
    for start in range(0, len(sites), _ORDERS_A_TRANSACTION):
        batch = sites[start : start + _ORDERS_A_TRANSACTION]
        with workspace.writing():
            snapshot = workspace.snapshot
            approval = approval_for(workspace, request.release) if request.installs else None
            for site in batch:
                for signed in snapshot.view_of(site).due(snapshot.roster)[-1:]:
                    order = signed.unverified(Order)
                    if request.is_that_of(order) and order.approval == approval:
                        posted[site] = signed
            posted |= sign_orders(workspace, [s for s in batch if s not in posted], request)
    return posted


def answers(
    workspace: Workspace, orders: Mapping[Site, Signed], seconds: float
) -> Iterator[tuple[Site, Record | Refused]]:
    """Give each agent's answer as it comes. Orders that are left after `seconds` still stand."""
    waiting = dict(orders)
    deadline = time.monotonic() + seconds
    while waiting:
        with suppress(EnvironmentFailure):  # The database may be restarting.
            snapshot = workspace.snapshot
            for site, order in list(waiting.items()):
                if order not in snapshot.view_of(site).due(snapshot.roster):
                    answer = _answer(snapshot, site, order)
                    del waiting[site]
                    yield site, answer
        if not waiting or time.monotonic() >= deadline:
            return
        time.sleep(0.2 + len(waiting) / 1000)


def _answer(snapshot: LedgerSnapshot, site: Site, signed: Signed) -> Record | Refused:
    view = snapshot.view_of(site)
    record = view.journal.answer
    if signed not in view.pending and not (record and record.answers == signed):
        records = StationHistory(snapshot, site).records
        record = next((each for each in records if each.answers == signed), None)
    if record is None or record.answers != signed:
        why = view.void(signed, snapshot.roster) or "a later one took its place"
        return Refused(f"The order for {site.name} is void: {why}.")
    if isinstance(record.act, Declined):
        return Refused(f"{record.act.cause} {site.name} is unchanged.")
    return record


# In a carried file


def write_updates(workspace: Workspace, site: str, output: str | Path | None = None) -> Path:
    """Write a delivery with no order: only the changes to keys, approval and revocations."""
    delivery = _delivery(workspace, workspace.snapshot.site(site), None)
    return _write(_delivery_path(workspace, site, "updates", output), delivery, None)


def _by_carried_file(
    workspace: Workspace,
    site: Site,
    request: OrderRequest,
    file: Path | None,
    output: str | Path | None,
) -> Path:
    what = f"{request.release.inspection}-{request.release.version}"
    if request.recall:
        what = f"back-from-{what}"
    path = _delivery_path(workspace, site.name, what, output)
    order = sign_orders(workspace, [site], request)[site]
    return _write(path, _delivery(workspace, site, order), file)


def _delivery_path(workspace: Workspace, site: str, what: str, output: str | Path | None) -> Path:
    """The name has a number, so that on a USB stick the newest file for a site sorts last."""
    name = f"{site.replace('/', '-')}-{workspace.head.number:06}-{what}.delivery"
    path = disk.free_path(output, name)
    disk.write(path, b"")  # so that no order is recorded for a stick that cannot take it
    path.unlink()
    return path


def _write(path: Path, delivery: Delivery, package: Path | None) -> Path:
    with disk.scratch() as scratch, disk.draft_of(path) as draft:
        write_delivery(draft, delivery, package, scratch)
    return path


def _delivery(workspace: Workspace, site: Site, order: Signed | None) -> Delivery:
    snapshot = workspace.snapshot
    lost = snapshot.view_of(site).journal.lost if site.folder is None else ()
    copies = StationHistory(snapshot, site).signed if lost else {}
    return Delivery(
        site=site.name,
        updates=tuple(snapshot.roster.updates.values()),
        order=order,
        records=tuple(copies[number] for number in lost if number in copies),
    )
