"""Signs an order, gets it on its way to one site, and waits for the answer."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from inspkg.workflows import lookup
from inspkg.workflows.receipts import hear_from, then_hearing
from inspkg.workspace import Workspace
from inspkg_packager import disk
from inspkg_packager.errors import EnvironmentFailure, Refused
from inspkg_packager.manifest import Release
from inspkg_packager.signed import Signed
from inspkg_packager.station.carried import Delivery, write_delivery
from inspkg_packager.station.install import install
from inspkg_packager.station.marks import check_marks
from inspkg_packager.station.records import Changeover, Declined, Order, Recall, Record
from inspkg_packager.station.state import check_changeover
from inspkg_registry.entries import Approved, Ordered
from inspkg_registry.hearing import Hearing
from inspkg_registry.overview import Overview
from inspkg_registry.sites import Site

WAIT_SECONDS = 300.0
_A_TRANSACTION = 500  # orders; receipts wait meanwhile


@dataclass(frozen=True)
class Intent:
    """What an order says, whichever site it goes to."""

    release: Release
    reason: str
    changeover: Changeover | None = None
    again: bool = False
    recall: Recall | None = None

    def is_that_of(self, order: Order) -> bool:
        return self == Intent(
            order.release, self.reason, order.changeover, order.again, order.recall
        )


def post(workspace: Workspace, sites: Sequence[Site], intent: Intent) -> dict[Site, Signed]:
    """Leave orders for agents to fetch. Repeating a command does not queue a second one."""
    posted: dict[Site, Signed] = {}
    for start in range(0, len(sites), _A_TRANSACTION):
        with workspace.writing():
            overview, batch = workspace.overview, sites[start : start + _A_TRANSACTION]
            approval = None if intent.recall else approval_for(workspace, intent.release)
            for site in batch:
                for signed in overview.tracked(site).due(overview.roster)[-1:]:
                    order = signed.unverified(Order)
                    if intent.is_that_of(order) and order.approval == approval:
                        posted[site] = signed
            posted |= _sign(workspace, [site for site in batch if site not in posted], intent)
    return posted


def hand_over(
    workspace: Workspace, site: Site, intent: Intent, file: Path | None, output: str | Path | None
) -> Record | Path:
    """For a site with no agent. Returns its receipt, or the file to carry."""

    def delivery() -> Delivery:
        order = _sign(workspace, [site], intent)[site]
        return Delivery(site.name, tuple(workspace.ledger.roster().updates.values()), order)

    if site.folder is None:
        release = intent.release
        what = f"{'back-from-' * bool(intent.recall)}{release.inspection}-{release.version}"
        path = delivery_path(workspace, site.name, what, output)
        return carry(path, delivery(), file)

    from inspkg_gates.self_test import self_test

    hear_from(workspace, site)
    ordered = delivery()
    with then_hearing(workspace, site):
        return install(site.folder, ordered, file, self_test)


def approval_for(workspace: Workspace, release: Release) -> Signed | None:
    """Raises Refused unless the package may be applied at all."""
    roster, export = workspace.ledger.roster(), lookup.export_of(workspace, release)
    roster.check_release(release, export.signer, export.number)
    for found in workspace.ledger.find(Approved, package=release.sha256):
        with suppress(Refused):  # Its key may have been compromised since.
            roster.check_approval(release, export.signer, found.event.signed)
            return found.event.signed
    if roster.approval_required:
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


def _sign(workspace: Workspace, sites: Sequence[Site], intent: Intent) -> dict[Site, Signed]:
    """Sign and record orders. A station checks again; this keeps slips off the record."""
    release, signed = intent.release, {}
    with workspace.writing():
        overview, head = workspace.overview, workspace.head
        approval = None if intent.recall else approval_for(workspace, release)
        for site in sites:
            journal = overview.tracked(site).journal
            if not intent.recall and not intent.again:
                check_marks(overview.marks(site.name), release, site.name)
            if not intent.recall and not intent.changeover:
                check_changeover([r.inspection for r in journal.releases], release, site.name)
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


def _answer(overview: Overview, site: Site, signed: Signed) -> Record | Refused:
    tracked = overview.tracked(site)
    record = tracked.journal.answer
    if signed not in tracked.pending and not (record and record.answers == signed):
        records = Hearing(overview, site).records
        record = next((r for r in records if r.answers == signed), None)
    if record is None or record.answers != signed:
        why = tracked.void(signed, overview.roster) or "a later one took its place"
        return Refused(f"The order for {site.name} is void: {why}.")
    if isinstance(record.act, Declined):
        return Refused(f"{record.act.cause} {site.name} is unchanged.")
    return record
