"""Applies a package to many sites, a first wave ahead of the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.deploy import orders
from inspkg.deploy.orders import WAIT_SECONDS, OrderRequest
from inspkg.deploy.waves import SiteOutcome, SiteResult, first_wave, has_proven, plan
from inspkg.fleet.receipts import hear_from_all
from inspkg.workspace import lookup
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput, InspkgError
from inspkg_packager.base.names import checked_reason
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.orders import Changeover
from inspkg_packager.signing.signed import Signed
from inspkg_registry.ledger.reading import LedgerDamaged
from inspkg_registry.views.sites import Site, matching


@dataclass(frozen=True)
class Rollout:
    package: str
    sites: list[SiteResult]

    def having(self, *outcomes: SiteOutcome) -> list[str]:
        return [step.site for step in self.sites if step.outcome in outcomes]


def rollout(
    workspace: Workspace,
    package: str | Path,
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
    """`first` is a number of sites, or a pattern. No other is ordered until they all run it."""
    reason = reason if dry_run else checked_reason(reason)
    chosen, invited = chosen_sites(workspace, sites, but)
    hear_from_all(workspace, [site.name for site in chosen])
    with lookup.deliverable(workspace, package) as (release, file):
        intent = OrderRequest(release, reason, changeover, again, standby=standby)
        orders.approval_for(workspace, release)
        steps = plan(workspace, chosen, intent)
        wave = first_wave(workspace, steps, release, first)
        for site in wave:
            steps[site].first_wave = True
        if not dry_run:
            workspace.me("apply")
            sender = Sender(workspace, intent, file, output, wait)
            sender.send({site: steps[site] for site in wave}, stop_at_failure=True)
            if behind := [s.name for s in wave if not has_proven(workspace, s, steps[s], intent)]:
                for step in (step for step in steps.values() if step.outcome == "planned"):
                    step.outcome, step.note = "stopped", f"It waits for {listing(behind, 3)}."
            sender.send(steps)
    waiting = [
        SiteResult(name, [], "skipped", note="It has yet to be enrolled.") for name in invited
    ]
    return Rollout(str(release), [*steps.values(), *waiting])


def chosen_sites(
    workspace: Workspace, patterns: Sequence[str], but: Sequence[str]
) -> tuple[list[Site], list[str]]:
    """Sites, and the names of those that are only invited."""
    sites = workspace.overview.sites
    known = {*sites, *workspace.overview.invitations}
    if not (names := sorted({*matching(known, patterns)} - {*matching(known, but)})):
        raise BadInput("--except leaves no site.")
    return [sites[name] for name in names if name in sites], [n for n in names if n not in sites]


@dataclass(frozen=True)
class Sender:
    workspace: Workspace
    intent: OrderRequest
    file: Path | None
    output: str | Path | None
    wait: float

    def send(self, steps: dict[Site, SiteResult], *, stop_at_failure: bool = False) -> None:
        """Carry out the steps that are planned, and note in each how it went."""
        planned = [site for site, step in steps.items() if step.outcome == "planned"]
        settled = self.workspace.progress(self._settle(planned, steps), "Sites", len(planned))
        for step in settled:
            if stop_at_failure and step.outcome == "failed":
                return

    def post(self, sites: Sequence[Site], steps: dict[Site, SiteResult]) -> dict[Site, Signed]:
        """Leave the orders for those sites that have an agent."""
        posted = orders.post(self.workspace, [s for s in sites if s.link == "agent"], self.intent)
        for site in posted:
            steps[site].outcome = "pending"
        return posted

    def hand_over(self, site: Site, step: SiteResult) -> None:
        folder = self.output and f"{self.output}/"
        try:
            sent = orders.hand_over(self.workspace, site, self.intent, self.file, folder)
        except LedgerDamaged:
            raise
        except (InspkgError, OSError) as error:
            return step.settle(error)
        if not isinstance(sent, Path):
            return step.settle(sent)
        step.outcome, step.note = "carry", str(sent)
        return None

    def answered(
        self, posted: dict[Site, Signed], steps: dict[Site, SiteResult]
    ) -> Iterator[SiteResult]:
        for site, answer in orders.answers(self.workspace, posted, self.wait):
            steps[site].settle(answer)
            yield steps[site]

    def _settle(self, sites: Sequence[Site], steps: dict[Site, SiteResult]) -> Iterator[SiteResult]:
        posted = self.post(sites, steps)  # Agents then work while the folders are being filled.
        for site in (site for site in sites if site not in posted):
            self.hand_over(site, steps[site])
            yield steps[site]
        yield from self.answered(posted, steps)
