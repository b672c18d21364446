"""Checks that an order may be given, and then signs and records it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from inspkg.deploy.rolled_back import RolledBackSettings
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import Refused
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Changeover, Order, Recall, Start
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.rules.format_1 import NeedsUpgrade
from inspkg_packager.station.rules.state import check_beside
from inspkg_registry.ledger.entries import Ordered
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.history import check_not_forked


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


def check_can_take(
    snapshot: LedgerSnapshot, site: Site, request: OrderRequest, package_format: int
) -> None:
    """Raise Refused if the station's journal has forked, or its format is too old for this."""
    check_not_forked(snapshot, site)
    if (station_format := snapshot.view_of(site).journal.format) < package_format:
        raise NeedsUpgrade(site.name, str(request.release))
    if station_format < 2 and (request.standby or request.start):
        raise NeedsUpgrade(site.name, "A package on standby" if request.standby else "A changeover")


def approval_for(workspace: Workspace, release: Release) -> Signed | None:
    """Raises Refused unless the package may be applied at all."""
    roster, export = workspace.roster, workspace.packages.export_of(release)
    roster.check_release(release, export.signer, export.number)
    approvals = workspace.packages.approvals(release)
    for signed, fault in approvals.items():
        if fault is None:
            return signed
    if roster.approval_required:
        if fault := next(reversed(approvals.values()), None):
            raise Refused(f"{release} has no valid approval. {fault.cause}", fault.next_step)
        roster.check_approval(release, export.signer, None)
    return None


def sign_orders(
    workspace: Workspace, sites: Sequence[Site], request: OrderRequest
) -> dict[Site, Signed]:
    """Sign and record orders. A station checks again; this keeps slips off the record."""
    release, signed = request.release, {}
    with workspace.writing():
        snapshot, head = workspace.snapshot, workspace.head
        approval = approval_for(workspace, release) if request.installs else None
        package_format = (
            workspace.packages.export_of(release).event.format if request.installs else 1
        )
        backed_out = RolledBackSettings(workspace)
        for site in sites:
            journal = snapshot.view_of(site).journal
            if not request.recall:
                check_can_take(snapshot, site, request, package_format)
            if request.installs and not request.again:
                backed_out.check(site, release)
            if request.installs and not request.standby:
                check_beside(journal.releases, release, request.changeover, site.name)
            order = Order(
                registry=workspace.id,
                site=site.name,
                station=site.station,
                counter=snapshot.next_counter(site),
                heard=journal.unbroken_until,
                ledger_head=head,
                updates=snapshot.roster.newest,
                approval=approval,
                time=datetime.now(UTC),
                **vars(request),
            )
            signed[site] = Signed.by(workspace.key, order)
        workspace.record(*map(Ordered, signed.values()))
    return signed
