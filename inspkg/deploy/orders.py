"""Signs an order, gets it on its way to one site, and waits for the answer."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from inspkg.deploy import orders
from inspkg.deploy.rolled_back import RolledBackSettings
from inspkg.fleet.folders import Job, alone, at_folder
from inspkg.fleet.receipts import folder_of, hearing_from, then_hearing
from inspkg.workspace import lookup
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base import disk
from inspkg_packager.base.errors import EnvironmentFailure, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.carried import Delivery, write_delivery
from inspkg_packager.protocol.orders import Changeover, Order, Recall, Start
from inspkg_packager.protocol.records import Declined, Record
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.install import install
from inspkg_packager.station.rules.format_1 import NeedsUpgrade
from inspkg_packager.station.rules.state import check_beside
from inspkg_registry.ledger.entries import Ordered
from inspkg_registry.views.approvals import approvals_of
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.history import StationHistory, check_not_forked

WAIT_SECONDS = 300.0

_A_TRANSACTION = 500  # orders; receipts wait meanwhile


@dataclass(frozen=True)
class OrderRequest:
    """What an order says, whichever site it goes to."""

    release: Release
    reason: str
    changeover: Changeover | None = None
    again: bool = False
    recall: Recall | None = None
    standby: bool = False
    start: Start | None = None

    @property
    def installs(self) -> bool:
        return not (self.recall or self.start)

    def is_that_of(self, order: Order) -> bool:
        return all(getattr(order, k) == v for k, v in vars(self).items() if k != "reason")


def post(workspace: Workspace, sites: Sequence[Site], intent: OrderRequest) -> dict[Site, Signed]:
    """Leave orders for agents to fetch. Repeating a command does not queue a second one."""
    posted: dict[Site, Signed] = {}
    for start in range(0, len(sites), _A_TRANSACTION):
        with workspace.writing():
            overview, batch = workspace.overview, sites[start : start + _A_TRANSACTION]
            approval = approval_for(workspace, intent.release) if intent.installs else None
            for site in batch:
                for signed in overview.tracked(site).due(overview.roster)[-1:]:
                    order = signed.unverified(Order)
                    if intent.is_that_of(order) and order.approval == approval:
                        posted[site] = signed
            posted |= _sign(workspace, [site for site in batch if site not in posted], intent)
    return posted


def hand_over(
    workspace: Workspace,
    site: Site,
    intent: OrderRequest,
    file: Path | None,
    output: str | Path | None,
) -> Record | Path:
    """For a site with no agent. Returns its receipt, or the file to carry."""
    if site.folder is None:
        release = intent.release
        what = f"{'back-from-' * bool(intent.recall)}{release.inspection}-{release.version}"
        path = delivery_path(workspace, site.name, what, output)
        return carry(
            path, delivery_for(workspace, site, _sign(workspace, [site], intent)[site]), file
        )
    alone(hearing_from(workspace, site), workspace.patience)
    return alone(delivering(workspace, site, intent, file), workspace.patience)


def delivering(
    workspace: Workspace, site: Site, intent: OrderRequest, file: Path | None
) -> Job[Record]:
    """Sign an order for a folder that has just been heard, and carry it out there."""
    folder = folder_of(site)
    delivery = delivery_for(workspace, site, _sign(workspace, [site], intent)[site])

    def installing() -> Job[Record]:
        if file is None:
            return (yield from at_folder(folder, lambda: install(folder, delivery)))
        from inspkg_gates.engine.self_test import self_test

        return install(folder, delivery, file, self_test)  # A self-test may take any time.

    return (yield from then_hearing(workspace, site, installing()))


def delivery_for(workspace: Workspace, site: Site, order: Signed | None) -> Delivery:
    overview = workspace.overview
    lost = overview.tracked(site).journal.lost if site.folder is None else ()
    held = StationHistory(overview, site).signed if lost else {}
    records = tuple(held[number] for number in lost if number in held)
    return Delivery(site.name, tuple(overview.roster.updates.values()), order, records)


def check_can_take(
    overview: LedgerSnapshot, site: Site, intent: OrderRequest, package_format: int
) -> None:
    """Raise Refused if the station's journal has forked, or its format is too old for this."""
    check_not_forked(overview, site)
    if (station_format := overview.tracked(site).journal.format) < package_format:
        raise NeedsUpgrade(site.name, str(intent.release))
    if station_format < 2 and (intent.standby or intent.start):
        raise NeedsUpgrade(site.name, "A package on standby" if intent.standby else "A changeover")


