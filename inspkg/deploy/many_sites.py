"""Chooses many sites, sends one request to them, and notes the result at each site.

A rollout and a withdrawal both use this.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from inspkg.deploy.errors import NoSiteLeft
from inspkg.deploy.links import post_orders, send_order, wait_for_answers
from inspkg.deploy.orders import OrderRequest
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError
from inspkg_packager.base.text import in_natural_order, listing
from inspkg_packager.protocol.records import Record
from inspkg_packager.signing.signed import Signed
from inspkg_registry.errors import LedgerDamaged
from inspkg_registry.views.sites import Site, matching

SiteOutcome = Literal[
    "planned", "done", "unchanged", "skipped", "pending", "carry", "failed", "stopped"
]


@dataclass
class SiteResult:
    """What happens at one site. If the note was made from an error, `error` is that error."""

    site: str
    runs: list[str]  # at the last contact
    outcome: SiteOutcome = "planned"
    thresholds: dict[str, float] = field(default_factory=dict)  # of the new package, at this site
    old_thresholds: dict[str, float] = field(default_factory=dict)
    first_wave: bool = False
    note: str = ""

    def __post_init__(self) -> None:
        self.error: Exception | None = None  # This is not a field, so it is not in the JSON.

    def set_answer(self, answer: Record | Exception) -> None:
        """Note how the site's order ended."""
        if isinstance(answer, Exception):
            self.set_error(answer)
            return
        self.outcome = "done"
        self.runs = [str(release) for release in answer.releases]
        if answer.stopped:
            self.note = f"The site no longer inspects {listing(answer.stopped)}."

    def set_error(self, error: Exception, outcome: SiteOutcome = "failed") -> None:
        """Note the error because of which the site failed or was skipped."""
        self.outcome = outcome
        self.note = str(error)
        self.error = error


@dataclass(frozen=True)
class Rollout:
    """The result of a rollout or a withdrawal at all its sites."""

    package: str
    sites: list[SiteResult]

    def having(self, *outcomes: SiteOutcome) -> list[str]:
        """Return the names of the sites that have one of these outcomes."""
        return [result.site for result in self.sites if result.outcome in outcomes]


def choose_sites(
    workspace: Workspace, patterns: Sequence[str], but: Sequence[str] = ()
) -> tuple[list[Site], list[str]]:
    """Return the enrolled sites that match, and the names of those that are only invited."""
    sites = workspace.snapshot.sites
    known = {*sites, *workspace.snapshot.invitations}
    names = in_natural_order(set(matching(known, patterns)) - set(matching(known, but)))
    if not names:
        raise NoSiteLeft
    enrolled = [sites[name] for name in names if name in sites]
    invited = [name for name in names if name not in sites]
    return enrolled, invited


@dataclass(frozen=True)
class Sender:
    """Sends one request to many sites, and writes each answer into the site's result."""

    workspace: Workspace
    request: OrderRequest
    file: Path | None  # the package, if the request installs one
    output: str | Path | None  # the folder for files to carry
    wait: float

    def send(self, results: dict[Site, SiteResult], *, stop_at_failure: bool = False) -> None:
        """Send the request to each site whose outcome is still "planned"."""
        planned = {site: result for site, result in results.items() if result.outcome == "planned"}
        for result in self.workspace.progress(self._send_each(planned), "Sites", len(planned)):
            if stop_at_failure and result.outcome == "failed":
                return

    def _send_each(self, results: dict[Site, SiteResult]) -> Iterator[SiteResult]:
        posted = self.post_to_agents(results)  # Agents then work while the folders are written.
        for site, result in results.items():
            if site not in posted:
                self.send_directly(site, result)
                yield result
        yield from self.wait_for_agents(posted, results)

    def post_to_agents(self, results: dict[Site, SiteResult]) -> dict[Site, Signed]:
        """Post an order for each of these sites that has an agent, and return the orders."""
        with_agent = [site for site in results if site.link == "agent"]
        posted = post_orders(self.workspace, with_agent, self.request)
        for site in posted:
            results[site].outcome = "pending"
        return posted

    def send_directly(self, site: Site, result: SiteResult) -> None:
        """Carry out the order in the site's folder, or write the file to carry there."""
        folder = self.output and f"{self.output}/"
        try:
            sent = send_order(self.workspace, site, self.request, self.file, output=folder)
        except LedgerDamaged:
            raise
        except (InspkgError, OSError) as error:
            result.set_error(error)
            return
        if isinstance(sent, Path):
            result.outcome = "carry"
            result.note = str(sent)
        elif sent:
            result.set_answer(sent)

    def wait_for_agents(
        self, posted: dict[Site, Signed], results: dict[Site, SiteResult]
    ) -> Iterator[SiteResult]:
        """Yield the result of each site when its agent has answered."""
        for site, answer in wait_for_answers(self.workspace, posted, self.wait):
            results[site].set_answer(answer)
            yield results[site]
