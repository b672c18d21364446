"""Signs an order, gets it on its way to one site, and waits for the answer."""

import time
from collections.abc import Iterator, Mapping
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
from inspkg_registry.sites import Site

WAIT_SECONDS = 300.0


@dataclass(frozen=True)
class Intent:
    """What an order says, whichever site it goes to."""

    release: Release
    reason: str
    changeover: Changeover | None = None
    again: bool = False
    recall: Recall | None = None


def send(
    workspace: Workspace, site: Site, intent: Intent, file: Path | None, output: str | Path | None
) -> Record | Path | Signed:
    """Returns the receipt, the file to carry, or the order that an agent will fetch."""
    if site.link == "agent":
        if (standing := _same_order(workspace, site, intent)) is None:
            standing = _sign(workspace, site, intent).order
        assert standing is not None
        return standing
    if site.folder is None:
        release = intent.release
        what = f"{'back-from-' * bool(intent.recall)}{release.inspection}-{release.version}"
        path = delivery_path(workspace, site.name, what, output)
        return carry(path, _sign(workspace, site, intent), file)

    from inspkg_gates.self_test import self_test

    hear_from(workspace, site)
    delivery = _sign(workspace, site, intent)
    with then_hearing(workspace, site):
        return install(site.folder, delivery, file, self_test)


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
            overview, roster = workspace.overview, workspace.ledger.roster()
            for site, order in list(waiting.items()):
                if order not in overview.tracked(site).due(roster):
                    answer = _answer(workspace, site, order)
                    del waiting[site]
                    yield site, answer
        if not waiting or time.monotonic() >= deadline:
            return
        time.sleep(0.2)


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


def _sign(workspace: Workspace, site: Site, intent: Intent) -> Delivery:
    """Sign and record an order. The station checks again; this keeps slips off the record."""
    release = intent.release
    with workspace.writing():
        overview, roster = workspace.overview, workspace.ledger.roster()
        journal = overview.tracked(site).journal
        approval = None if intent.recall else approval_for(workspace, release)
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
            ledger_head=workspace.head,
            updates=roster.newest,
            approval=approval,
            time=datetime.now(UTC),
            **vars(intent),
        )
        signed = Signed.by(workspace.key, order)
        workspace.record(Ordered(signed))
        return Delivery(site.name, tuple(roster.updates.values()), signed)


def _same_order(workspace: Workspace, site: Site, intent: Intent) -> Signed | None:
    """Repeating a command waits again; it does not queue a second order."""
    for signed in workspace.overview.tracked(site).due(workspace.ledger.roster())[-1:]:
        order = signed.unverified(Order)
        if intent == Intent(
            order.release, intent.reason, order.changeover, order.again, order.recall
        ):
            if not intent.recall and approval_for(workspace, intent.release) != order.approval:
                return None
            return signed
    return None


def _answer(workspace: Workspace, site: Site, signed: Signed) -> Record | Refused:
    tracked = workspace.overview.tracked(site)
    record = tracked.journal.answer
    if signed not in tracked.pending and not (record and record.answers == signed):
        records = Hearing(workspace.overview, site).records
        record = next((r for r in records if r.answers == signed), None)
    if record is None or record.answers != signed:
        why = tracked.void(signed, workspace.ledger.roster()) or "a later one took its place"
        return Refused(f"The order for {site.name} is void: {why}.")
    if isinstance(record.act, Declined):
        return Refused(f"{record.act.cause} {site.name} is unchanged.")
    return record