def approval_for(workspace: Workspace, release: Release) -> Signed | None:
    """Raises Refused unless the package may be applied at all."""
    roster, export = workspace.ledger.roster(), lookup.export_of(workspace, release)
    roster.check_release(release, export.signer, export.number)
    approvals = approvals_of(workspace.ledger, release)
    for signed, fault in approvals.items():
        if fault is None:
            return signed
    if roster.approval_required:
        if fault := next(reversed(approvals.values()), None):
            raise Refused(f"{release} has no valid approval. {fault.cause}", fault.next_step)
        roster.check_approval(release, export.signer, None)
    return None


def answers(
    workspace: Workspace, orders: Mapping[Site, Signed], seconds: float
) -> Iterator[tuple[Site, Record | Refused]]:
    """Each as it comes. It ends after `seconds`, and the orders that are left still stand."""
    waiting, deadline = dict(orders), time.monotonic() + seconds
    while waiting:
        with suppress(EnvironmentFailure):  # The database may be restarting.
            overview = workspace.overview
            for site, order in list(waiting.items()):
                if order not in overview.tracked(site).due(overview.roster):
                    answer = _answer(overview, site, order)
                    del waiting[site]
                    yield site, answer
        if not waiting or time.monotonic() >= deadline:
            return
        time.sleep(0.2 + len(waiting) / 1000)


def delivery_path(workspace: Workspace, site: str, what: str, output: str | Path | None) -> Path:
    """Numbered, so that on a stick the newest for a site sorts last."""
    name = f"{site.replace('/', '-')}-{workspace.head.number:06}-{what}.delivery"
    path = disk.free_path(output, name)
    disk.write(path, b"")  # so that no order is recorded for a stick that cannot take it
    path.unlink()
    return path


def carry(path: Path, delivery: Delivery, package: Path | None) -> Path:
    with disk.scratch() as scratch, disk.draft_of(path) as draft:
        write_delivery(draft, delivery, package, scratch)
    return path


def _sign(workspace: Workspace, sites: Sequence[Site], intent: OrderRequest) -> dict[Site, Signed]:
    """Sign and record orders. A station checks again; this keeps slips off the record."""
    release, signed = intent.release, {}
    with workspace.writing():
        overview, head = workspace.overview, workspace.head
        approval = approval_for(workspace, release) if intent.installs else None
        package_format = lookup.export_of(workspace, release).event.format if intent.installs else 1
        backed_out = RolledBackSettings(workspace)
        for site in sites:
            journal = overview.tracked(site).journal
            if not intent.recall:
                check_can_take(overview, site, intent, package_format)
            if intent.installs and not intent.again:
                backed_out.check(site, release)
            if intent.installs and not intent.standby:
                check_beside(journal.releases, release, intent.changeover, site.name)
            order = Order(
                registry=workspace.id,
                site=site.name,
                station=site.station,
                counter=overview.next_counter(site),
                heard=journal.unbroken_until,
                ledger_head=head,
                updates=overview.roster.newest,
                approval=approval,
                time=datetime.now(UTC),
                **vars(intent),
            )
            signed[site] = Signed.by(workspace.key, order)
        workspace.record(*map(Ordered, signed.values()))
    return signed


def _answer(overview: LedgerSnapshot, site: Site, signed: Signed) -> Record | Refused:
    tracked = overview.tracked(site)
    record = tracked.journal.answer
    if signed not in tracked.pending and not (record and record.answers == signed):
        records = StationHistory(overview, site).records
        record = next((r for r in records if r.answers == signed), None)
    if record is None or record.answers != signed:
        why = tracked.void(signed, overview.roster) or "a later one took its place"
        return Refused(f"The order for {site.name} is void: {why}.")
    if isinstance(record.act, Declined):
        return Refused(f"{record.act.cause} {site.name} is unchanged.")
    return record


def _by_agent(
    workspace: Workspace, site: Site, intent: OrderRequest, seconds: float
) -> Record | None:
    posted = orders.post(workspace, [site], intent)
    if not seconds:
        return None
    for _, answer in orders.answers(workspace, posted, seconds):
        if isinstance(answer, Refused):
            raise answer
        return answer
    raise EnvironmentFailure(
        f"{site.name} has not answered in {seconds:g} seconds, so it may NOT have switched.",
        "The order stands until its agent calls; `inspkg status` shows when. At the line PC, "
        "`inspkg rollback --station DIR` needs no network.",
    )
