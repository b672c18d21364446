"""Checks that an order may be given, and then signs and records it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from inspkg.deploy.errors import LikeRevokedAtSite, NoValidApproval
from inspkg.deploy.rolled_back import RolledBackSettings
from inspkg.queries.revoked_at_sites import SiteRevocations
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.references import Release
from inspkg_packager.protocol.orders import Changeover, Order, Start, Withdrawal
from inspkg_packager.recipe.site_thresholds import pattern_for
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.errors import NeedsUpgrade
from inspkg_packager.station.rules.state import check_beside
from inspkg_registry.ledger.entries import Exported, Ordered
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.history import check_not_forked

_OLDEST_FORMAT = 1
_FIRST_FORMAT_WITH_STANDBY = 2  # and with changeovers


@dataclass(frozen=True)
class OrderRequest:
    """The part of an order that is the same for every site."""

    release: Release
    reason: str
    changeover: Changeover | None = None
    again: bool = False
    recall: Withdrawal | None = None  # set for a rollback or a withdrawal
    standby: bool = False
    start: Start | None = None  # set for a changeover

    def __post_init__(self) -> None:
        if self.standby and self.changeover:
            raise BadInput(
                "A package on standby does not start, so it cannot replace the running inspection "
                "or run beside it."
            )

    @property
    def installs(self) -> bool:
        """Return whether the order brings a package to the station."""
        return not (self.recall or self.start)

    def matches(self, order: Order) -> bool:
        """Return whether an order asks for the same thing. The reason may differ."""
        asked = {name: value for name, value in vars(self).items() if name != "reason"}
        return all(getattr(order, name) == value for name, value in asked.items())


def sign_orders(
    workspace: Workspace, sites: Sequence[Site], request: OrderRequest
) -> dict[Site, Signed]:
    """Check, sign and record one order for each site.

    The station checks again. The checks here keep mistakes out of the ledger.
    """
    release = request.release
    signed = {}
    with workspace.writing():
        snapshot = workspace.snapshot
        head = workspace.head
        approval = None
        export = None
        if request.installs:
            approval = approval_for(workspace, release)
            export = workspace.packages.export_of(release).event
        package_format = export.format if export else _OLDEST_FORMAT
        rolled_back = RolledBackSettings(workspace)
        revocations = SiteRevocations(workspace)

        for site in sites:
            journal = snapshot.view_of(site).journal
            if not request.recall:
                check_station_is_ready(snapshot, site, request, package_format)
            if export:
                check_at_site(export, site, request, revocations)
            if request.installs and not request.again:
                rolled_back.check(site, release)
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
                release=release,
                reason=request.reason,
                changeover=request.changeover,
                again=request.again,
                recall=request.recall,
                standby=request.standby,
                start=request.start,
            )
            signed[site] = Signed.by(workspace.key, order)
        workspace.record(*map(Ordered, signed.values()))
    return signed


def approval_for(workspace: Workspace, release: Release) -> Signed | None:
    """Return a package's valid approval, if it has one. Refuse a package that no site may run."""
    roster = workspace.roster
    export = workspace.packages.export_of(release)
    roster.check_release(release, export.signer, export.number)
    workspace.packages.check_not_declined(release)
    approvals = workspace.packages.approvals(release)
    for signed, fault in approvals.items():
        if fault is None:
            return signed
    if roster.approval_required:
        if newest_fault := next(reversed(approvals.values()), None):
            raise NoValidApproval(release, newest_fault) from newest_fault
        roster.check_approval(release, export.signer, None)
    return None


def check_at_site(
    export: Exported, site: Site, request: OrderRequest, revocations: SiteRevocations
) -> None:
    """Refuse a package with two patterns for a site, or one that is like a revoked one there."""
    pattern_for(site.name, export.site_thresholds)
    if not request.again and (reason := revocations.reason(site.name, export.release)):
        raise LikeRevokedAtSite(site.name, reason)


def check_station_is_ready(
    snapshot: LedgerSnapshot, site: Site, request: OrderRequest, package_format: int
) -> None:
    """Refuse a station whose journal has forked, or whose format is too old for the request."""
    check_not_forked(snapshot, site)
    station_format = snapshot.view_of(site).journal.format
    if station_format < package_format:
        raise NeedsUpgrade(site.name, str(request.release))
    if station_format < _FIRST_FORMAT_WITH_STANDBY:
        if request.standby:
            raise NeedsUpgrade(site.name, "A package on standby")
        if request.start:
            raise NeedsUpgrade(site.name, "A changeover")
