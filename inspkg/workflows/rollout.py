"""Applies a package to many sites, a first wave ahead of the rest, or backs it out of them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from inspkg.workflows import lookup, orders
from inspkg.workflows.orders import WAIT_SECONDS, Intent
from inspkg.workflows.receipts import hear_from_all
from inspkg.workflows.waves import Outcome, Step, first_wave, has_proven, plan
from inspkg.workflows.whereabouts import unheard_with
from inspkg.workspace import Workspace
from inspkg_packager.errors import BadInput, InspkgError, listing
from inspkg_packager.names import checked_reason, person_name
from inspkg_packager.station.records import Changeover, Order, Recall, Record
from inspkg_registry.ledger import LedgerDamaged
from inspkg_registry.sites import Site, matching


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
    chosen, invited = _chosen(workspace, sites, but)
    hear_from_all(workspace, [site.name for site in chosen])
    with lookup.deliverable(workspace, package) as (release, file):
        intent = Intent(release, reason, changeover, again)
        orders.approval_for(workspace, release)
        steps = {site: plan(workspace, site, intent) for site in chosen}
        wave = first_wave(workspace, steps, release, first)
        for site in wave:
            steps[site].first_wave = True
        if not dry_run:
            workspace.me("apply")
            sender = _Sender(workspace, intent, file, output, wait)
            sender.send({site: steps[site] for site in wave}, stop_at_failure=True)
            if behind := [s.name for s in wave if not has_proven(workspace, s, steps[s], release)]:
                for step in (step for step in steps.values() if step.outcome == "planned"):
                    step.outcome, step.note = "stopped", f"It waits for {listing(behind, 3)}."
            sender.send(steps)
    waiting = [Step(name, [], "skipped", note="It has yet to be enrolled.") for name in invited]
    return Rollout(str(release), [*steps.values(), *waiting])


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
    chosen = _chosen(workspace, sites, ())[0]
    heard = hear_from_all(workspace, [site.name for site in chosen])
    in_doubt, overview = unheard_with(workspace, release, chosen, heard), workspace.overview
    for site in chosen:
        tracked = overview.tracked(site)
        running, ahead = tracked.journal.releases, [o.unverified(Order) for o in tracked.pending]
        # Another recall that is on its way may bring this one back.
        on_its_way = any(order.recall or order.release == release for order in ahead)
        if release in running or on_its_way or site.name in in_doubt:
            step = steps[site] = Step(site.name, [*map(str, running)])
            due = (signed.unverified(Order) for signed in tracked.due(overview.roster))
            dropped = [order for order in due if not order.recall and order.release != release]
            if dropped and release in running:
                step.note = f"This drops the order for {listing(dropped)}."
    if not dry_run:
        who = workspace.me("apply").name if by is None else person_name(by)
        intent = Intent(release, checked_reason(reason), recall=Recall(None, who))
        _Sender(workspace, intent, None, output, wait).send(steps)
    return Rollout(str(release), list(steps.values()))


def _chosen(
    workspace: Workspace, patterns: Sequence[str], but: Sequence[str]
) -> tuple[list[Site], list[str]]:
    """Sites, and the names of those that are only invited."""
    sites = workspace.overview.sites
    known = {*sites, *workspace.overview.invitations}
    if not (names := sorted({*matching(known, patterns)} - {*matching(known, but)})):
        raise BadInput("--except leaves no site.")
    return [sites[name] for name in names if name in sites], [n for n in names if n not in sites]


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
            steps[site].outcome = "pending"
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
        step.outcome, step.runs = "done", [*map(str, answer.releases)]
        if self.intent.recall and self.intent.release in answer.releases:
            step.outcome, step.note = "failed", "Only a changeover was undone. Run this again."
        elif answer.stopped:
            step.note = f"It no longer inspects {listing(answer.stopped)}."
        return step
