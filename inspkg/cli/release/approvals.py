"""The commands policy, approve, decline and revoke."""

import click

from inspkg.cli import options, output, prompts, tables
from inspkg.cli.base import Command
from inspkg.cli.fleet.where import show_windows
from inspkg.cli.registry import open_workspace
from inspkg.cli.release.review import show_review
from inspkg.fleet.questions import where
from inspkg.queries.approvals import check_may_judge, waiting_packages
from inspkg.release import approvals
from inspkg.release.contents.registry_source import RegistrySource
from inspkg.reports import site_thresholds
from inspkg.workspace.packages import open_package
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.text import listing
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
@options.optional_package
@click.option(
    "--meaning", "--reason", help="What your signature means. If you leave it out, you are asked."
)
def approve(package: str | None, meaning: str | None) -> None:
    """Show what a package changes, and approve it. With no PACKAGE, list the packages that wait.

    You cannot approve a package if you exported it, set its new thresholds, or accepted its changed
    decisions. To say no, use `decline`.

    \b
    Example:
      inspkg approve cap-top@3 --meaning "Reviewed and approved for production"
    """
    workspace = open_workspace()
    if package is None:
        if meaning is not None:
            raise click.UsageError("Name the PACKAGE that you approve.")
        _show_waiting(workspace)
        return
    opened = open_package(workspace, package)
    show_review(RegistrySource(workspace).review(opened))
    for caveat in (*site_thresholds.sentences(opened.evidence), *opened.evidence.caveats):
        output.note(caveat)
    if meaning is None and prompts.can_ask():
        check_may_judge(workspace, opened.release, workspace.key.public.id)
        output.note(f"Any answer approves {opened.release}. To stop here, press Ctrl+C.")
    signed = approvals.approve(workspace, package, meaning=prompts.ask_reason(meaning, "meaning"))
    output.result(signed)
    output.say(
        f'{signed.name} signed {signed.release} on {when(signed.time)}: "{signed.meaning}"', "green"
    )
    for remaining in workspace.packages.decline_sentences(signed.release):
        output.note(remaining)


def _show_waiting(workspace: Workspace) -> None:
    rows = [
        {
            "package": str(each.export.event.release),
            "exported": when(each.export.time),
            "by": each.exporter,
            "declined_by": [decline.name for decline in each.declines],
            "reason": each.export.event.reason,
        }
        for each in waiting_packages(workspace)
    ]
    output.result(rows)
    if not rows:
        output.say("No package waits for an approval.")
        return
    cells = ([listing(v) if isinstance(v, list) else v for v in row.values()] for row in rows)
    tables.show(("Package", "Exported", "By", "Declined by", "Reason"), cells)
    if not workspace.roster.approval_required:
        output.say("This registry does not require an approval. Only a decline blocks a package.")


@click.command(cls=Command)
@options.package
@options.reason
def decline(package: str, reason: str) -> None:
    """Say no to a package. No site can get it until you approve it yourself.

    A site that already has the package is not changed. To block a package there too, use `revoke`.

    \b
    Example:
      inspkg decline cap-top@3 --reason "The new escape is a crack, and must be caught"
    """
    declined = approvals.decline(open_workspace(), package, reason=reason)
    output.result({"declined": str(declined.release), "sites": declined.sites})
    output.say(f"Declined {declined.release}. No site can get it until you approve it.", "green")
    for note in declined.notes:
        output.note(note)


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
