"""Withdraws a package from every site that runs it, or that could start it."""

from collections.abc import Sequence
from pathlib import Path

from inspkg.deploy.links import WAIT_SECONDS, send_to_folder
from inspkg.deploy.many_sites import Rollout, Sender, SiteResult, choose_sites
from inspkg.deploy.orders import OrderRequest
from inspkg.fleet.folders import Job, side_by_side
from inspkg.fleet.receipts import collect_from, station_or_reason
from inspkg.fleet.sync import sync_station
from inspkg.queries.errors import StationNeedsRepair
from inspkg.queries.exposure import sites_that_may_run
from inspkg.queries.revoked_at_sites import SiteRevocations
from inspkg.queries.sites import Contacts
from inspkg.workspace.packages import release_named
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.base.names import checked_reason, person_name
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.orders import Order, Withdrawal
from inspkg_packager.station.folder import Station
from inspkg_registry.errors import LedgerDamaged
from inspkg_registry.views.sites import Site
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.history import StationHistory


def recall(
    workspace: Workspace,
    package: str | Path,
    sites: Sequence[str] = ("*",),
    *,
    reason: str,
    by: str | None = None,
    dry_run: bool = False,
    output: str | Path | None = None,
    wait: float = WAIT_SECONDS,
) -> Rollout:
    """Withdraw a package: roll back each site that runs it, and block it where it could start.

    If the package is revoked, also withdraw the packages that decide exactly as it does.
    """
    named = release_named(workspace, package)
    chosen, _ = choose_sites(workspace, sites)
    results = []
    sites_by_release = dict.fromkeys((named, *workspace.packages.revoked_with(named)), chosen)
    revocations = SiteRevocations(workspace)
    for site in chosen:
        for alike in revocations.like(named, site.name):
            sites_by_release.setdefault(alike, []).append(site)
    for release, at_sites in sites_by_release.items():
        sender = None
        if not dry_run:
            who = workspace.require_right("apply").name if by is None else person_name(by)
            request = OrderRequest(release, checked_reason(reason), recall=Withdrawal(None, who))
            sender = Sender(workspace, request, file=None, output=output, wait=wait)
        for result in _withdraw(workspace, release, at_sites, sender):
            if release != named:
                result.note = (
                    f"This result is for {release}, which decides exactly as {named}. {result.note}"
                )
            results.append(result)
    return Rollout(str(named), results)


def _withdraw(
    workspace: Workspace, release: Release, chosen: Sequence[Site], sender: Sender | None
) -> list[SiteResult]:
    """Withdraw one package from the chosen sites. With no sender, only make the plan."""
    # Agents get their orders first, so that they work while the folders are written.
    without_folder = [site for site in chosen if site.folder is None]
    no_contacts = dict.fromkeys(site.name for site in without_folder)
    results = _plan(workspace, release, without_folder, no_contacts)
    posted = sender.post_to_agents(results) if sender else {}

    with_folder = [site for site in chosen if site.folder]
    jobs = {site: _withdraw_in_folder(workspace, site, release, sender) for site in with_folder}
    results |= {
        site: result for site, result in side_by_side(jobs, workspace.folder_timeout) if result
    }

    if sender:
        for site, result in results.items():
            if site.link == "offline":
                sender.send_directly(site, result)
        answers = sender.wait_for_agents(posted, results)
        list(workspace.progress(answers, "Sites", len(posted)))

    for site, result in results.items():
        if workspace.snapshot.view_of(site).forks:
            _fail_forked_site(result, release)
    return [results[site] for site in chosen if site in results]


def _plan(
    workspace: Workspace, release: Release, sites: Sequence[Site], contacts: Contacts
) -> dict[Site, SiteResult]:
    """Return a planned result for each site that runs the package, or that might run it."""
    uncertain = sites_that_may_run(workspace, release, sites, contacts)
    snapshot = workspace.snapshot
    results = {}
    for site in sites:
        view = snapshot.view_of(site)
        running = view.journal.releases
        if not (
            _could_start(snapshot, site, release) or release in running or site.name in uncertain
        ):
            continue
        results[site] = SiteResult(site.name, runs=[str(each) for each in running])
        due = (signed.unverified(Order) for signed in view.due(snapshot.roster))
        canceled = [order for order in due if not order.recall and order.release != release]
        if canceled and release in running:
            results[site].note = f"The withdrawal cancels the order for {listing(canceled)}."
    return results


def _could_start(snapshot: LedgerSnapshot, site: Site, release: Release) -> bool:
    """Return whether an unanswered order or a switch at the line could start the package."""
    view = snapshot.view_of(site)
    pending = (signed.unverified(Order) for signed in view.pending)
    # The withdrawal of another package may roll the site back to this package.
    if any(order.recall or order.release == release for order in pending):
        return True
    state = StationHistory(snapshot, site).state if view.journal.can_change_over else None
    return state is not None and release in state.within_reach(len(view.journal.switches))


def _withdraw_in_folder(
    workspace: Workspace, site: Site, release: Release, sender: Sender | None
) -> Job[SiteResult | None]:
    """Read one site's folder and withdraw the package there, without waiting for other sites."""
    reading = sync_station(workspace, site) if sender else collect_from(workspace, site)
    contact = yield from station_or_reason(reading)  # the station, or why it could not be read
    if isinstance(contact, StationNeedsRepair):  # A plan from the registry could be wrong.
        runs = workspace.snapshot.view_of(site).journal.releases
        failed = SiteResult(site.name, runs=[str(each) for each in runs])
        failed.set_error(contact)
        return failed
    result = _plan(workspace, release, [site], {site.name: contact}).get(site)
    if result is None or sender is None:
        return result
    if isinstance(contact, str) and not workspace.snapshot.view_of(site).forks:
        result.set_error(Refused(contact))
        return result
    station = contact if isinstance(contact, Station) else None
    try:
        receipt = yield from send_to_folder(workspace, site, station, sender.request, None)
    except LedgerDamaged:
        raise
    except (InspkgError, OSError) as error:
        result.set_error(error)
    else:
        result.set_answer(receipt)
    return result


def _fail_forked_site(result: SiteResult, release: Release) -> None:
    """Mark a site as failed because another copy of its station may still run the package."""
    note = (
        f"The station was restored or cloned, so a copy may still run {release}. "
        f"Switch off any clone. Then run: inspkg site reset {result.site}"
    )
    if result.outcome == "done":
        note = f"The copy of the station that answered no longer runs {release}. {note}"
    result.outcome = "failed"
    result.note = note
    result.error = None
