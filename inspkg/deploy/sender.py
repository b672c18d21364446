"""Sends one request to many sites, and notes how it ended at each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.deploy.links import answers, post_orders, send_order
from inspkg.deploy.orders import OrderRequest
from inspkg.deploy.waves import SiteResult
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.signing.signed import Signed
from inspkg_registry.ledger.reading import LedgerDamaged
from inspkg_registry.views.sites import Site


@dataclass(frozen=True)
class Sender:
    workspace: Workspace
    request: OrderRequest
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
        posted = post_orders(self.workspace, [s for s in sites if s.link == "agent"], self.request)
        for site in posted:
            steps[site].outcome = "pending"
        return posted

    def hand_over(self, site: Site, step: SiteResult) -> None:
        folder = self.output and f"{self.output}/"
        try:
            sent = send_order(self.workspace, site, self.request, self.file, output=folder)
        except LedgerDamaged:
            raise
        except (InspkgError, OSError) as error:
            return step.settle(error)
        if isinstance(sent, Path):
            step.outcome = "carry"
            step.note = str(sent)
        elif sent:
            step.settle(sent)
        return None

    def answered(
        self, posted: dict[Site, Signed], steps: dict[Site, SiteResult]
    ) -> Iterator[SiteResult]:
        for site, answer in answers(self.workspace, posted, self.wait):
            steps[site].settle(answer)
            yield steps[site]

    def _settle(self, sites: Sequence[Site], steps: dict[Site, SiteResult]) -> Iterator[SiteResult]:
        posted = self.post(sites, steps)  # Agents then work while the folders are being filled.
        for site in (site for site in sites if site not in posted):
            self.hand_over(site, steps[site])
            yield steps[site]
        yield from self.answered(posted, steps)
