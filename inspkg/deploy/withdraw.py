"""Withdraws a package from every site that runs it, or that could start it."""

from collections.abc import Sequence
from pathlib import Path

from inspkg.deploy.links import WAIT_SECONDS, by_folder
from inspkg.deploy.orders import OrderRequest
from inspkg.deploy.sender import Sender
from inspkg.deploy.waves import Rollout, SiteResult, chosen_sites
from inspkg.fleet.folders import Job, side_by_side
from inspkg.fleet.receipts import collect_from, or_why_not
from inspkg.fleet.sync import sync_station
from inspkg.queries.exposure import unheard_with
from inspkg.queries.sites import Contacts
from inspkg.workspace.packages import release_named
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError, Refused
from inspkg_packager.base.names import checked_reason, person_name
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.orders import Order, Recall
from inspkg_packager.station.folder import Station
from inspkg_registry.ledger.reading import LedgerDamaged
from inspkg_registry.views.sites import Site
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
    """Roll back each site that runs a package, and withdraw it where it waits or is on its way.

    For a revoked package, it does the same with those that decide exactly as it does.
    """
    release = release_named(workspace, package)
    chosen = chosen_sites(workspace, sites, ())[0]
    steps = []
    for each in (release, *workspace.packages.revoked_with(release)):
        sender = None
        if not dry_run:
            who = workspace.me("apply").name if by is None else person_name(by)
            request = OrderRequest(each, checked_reason(reason), recall=Recall(None, who))
            sender = Sender(workspace, request, None, output, wait)
        for step in _recall(workspace, each, chosen, sender):
            if each != release:
                step.note = f"This is for {each}, which decides exactly as {release}. {step.note}"
            steps.append(step)
    return Rollout(str(release), steps)


def _recall(
    workspace: Workspace, release: Release, chosen: Sequence[Site], sender: Sender | None
) -> list[SiteResult]:
    """With no sender, it only plans."""
    remote = [site for site in chosen if site.folder is None]
    steps = _concerned(workspace, release, remote, dict.fromkeys(site.name for site in remote))
    posted = sender.post(list(steps), steps) if sender else {}
    jobs = {site: _at_folder(workspace, site, release, sender) for site in chosen if site.folder}
    steps |= {site: step for site, step in side_by_side(jobs, workspace.patience) if step}
    if sender:
        for site in (site for site in steps if site.link == "offline"):
            sender.hand_over(site, steps[site])
        list(workspace.progress(sender.answered(posted, steps), "Sites", len(posted)))
    for site, step in steps.items():
        if workspace.snapshot.view_of(site).forks:
            done = "The copy that answered no longer runs it. " if step.outcome == "done" else ""
            step.outcome = "failed"
            step.note = (
                f"{done}The station was restored or cloned, so a copy may still run {release}. "
                f"Switch off any clone, and run: inspkg site reset {site.name}"
            )
    return [steps[site] for site in chosen if site in steps]


def _at_folder(
    workspace: Workspace, site: Site, release: Release, sender: Sender | None
) -> Job[SiteResult | None]:
    """Hear one site and act on its answer, whatever the others do."""
    contact = sync_station if sender else collect_from
    heard = yield from or_why_not(contact(workspace, site))
    step = _concerned(workspace, release, [site], {site.name: heard}).get(site)
    if step is None or sender is None:
        return step
    if isinstance(heard, str) and not workspace.snapshot.view_of(site).forks:
        step.settle(Refused(heard))
        return step
    station = heard if isinstance(heard, Station) else None
    try:
        step.settle((yield from by_folder(workspace, site, station, sender.request, None)))
    except LedgerDamaged:
        raise
    except (InspkgError, OSError) as error:
        step.settle(error)
    return step


def _concerned(
    workspace: Workspace, release: Release, sites: Sequence[Site], contacts: Contacts
) -> dict[Site, SiteResult]:
    in_doubt = unheard_with(workspace, release, sites, contacts)
    snapshot, steps = workspace.snapshot, {}
    for site in sites:
        view = snapshot.view_of(site)
        running = view.journal.releases
        ahead = [signed.unverified(Order) for signed in view.pending]
        # Another recall that is on its way may bring this one back.
        on_its_way = any(order.recall or order.release == release for order in ahead)
        state = StationHistory(snapshot, site).state if view.journal.has_spares else None
        could_start = state is not None and release in state.within_reach(
            len(view.journal.switches)
        )
        if release in running or on_its_way or could_start or site.name in in_doubt:
            step = steps[site] = SiteResult(site.name, [*map(str, running)])
            due = (signed.unverified(Order) for signed in view.due(snapshot.roster))
            dropped = [order for order in due if not order.recall and order.release != release]
            if dropped and release in running:
                step.note = f"This drops the order for {listing(dropped)}."
    return steps
