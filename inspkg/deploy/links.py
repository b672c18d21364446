"""Has an order signed, and sends it to its station: by folder, by agent, or in a carried file."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from inspkg.deploy.errors import NoAnswerFromAgent, OrderDeclined, OrderNoLongerValid
from inspkg.deploy.orders import OrderRequest, approval_for, sign_orders
from inspkg.fleet.folders import Job, alone, at_folder
from inspkg.fleet.stations import folder_of
from inspkg.fleet.sync import run_then_sync, sync_station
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
_ORDERS_PER_TRANSACTION = 500  # No receipt can be recorded during a transaction.
_PAUSE_SECONDS = 0.2  # between two checks for the agents' answers
_EXTRA_PAUSE_SECONDS_PER_SITE = 0.001


def send_order(
    workspace: Workspace,
    site: Site,
    request: OrderRequest,
    file: Path | None,
    *,
    output: str | Path | None = None,
    wait: float = WAIT_SECONDS,
) -> Record | Path | None:
    """Sign an order and send it by the site's link. `file` is the package to install, if any.

    Return the station's receipt, or the file to carry, or None if an agent was not waited for.
    """
    match site.link:
        case "folder":
            station = alone(sync_station(workspace, site), workspace.folder_timeout)
            job = send_to_folder(workspace, site, station, request, file)
            return alone(job, workspace.folder_timeout)
        case "agent":
            return send_to_agent(workspace, site, request, wait)
        case "offline":
            return _write_order_file(workspace, site, request, file, output)


# Through a folder


def send_to_folder(
    workspace: Workspace,
    site: Site,
    station: Station | None,
    request: OrderRequest,
    file: Path | None,
) -> Job[Record]:
    """Sign an order and carry it out in the site's folder. `station` has just been synced."""
    folder = folder_of(site)
    order = sign_orders(workspace, [site], request)[site]
    job = _install(folder, station, _delivery(workspace, site, order), file)
    return (yield from run_then_sync(workspace, site, station, job))


def _install(
    folder: Path, station: Station | None, delivery: Delivery, file: Path | None
) -> Job[Record]:
    place = station or folder
    if file is None:
        return (yield from at_folder(folder, lambda: install(place, delivery)))
    # Only an install needs the inference libraries. A rollback must work without them.
    from inspkg_gates.engine.self_test import self_test  # noqa: PLC0415

    # This does not use `at_folder`, because a self-test may take longer than its time limit.
    return install(place, delivery, file, self_test)


def _delivery(workspace: Workspace, site: Site, order: Signed | None) -> Delivery:
    """Bundle an order with all trust updates, and with copies of records that the station lost."""
    snapshot = workspace.snapshot
    lost = snapshot.view_of(site).journal.lost if site.folder is None else ()
    copies = StationHistory(snapshot, site).signed if lost else {}
    return Delivery(
        site=site.name,
        updates=tuple(snapshot.roster.updates.values()),
        order=order,
        records=tuple(copies[number] for number in lost if number in copies),
    )


# Through an agent


def send_to_agent(
    workspace: Workspace, site: Site, request: OrderRequest, wait: float
) -> Record | None:
    """Post an order for one agent, and wait up to `wait` seconds for its receipt."""
    posted = post_orders(workspace, [site], request)
    if not wait:
        return None
    for _, answer in wait_for_answers(workspace, posted, wait):
        if isinstance(answer, Refused):
            raise answer
        return answer
    raise NoAnswerFromAgent(site.name, wait)


def post_orders(
    workspace: Workspace, sites: Sequence[Site], request: OrderRequest
) -> dict[Site, Signed]:
    """Record orders for agents to fetch. A repeated request does not add a second order."""
    posted: dict[Site, Signed] = {}
    for start in range(0, len(sites), _ORDERS_PER_TRANSACTION):
        batch = sites[start : start + _ORDERS_PER_TRANSACTION]
        with workspace.writing():
            posted |= _already_posted(workspace, batch, request)
            without_order = [site for site in batch if site not in posted]
            posted |= sign_orders(workspace, without_order, request)
    return posted


def _already_posted(
    workspace: Workspace, sites: Sequence[Site], request: OrderRequest
) -> dict[Site, Signed]:
    """Return the newest open order of each site, where that order is the same as the request."""
    snapshot = workspace.snapshot
    approval = approval_for(workspace, request.release) if request.installs else None
    posted = {}
    for site in sites:
        if due := snapshot.view_of(site).due(snapshot.roster):
            newest = due[-1].unverified(Order)
            if request.matches(newest) and newest.approval == approval:
                posted[site] = due[-1]
    return posted


def wait_for_answers(
    workspace: Workspace, orders: Mapping[Site, Signed], seconds: float
) -> Iterator[tuple[Site, Record | Refused]]:
    """Yield each agent's answer as it arrives. Orders with no answer in time are still valid."""
    waiting = dict(orders)
    deadline = time.monotonic() + seconds
    while waiting:
        with suppress(EnvironmentFailure):  # The database may be restarting.
            snapshot = workspace.snapshot
            for site, order in list(waiting.items()):
                if order not in snapshot.view_of(site).due(snapshot.roster):
                    answer = _answer_to(snapshot, site, order)
                    del waiting[site]
                    yield site, answer
        if not waiting or time.monotonic() >= deadline:
            return
        time.sleep(_PAUSE_SECONDS + len(waiting) * _EXTRA_PAUSE_SECONDS_PER_SITE)


def _answer_to(snapshot: LedgerSnapshot, site: Site, order: Signed) -> Record | Refused:
    """Return the receipt for an order that is no longer open, or why it was not carried out."""
    view = snapshot.view_of(site)
    record = view.journal.answer
    if order not in view.pending and not (record and record.answers == order):
        records = StationHistory(snapshot, site).records
        record = next((each for each in records if each.answers == order), None)
    if record is None or record.answers != order:
        why = view.why_invalid(order, snapshot.roster) or "a later order replaced it"
        return OrderNoLongerValid(site.name, why)
    if isinstance(record.act, Declined):
        return OrderDeclined(site.name, record.act.cause)
    return record


# In a carried file


def _write_order_file(
    workspace: Workspace,
    site: Site,
    request: OrderRequest,
    file: Path | None,
    output: str | Path | None,
) -> Path:
    subject = f"{request.release.inspection}-{request.release.version}"
    if request.recall:
        subject = f"back-from-{subject}"
    path = _writable_path(workspace, site.name, subject, output)
    order = sign_orders(workspace, [site], request)[site]
    _write_file(path, _delivery(workspace, site, order), file)
    return path


def write_updates(workspace: Workspace, site: str, output: str | Path | None = None) -> Path:
    """Write a delivery with no order: only the changes to keys, approval and revocations."""
    delivery = _delivery(workspace, workspace.snapshot.site(site), None)
    path = _writable_path(workspace, site, "updates", output)
    _write_file(path, delivery, None)
    return path


def _writable_path(
    workspace: Workspace, site: str, subject: str, output: str | Path | None
) -> Path:
    """Choose a file name with a number, so that the newest file for a site sorts last."""
    name = f"{site.replace('/', '-')}-{workspace.head.number:06}-{subject}.delivery"
    path = disk.free_path(output, name)
    # Try the path first, so that no order is recorded for a USB drive that cannot be written.
    disk.write(path, b"")
    path.unlink()
    return path


def _write_file(path: Path, delivery: Delivery, package: Path | None) -> None:
    with disk.scratch() as scratch, disk.draft_of(path) as draft:
        write_delivery(draft, delivery, package, scratch)
