"""The form `rollback --package`, which withdraws a package from every site that runs it."""

from inspkg.cli import output, prompts
from inspkg.cli.deploy.rollout_report import exit_unless_done, show_rollout
from inspkg.cli.registry import open_workspace
from inspkg.deploy.withdraw import recall
from inspkg_packager.base.text import listing


def withdraw(
    package: str,
    site: str | None,
    *,
    by: str | None,
    reason: str | None,
    dry_run: bool,
    carry_to: str | None,
    wait: float,
) -> None:
    """Withdraw a package from the sites that match `site`, or from all, and show the outcome."""
    reason = "" if dry_run else prompts.ask_reason(reason)
    done = recall(
        open_workspace(),
        package,
        ["*" if site is None else site],
        reason=reason,
        by=by,
        dry_run=dry_run,
        output=carry_to,
        wait=wait,
    )
    show_rollout(done)
    if remaining := done.having("failed", "pending", "carry"):
        output.say(f"{done.package} may STILL RUN at {listing(remaining)}.", "red")
    revoke = output.command("revoke", package, reason=True)
    output.say(f"To block the package permanently at every site, run: {revoke}")
    exit_unless_done(done, unfinished=("pending", "carry") if wait else ())
