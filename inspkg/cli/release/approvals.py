"""The commands policy, approve and revoke."""

import click

from inspkg.cli import options, output, prompts
from inspkg.cli.base import Command
from inspkg.cli.fleet.where import show_windows
from inspkg.cli.registry import open_workspace
from inspkg.fleet.questions import where
from inspkg.release import approvals
from inspkg.reports import site_thresholds
from inspkg.workspace.packages import open_package
from inspkg_packager.base.times import when


@click.command(cls=Command)
@click.option(
    "--approval",
    type=click.Choice(["on", "off"]),
    help="Whether a second person must approve each package.",
)
@options.later_reason
def policy(approval: str | None, reason: str | None) -> None:
    """Show or set whether packages need a second person's approval.

    \b
    Example:
      inspkg policy --approval on --reason "Change control procedure 7.3"
    """
    workspace = open_workspace()
    if approval:
        approvals.require_approval(workspace, approval == "on", reason=prompts.ask_reason(reason))
    required = workspace.roster.approval_required
    output.result({"approval": required})
    needs = "needs" if required else "does not need"
    output.say(f"A package {needs} approval before it is applied.")


@click.command(cls=Command)
@options.package
@click.option(
    "--meaning", "--reason", help="What your signature means. If you leave it out, you are asked."
)
def approve(package: str, meaning: str | None) -> None:
    """Approve a package that another person exported.

    Your signature always allows the package to be applied, whatever you write as its meaning. To
    block a package, use `revoke`.

    \b
    Example:
      inspkg approve cap-top@3 --meaning "Reviewed and approved for production"
    """
    workspace = open_workspace()
    evidence = open_package(workspace, package).evidence
    for caveat in (*site_thresholds.sentences(evidence), *evidence.caveats):
        output.note(caveat)
    signed = approvals.approve(workspace, package, meaning=prompts.ask_reason(meaning, "meaning"))
    output.result(signed)
    output.say(
        f'{signed.name} signed {signed.release} on {when(signed.time)}: "{signed.meaning}"', "green"
    )


@click.command(cls=Command)
@options.package
@options.reason
def revoke(package: str, reason: str) -> None:
    """Block a package permanently. Nobody can apply it again, or roll back to it.

    A site that runs the package now is not stopped. Its state is shown as revoked.

    \b
    Example:
      inspkg revoke cap-top@3 --reason "Passes hairline cracks"
    """
    workspace = open_workspace()
    release = approvals.revoke(workspace, package, reason=reason)
    _, windows = where(workspace, package)
    output.result({"revoked": str(release), "windows": windows})
    output.say(f"Revoked {release}.", "green")
    show_windows(windows)
    if any(window.end is None for window in windows):
        output.note(
            "Revoking does not stop a line. "
            "Roll back the sites that still run the package, or apply another package there."
        )
