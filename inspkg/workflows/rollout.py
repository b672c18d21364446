"""Applies a package to many sites, a first wave ahead of the rest, or backs it out of them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from inspkg.workflows import lookup, orders
from inspkg.workflows.orders import WAIT_SECONDS, Intent
from inspkg.workflows.receipts import hear_from_all
from inspkg.workspace import Workspace
from inspkg_packager.errors import BadInput, InspkgError, Refused, listing
from inspkg_packager.manifest import Release
from inspkg_packager.names import checked_reason, person_name
from inspkg_packager.station.marks import check_marks
from inspkg_packager.station.records import Changeover, Order, Recall, Record
from inspkg_registry.ledger import LedgerDamaged
from inspkg_registry.sightings import sightings
from inspkg_registry.sites import Site, matching

Outcome = Literal[
    "planned", "done", "unchanged", "skipped", "pending", "carry", "failed", "stopped"
]


@dataclass
class Step:
    """What happens at one site."""

    site: str
    runs: list[str]  # as last heard
    outcome: Outcome = "planned"
    first_wave: bool = False
    note: str = ""


@dataclass(frozen=True)
class Rollout:
    package: str
    sites: list[Step]

    def having(self, *outcomes: Outcome) -> list[str]:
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
    dry_run: bool = False,
    output: str | Path | None = None,
    wait: float = WAIT_SECONDS,
) -> Rollout:
    """`first` is a number of sites, or a pattern. No other is ordered until they all run it."""
    reason = reason if dry_run else checked_reason(reason)
    chosen = _chosen(workspace, sites, but)
    with lookup.deliverable(workspace, package) as (release, file):
        intent = Intent(release, reason, changeover, again)
        orders.approval_for(workspace, release)
        steps = {site: _plan(workspace, site, intent) for site in chosen}
        wave = _first_wave(workspace, steps, release, first)
        for site in wave:
            steps[site].first_wave = True
        if not dry_run:
            workspace.me("apply")
            sender = _Sender(workspace, intent, file, output, wait)
            sender.send({site: steps[site] for site in wave}, stop_at_failure=True)
            if behind := [site.name for site in wave if not _runs(workspace, site, release)]:
                for step in (step for step in steps.values() if step.outcome == "planned"):
                    step.outcome, step.note = "stopped", f"It waits for {listing(behind, 3)}."
            sender.send(steps)
    return Rollout(str(release), list(steps.values()))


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
    """Roll back each site that runs a package, and withdraw it where it is on its way."""
    release, steps = lookup.release_named(workspace, package), {}
    chosen, overview = _chosen(workspace, sites, ()), workspace.overview
    for site in chosen:
        tracked = overview.tracked(site)
        ordered = (signed.unverified(Order).release for signed in tracked.pending)
        if release in (*tracked.journal.releases, *ordered):
            steps[site] = Step(site.name, [*map(str, tracked.journal.releases)])
    if not dry_run:
        who = workspace.me("apply").name if by is None else person_name(by)
        intent = Intent(release, checked_reason(reason), recall=Recall(None, who))
        _Sender(workspace, intent, None, output, wait).send(steps)
    return Rollout(str(release), list(steps.values()))


def _chosen(workspace: Workspace, patterns: Sequence[str], but: Sequence[str]) -> list[Site]:
    sites = workspace.overview.sites
    names = sorted({*matching(sites, patterns)} - {*matching(sites, but)})
    hear_from_all(workspace, names)
    return [sites[name] for name in names]


def _runs(workspace: Workspace, site: Site, release: Release) -> bool:
    return release in workspace.overview.tracked(site).journal.releases


def _plan(workspace: Workspace, site: Site, intent: Intent) -> Step:
    overview, release = workspace.overview, intent.release
    tracked = overview.tracked(site)
    running = tracked.journal.releases
    step = Step(site.name, [*map(str, running)])
    # What it is still to be sent counts too, or the next thing that it does would undo this.
    ahead = [signed.unverified(Order).release for signed in tracked.pending]
    inspections = {each.inspection for each in (*running, *ahead)}
    is_alone = intent.changeover != "replace" or len(inspections) == 1
    if inspections and release.inspection not in inspections and not intent.changeover:
        step.outcome, step.note = "skipped", "It runs another inspection; see --replace and --add."
    elif release in running and not ahead and is_alone:
        step.outcome = "unchanged"
    elif not intent.again:
        try:  # One site's bad night is news for all of them.
            check_marks(overview.marks(site.name), release, site.name)
        except Refused as error:
            advice = f"Nothing was ordered. Add --again, or --except {site.name}"
            raise Refused(error.cause, advice) from error
    return step


def _first_wave(
    workspace: Workspace, steps: dict[Site, Step], release: Release, first: int | str
) -> list[Site]:
    if isinstance(first, str):
        names = matching([site.name for site in steps], [first])
        wave = [s for s in steps if s.name in names and steps[s].outcome != "skipped"]
        if not wave:
            raise BadInput(f"No site of {first} would get {release}, so it is no first wave.")
        return wave
    if first < 1:
        raise BadInput("The first wave takes at least one site.")
    overview, seen = workspace.overview, sightings(workspace.ledger.database)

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


@dataclass(frozen=True)
class _Sender:
    workspace: Workspace
    intent: Intent
    file: Path | None
    output: str | Path | None
    wait: float

    def send(self, steps: dict[Site, Step], *, stop_at_failure: bool = False) -> None:
        """Carry out the steps that are planned, and note in each how it went."""
        planned = [site for site, step in steps.items() if step.outcome == "planned"]
        settled = self.workspace.progress(self._settle(planned, steps), "Sites", len(planned))
        for step in settled:
            if stop_at_failure and step.outcome == "failed":
                return

    def _settle(self, sites: Sequence[Site], steps: dict[Site, Step]) -> Iterator[Step]:
        # Agents first, which then work while the folders are being filled.
        posted = orders.post(self.workspace, [s for s in sites if s.link == "agent"], self.intent)
        for site in posted:
            steps[site].outcome, steps[site].note = "pending", "It stands until its agent calls."
        folder = self.output and f"{self.output}/"
        for site in (site for site in sites if site not in posted):
            try:
                sent = orders.hand_over(self.workspace, site, self.intent, self.file, folder)
            except LedgerDamaged:
                raise
            except (InspkgError, OSError) as error:
                yield self._answered(steps[site], error)
                continue
            if isinstance(sent, Path):
                steps[site].outcome, steps[site].note = "carry", str(sent)
            else:
                yield self._answered(steps[site], sent)
        for site, answer in orders.answers(self.workspace, posted, self.wait):
            yield self._answered(steps[site], answer)

    def _answered(self, step: Step, answer: Record | Exception) -> Step:
        if isinstance(answer, Exception):
            step.outcome, step.note = "failed", getattr(answer, "cause", str(answer))
            return step
        step.outcome, step.runs, step.note = "done", [*map(str, answer.releases)], ""
        if self.intent.recall and self.intent.release in answer.releases:
            step.outcome, step.note = "failed", "Only a changeover was undone. Run this again."
        elif answer.stopped:
            step.note = f"It no longer inspects {listing(answer.stopped)}."
        return step
