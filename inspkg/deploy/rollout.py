"""Applies a package to many sites: it makes a plan, sends a first wave, and then the rest."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from inspkg.deploy.errors import RolloutBlocked
from inspkg.deploy.links import WAIT_SECONDS
from inspkg.deploy.many_sites import Rollout, Sender, SiteResult, choose_sites
from inspkg.deploy.orders import OrderRequest, approval_for, check_at_site, check_station_is_ready
from inspkg.deploy.rolled_back import RolledBackSettings
from inspkg.fleet.receipts import collect_receipts
from inspkg.fleet.sync import sync_stations
from inspkg.queries.errors import StationNeedsRepair
from inspkg.queries.revoked_at_sites import SiteRevocations
from inspkg.workspace.packages import PackageName, deliverable
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.names import checked_reason
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.orders import Changeover, Order
from inspkg_packager.protocol.records import Record
from inspkg_packager.station.rules.state import check_beside
from inspkg_registry.views.sites import Site, matching
from inspkg_registry.views.stations.view import StationView

_SITES_NAMED_IN_A_NOTE = 3


def rollout(
    workspace: Workspace,
    package: PackageName,
    sites: Sequence[str],
    *,
    reason: str,
    but: Sequence[str] = (),
    first: int | str = 1,
    changeover: Changeover | None = None,
    again: bool = False,
    standby: bool = False,
    dry_run: bool = False,
    output: str | Path | None = None,
    wait: float = WAIT_SECONDS,
) -> Rollout:
    """Apply a package to many sites, and return the result at each site.

    `first` is the first wave: a number of sites, or a pattern. No other site gets an order until
    all sites of the first wave run the package.
    """
    if not dry_run:
        reason = checked_reason(reason)
    chosen, invited = choose_sites(workspace, sites, but)
    contact = collect_receipts if dry_run else sync_stations  # A dry run changes no station.
    contacts = contact(workspace, [site.name for site in chosen])

    with deliverable(workspace, package) as (release, file):
        request = OrderRequest(
            release=release, reason=reason, changeover=changeover, again=again, standby=standby
        )
        approval_for(workspace, release)  # This refuses a package that no site may run.
        results = _plan(workspace, chosen, request)
        for site, result in results.items():
            if isinstance(found := contacts[site.name], StationNeedsRepair):
                result.set_error(found)  # A plan from the registry's records could be wrong.
        first_wave = _choose_first_wave(workspace, results, release, first)
        for site in first_wave:
            results[site].first_wave = True
        if not dry_run:
            workspace.require_right("apply")  # This refuses a person who may not apply.
            sender = Sender(workspace, request, file=file, output=output, wait=wait)
            sender.send({site: results[site] for site in first_wave}, stop_at_failure=True)
            _stop_unless_wave_succeeded(workspace, first_wave, results, request)
            sender.send(results)

    not_enrolled = [
        SiteResult(site=name, runs=[], outcome="skipped", note="The site is not enrolled yet.")
        for name in invited
    ]
    return Rollout(str(release), [*results.values(), *not_enrolled])


# The plan


def _plan(
    workspace: Workspace, sites: Sequence[Site], request: OrderRequest
) -> dict[Site, SiteResult]:
    """Decide for each site whether it gets an order. One site can block the whole rollout."""
    release = request.release
    export = workspace.packages.export_of(release).event
    find_export = cache(workspace.packages.find_export)
    revocations = SiteRevocations(workspace)
    snapshot = workspace.snapshot
    rolled_back = RolledBackSettings(workspace)
    results = {}
    for site in sites:
        view = snapshot.view_of(site)
        running = view.journal.releases
        result = SiteResult(site.name, runs=[str(each) for each in running])
        results[site] = result
        try:
            if not request.standby:
                check_beside(running or _about_to_run(view), release, request.changeover, site.name)
        except Refused as error:
            result.set_error(error, "skipped")
            continue
        if not request.again:
            _check_not_blocked(site, view, release, rolled_back)
        if _needs_no_order(view, request):
            result.outcome = "unchanged"
        try:
            check_station_is_ready(snapshot, site, request, export.format)
            check_at_site(export, site, request, revocations)
        except Refused as error:
            result.set_error(error)
            continue
        result.thresholds = export.thresholds_at(site.name)
        for old in running:
            if old.inspection == release.inspection and (found := find_export(old.sha256)):
                result.old_thresholds = found.event.thresholds_at(site.name)
    return results


def _about_to_run(view: StationView) -> list[Release]:
    """Return the packages in a site's unanswered orders, except those for standby."""
    orders = (signed.unverified(Order) for signed in view.pending)
    return [order.release for order in orders if not order.standby]


