"""Applies a package to many sites, a first wave ahead of the rest."""

from collections.abc import Sequence
from pathlib import Path

from inspkg.deploy import orders
from inspkg.deploy.links import WAIT_SECONDS
from inspkg.deploy.orders import OrderRequest
from inspkg.deploy.sender import Sender
from inspkg.deploy.waves import Rollout, SiteResult, chosen_sites, first_wave, has_proven, plan
from inspkg.fleet.receipts import collect_receipts
from inspkg.fleet.sync import sync_stations
from inspkg.workspace.packages import deliverable
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.names import checked_reason
from inspkg_packager.base.text import listing
from inspkg_packager.protocol.orders import Changeover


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
    contact = collect_receipts if dry_run else sync_stations
    contact(workspace, [site.name for site in chosen])
    with deliverable(workspace, package) as (release, file):
        request = OrderRequest(release, reason, changeover, again, standby=standby)
        orders.approval_for(workspace, release)
        steps = plan(workspace, chosen, request)
        wave = first_wave(workspace, steps, release, first)
        for site in wave:
            steps[site].first_wave = True
        if not dry_run:
            workspace.me("apply")
            sender = Sender(workspace, request, file, output, wait)
            sender.send({site: steps[site] for site in wave}, stop_at_failure=True)
            if behind := [s.name for s in wave if not has_proven(workspace, s, steps[s], request)]:
                for step in (step for step in steps.values() if step.outcome == "planned"):
                    step.outcome, step.note = "stopped", f"It waits for {listing(behind, 3)}."
            sender.send(steps)
    waiting = [
        SiteResult(name, [], "skipped", note="It has yet to be enrolled.") for name in invited
    ]
    return Rollout(str(release), [*steps.values(), *waiting])
