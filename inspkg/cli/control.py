"""policy, approve, revoke and where."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, open_workspace
from inspkg_packager.base.times import when

if TYPE_CHECKING:
    from inspkg_registry.views.stations.exposure import Window


@click.command(cls=Command)
@click.option("--approval", type=click.Choice(["on", "off"]), help="Require a second signature.")
@click.option("--reason", help="Why, for a change. Asked for if left out.")
def policy(approval: str | None, reason: str | None) -> None:
    """Show or set whether packages need a second person's approval.

    \b
    Example:
      inspkg policy --approval on --reason "Change control procedure 7.3"
    """
    from inspkg.release.approvals import require_approval

    workspace = open_workspace()
    if approval:
        require_approval(workspace, approval == "on", reason=options.ask_reason(reason))
    required = workspace.roster.approval_required
    output.result({"approval": required})
    output.say(f"A package {'needs' if required else 'needs no'} approval before it is applied.")


@click.command(cls=Command)
@options.package
@click.option("--meaning", "--reason", help="What your signature says. Asked for if left out.")
def approve(package: str, meaning: str | None) -> None:
    """Sign for a package that someone else exported.

    Whatever its meaning says, this lets the package be applied. To stop one, use `revoke`.

    \b
    Example:
      inspkg approve cap-top@3 --meaning "Reviewed and approved for production"
    """
    from inspkg.release.approvals import approve
    from inspkg.workspace.packages import open_package

    workspace = open_workspace()
    for caveat in open_package(workspace, package).evidence.caveats:
        output.note(caveat)
    given = approve(workspace, package, meaning=options.ask_reason(meaning, "meaning"))
    output.result(given)
    output.say(
        f'{given.name} signed {given.release} on {when(given.time)}: "{given.meaning}"', "green"
    )


@click.command(cls=Command)
@options.package
@options.reason
def revoke(package: str, reason: str) -> None:
    """Bar a package, for good, from being applied or rolled back to.

    A site that runs it keeps running, and is flagged.

    \b
    Example:
      inspkg revoke cap-top@3 --reason "Passes hairline cracks"
    """
    from inspkg.fleet.questions import where
    from inspkg.release.approvals import revoke

    workspace = open_workspace()
    release = revoke(workspace, package, reason=reason)
    windows = where(workspace, package)[1]
    output.result({"revoked": str(release), "windows": windows})
    output.say(f"Revoked {release}.", "green")
    _show_windows(windows)
    if any(window.end is None for window in windows):
        output.note("Revoking stops no line. Roll those sites back, or apply another package.")


@click.command(cls=Command)
@options.package
def where(package: str) -> None:
    """List each site and time window in which a package ran.

    \b
    Example:
      inspkg where cap-top@3
    """
    from inspkg.fleet.questions import where

    windows = where(open_workspace(), package)[1]
    output.result(windows)
    _show_windows(windows)


def _show_windows(windows: Sequence["Window"]) -> None:
    if not windows:
        output.say("It has run nowhere, and is on its way to no site.")
        return
    output.table(
        ("Site", "Package", "From", "Until", ""),
        (
            (
                w.site,
                w.package,
                when(w.start),
                when(w.end) if w.end else "now",
                "" if w.certain else "in doubt",
            )
            for w in windows
        ),
    )
    for site, note in dict.fromkeys((w.site, note) for w in windows for note in w.notes):
        output.say(f"{site}: {note}", "yellow")