def _check_not_blocked(
    site: Site, view: StationView, release: Release, rolled_back: RolledBackSettings
) -> None:
    """Refuse the whole rollout, because a problem at one site is a warning for all sites."""
    if withdrawals := _open_withdrawals(view, release):
        order = withdrawals[0]
        cause = f'{order.release} was withdrawn from {site.name}: "{order.reason}".'
        raise RolloutBlocked(site.name, cause)
    try:
        rolled_back.check(site, release)
    except Refused as error:
        raise RolloutBlocked(site.name, error.cause) from error


def _open_withdrawals(view: StationView, release: Release) -> list[Order]:
    """Return the withdrawals of a package that the site has not answered yet, or has refused."""
    orders = _pending_and_refused(view, view.journal.faults.refused_withdrawal)
    return [
        order for order in orders if order.recall and order.release.behavior == release.behavior
    ]


def _pending_and_refused(view: StationView, refusal: Record | None) -> list[Order]:
    """Return a site's unanswered orders, and the order that this record refused."""
    orders = list(view.pending)
    if refusal and refusal.answers:
        orders.append(refusal.answers)
    return [signed.unverified(Order) for signed in orders]


def _needs_no_order(view: StationView, request: OrderRequest) -> bool:
    """Return whether the site is already as the request wants it, with no known fault."""
    if not _has_package(view, request):
        return False
    if _about_to_run(view):  # An unanswered order could replace the package.
        return False
    inspections = {release.inspection for release in view.journal.releases}
    if request.changeover == "replace" and len(inspections) != 1:
        return False
    faults = view.journal.faults
    return request.release.inspection not in faults.failing and not faults.refused_withdrawal


def _has_package(view: StationView, request: OrderRequest) -> bool:
    if request.release in view.journal.releases:
        return True
    return request.standby and request.release in view.journal.standby.values()


# The first wave


def _choose_first_wave(
    workspace: Workspace, results: dict[Site, SiteResult], release: Release, first: int | str
) -> list[Site]:
    """Return the sites that match the pattern `first`, or the best `first` sites."""
    if isinstance(first, str):
        names = matching([site.name for site in results], [first])
        wave = [
            site
            for site, result in results.items()
            if site.name in names and result.outcome != "skipped"
        ]
        if not wave:
            raise BadInput(
                f"No site that matches {first} would get {release}.",
                "Choose other sites for the first group.",
            )
        return wave
    if first < 1:
        raise BadInput("The first group needs at least one site.")

    snapshot = workspace.snapshot
    heartbeats = workspace.heartbeats()

    def rank(site: Site) -> tuple[bool, bool, bool]:
        """Put first the sites that refused the package or still have an order for it.

        A second try must not avoid the site where the first try failed.
        """
        view = snapshot.view_of(site)
        tried = _pending_and_refused(view, view.journal.faults.declined)
        is_untried = all(order.release != release for order in tried)
        heartbeat = heartbeats.get(site.station)
        has_no_contact = site.link == "agent" and (heartbeat is None or heartbeat.is_overdue)
        return is_untried, has_no_contact, site.link == "offline"

    planned = [site for site, result in results.items() if result.outcome == "planned"]
    with_network = [site for site in planned if site.link != "offline"]
    unchanged = [site for site, result in results.items() if result.outcome == "unchanged"]
    candidates = sorted(with_network, key=rank) or unchanged or sorted(planned, key=rank)
    return candidates[:first]


def _stop_unless_wave_succeeded(
    workspace: Workspace, wave: list[Site], results: dict[Site, SiteResult], request: OrderRequest
) -> None:
    """Stop all sites that are still planned, unless each site of the wave has the package."""

    def has_succeeded(site: Site) -> bool:
        view = workspace.snapshot.view_of(site)
        return (
            results[site].outcome in ("done", "unchanged")
            and not _open_withdrawals(view, request.release)
            and _has_package(view, request)
        )

    unfinished = [site.name for site in wave if not has_succeeded(site)]
    if not unfinished:
        return
    for result in results.values():
        if result.outcome == "planned":
            result.outcome = "stopped"
            result.note = f"The site waits for {listing(unfinished, _SITES_NAMED_IN_A_NOTE)}."
