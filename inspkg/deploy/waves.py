"""Plans a rollout: what each site needs, and which go first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from inspkg.deploy.orders import OrderRequest, check_can_take
from inspkg.deploy.rolled_back import RolledBackSettings
from inspkg.workspace import lookup
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Record
from inspkg_packager.station.rules.state import check_beside
from inspkg_registry.storage.heartbeats import heartbeats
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


def has_proven(workspace: Workspace, site: Site, step: SiteResult, intent: OrderRequest) -> bool:
    tracked = workspace.overview.tracked(site)
    is_settled = step.outcome in ("done", "unchanged") and not _recalls(tracked, intent.release)
    return is_settled and _has(tracked, intent)


def _has(tracked: StationView, intent: OrderRequest) -> bool:
    waiting = tracked.journal.standby.values() if intent.standby else ()
    return intent.release in (*tracked.journal.releases, *waiting)


def _recalls(tracked: StationView, release: Release) -> list[Order]:
    """Those that it has yet to answer, or has refused."""
    refused = tracked.journal.troubles.unrecalled
    signed = [*tracked.pending, *([refused.answers] if refused and refused.answers else [])]
    orders = (each.unverified(Order) for each in signed)
    return [o for o in orders if o.recall and o.release.behavior == release.behavior]


def plan(
    workspace: Workspace, sites: Sequence[Site], intent: OrderRequest
) -> dict[Site, SiteResult]:
    package_format = lookup.export_of(workspace, intent.release).event.format
    overview, backed_out = workspace.overview, RolledBackSettings(workspace)
    steps = {site: _plan(overview, site, intent, backed_out) for site in sites}
    for site, step in steps.items():
        try:
            if step.outcome != "skipped":
                check_can_take(overview, site, intent, package_format)
        except Refused as error:
            step.outcome, step.note = "failed", str(error)
    return steps


def _plan(
    overview: LedgerSnapshot, site: Site, intent: OrderRequest, backed_out: RolledBackSettings
) -> SiteResult:
    release, tracked = intent.release, overview.tracked(site)
    running = tracked.journal.releases
    step = SiteResult(site.name, [*map(str, running)])
    # What it is still to be sent counts too, or the next thing that it does would undo this.
    orders = (signed.unverified(Order) for signed in tracked.pending)
    ahead = [order.release for order in orders if not order.standby]
    inspections = {each.inspection for each in running or ahead}
    try:
        if not intent.standby:
            check_beside(running or ahead, release, intent.changeover, site.name)
    except Refused as error:
        step.outcome, step.note = "skipped", str(error)
        return step
    try:  # One site's bad night is news for all of them.
        if not intent.again:
            if recalls := _recalls(tracked, release):
                order = recalls[0]
                raise Refused(f'{order.release} was recalled at {site.name}: "{order.reason}".')
            backed_out.check(site, release)
    except Refused as error:
        advice = f"Nothing was ordered. Add --again, or --except {site.name}"
        raise Refused(error.cause, advice) from error
    is_alone = intent.changeover != "replace" or len(inspections) == 1
    troubles = tracked.journal.troubles
    is_sound = release.inspection not in troubles.failing and not troubles.unrecalled
    if _has(tracked, intent) and not ahead and is_alone and is_sound:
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
    overview, seen = workspace.overview, heartbeats(workspace.ledger.database)

    def rank(site: Site) -> tuple[bool, bool, bool]:
        """Where it has failed or is on its way, so that a second try dodges nothing."""
        tracked = overview.tracked(site)
        declined = tracked.journal.troubles.declined
        tried = [*tracked.pending, *([declined.answers] if declined and declined.answers else [])]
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
