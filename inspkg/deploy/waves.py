"""Plans a rollout: what each site needs, and which go first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from inspkg.deploy.orders import OrderRequest, check_can_take
from inspkg.deploy.rolled_back import RolledBackSettings
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Record
from inspkg_packager.station.rules.state import check_beside
from inspkg_registry.views.sites import Site, matching
from inspkg_registry.views.snapshot import LedgerSnapshot
from inspkg_registry.views.stations.view import StationView

SiteOutcome = Literal[
    "planned", "done", "unchanged", "skipped", "pending", "carry", "failed", "stopped"
]


@dataclass
class SiteResult:
    """What happens at one site."""

    site: str
    runs: list[str]  # as last heard
    outcome: SiteOutcome = "planned"
    first_wave: bool = False
    note: str = ""

    def settle(self, answer: Record | Exception) -> None:
        """Note how the site's order ended."""
        if isinstance(answer, Exception):
            self.outcome, self.note = "failed", str(answer)
            return
        self.outcome, self.runs = "done", [*map(str, answer.releases)]
        if answer.stopped:
            self.note = f"It no longer inspects {listing(answer.stopped)}."


def has_proven(workspace: Workspace, site: Site, step: SiteResult, request: OrderRequest) -> bool:
    view = workspace.snapshot.view_of(site)
    is_settled = step.outcome in ("done", "unchanged") and not _recalls(view, request.release)
    return is_settled and _has(view, request)


def _has(view: StationView, request: OrderRequest) -> bool:
    waiting = view.journal.standby.values() if request.standby else ()
    return request.release in (*view.journal.releases, *waiting)


def _recalls(view: StationView, release: Release) -> list[Order]:
    """Those that it has yet to answer, or has refused."""
    refused = view.journal.faults.refused_withdrawal
    signed = [*view.pending, *([refused.answers] if refused and refused.answers else [])]
    orders = (each.unverified(Order) for each in signed)
    return [o for o in orders if o.recall and o.release.behavior == release.behavior]


def plan(
    workspace: Workspace, sites: Sequence[Site], request: OrderRequest
) -> dict[Site, SiteResult]:
    package_format = workspace.packages.export_of(request.release).event.format
    snapshot, backed_out = workspace.snapshot, RolledBackSettings(workspace)
    steps = {site: _plan(snapshot, site, request, backed_out) for site in sites}
    for site, step in steps.items():
        try:
            if step.outcome != "skipped":
                check_can_take(snapshot, site, request, package_format)
        except Refused as error:
            step.outcome, step.note = "failed", str(error)
    return steps


def _plan(
    snapshot: LedgerSnapshot, site: Site, request: OrderRequest, backed_out: RolledBackSettings
) -> SiteResult:
    release, view = request.release, snapshot.view_of(site)
    running = view.journal.releases
    step = SiteResult(site.name, [*map(str, running)])
    # What it is still to be sent counts too, or the next thing that it does would undo this.
    orders = (signed.unverified(Order) for signed in view.pending)
    ahead = [order.release for order in orders if not order.standby]
    inspections = {each.inspection for each in running or ahead}
    try:
        if not request.standby:
            check_beside(running or ahead, release, request.changeover, site.name)
    except Refused as error:
        step.outcome, step.note = "skipped", str(error)
        return step
    try:  # One site's bad night is news for all of them.
        if not request.again:
            if recalls := _recalls(view, release):
                order = recalls[0]
                raise Refused(f'{order.release} was recalled at {site.name}: "{order.reason}".')
            backed_out.check(site, release)
    except Refused as error:
        advice = f"Nothing was ordered. Add --again, or --except {site.name}"
        raise Refused(error.cause, advice) from error
    is_alone = request.changeover != "replace" or len(inspections) == 1
    faults = view.journal.faults
    is_sound = release.inspection not in faults.failing and not faults.refused_withdrawal
    if _has(view, request) and not ahead and is_alone and is_sound:
        step.outcome = "unchanged"
    return step


def first_wave(
    workspace: Workspace, steps: dict[Site, SiteResult], release: Release, first: int | str
) -> list[Site]:
    if isinstance(first, str):
        names = matching([site.name for site in steps], [first])
        wave = [s for s in steps if s.name in names and steps[s].outcome != "skipped"]
        if not wave:
            raise BadInput(f"No site of {first} would get {release}, so it is no first wave.")
        return wave
    if first < 1:
        raise BadInput("The first wave takes at least one site.")
    snapshot, seen = workspace.snapshot, workspace.heartbeats()

    def rank(site: Site) -> tuple[bool, bool, bool]:
        """Where it has failed or is on its way, so that a second try dodges nothing."""
        view = snapshot.view_of(site)
        declined = view.journal.faults.declined
        tried = [*view.pending, *([declined.answers] if declined and declined.answers else [])]
        silent = site.link == "agent" and (site.station not in seen or seen[site.station].is_silent)
        return (
            all(o.unverified(Order).release != release for o in tried),
            silent,
            site.link == "offline",
        )

    planned = [site for site, step in steps.items() if step.outcome == "planned"]
    answering = [site for site in planned if site.link != "offline"]
    proven = [site for site, step in steps.items() if step.outcome == "unchanged"]
    return (sorted(answering, key=rank) or proven or sorted(planned, key=rank))[:first]


@dataclass(frozen=True)
class Rollout:
    package: str
    sites: list[SiteResult]

    def having(self, *outcomes: SiteOutcome) -> list[str]:
        return [step.site for step in self.sites if step.outcome in outcomes]


def chosen_sites(
    workspace: Workspace, patterns: Sequence[str], but: Sequence[str]
) -> tuple[list[Site], list[str]]:
    """Sites, and the names of those that are only invited."""
    sites = workspace.snapshot.sites
    known = {*sites, *workspace.snapshot.invitations}
    if not (names := sorted({*matching(known, patterns)} - {*matching(known, but)})):
        raise BadInput("--except leaves no site.")
    return [sites[name] for name in names if name in sites], [n for n in names if n not in sites]
