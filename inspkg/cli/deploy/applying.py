"""The commands apply and rollout."""

from pathlib import Path

import click

from inspkg.cli import options, output, prompts
from inspkg.cli.base import Command
from inspkg.cli.deploy import order_options
from inspkg.cli.deploy.rollout_report import exit_unless_done, show_rollout
from inspkg.cli.deploy.switch_report import show_pending, show_switch
from inspkg.cli.registry import open_workspace
from inspkg.deploy.apply import apply as apply_package
from inspkg.deploy.rollout import rollout as roll_out
from inspkg_packager.protocol.orders import Changeover

_again = click.option(
    "--again", is_flag=True, help="Apply the package even if the site has rolled it back."
)
_standby = click.option(
    "--standby", is_flag=True, help="Only install the package, for a later changeover."
)


@click.command(cls=Command)
@options.package
@click.option("--site", required=True, help="The site where the package will run.")
@order_options.mode
@_standby
@_again
@order_options.carry_to
@order_options.wait
@options.reason
def apply(
    package: str,
    site: str,
    mode: Changeover | None,
    standby: bool,
    again: bool,
    carry_to: str | None,
    wait: float,
    reason: str,
) -> None:
    """Install a package at a site, run its self-test, and switch to it.

    PACKAGE is a file or NAME@VERSION. For a site with no network, this command writes one file
    that you carry to the line PC.

    \b
    Example:
      inspkg apply cap-top@3 --site ulsan/line2/cam1 --reason "Change order 1182"
    """
    answer = apply_package(
        open_workspace(),
        package,
        site,
        reason=reason,
        changeover=mode,
        again=again,
        standby=standby,
        output=carry_to,
        wait=wait,
    )
    if answer is None or isinstance(answer, Path):
        show_pending(site, answer)
        return
    headline = "The package was verified and passed its self-test."
    if standby:
        headline += " It is on standby until a changeover."
    show_switch(answer, headline, standby=standby)


@click.command(cls=Command)
@options.package
@click.option(
    "--site",
    "sites",
    multiple=True,
    required=True,
    help="A site's name, a prefix or a pattern. You can repeat this option.",
)
@click.option("--except", "excluded", multiple=True, metavar="SITE", help="Leave out these sites.")
@click.option(
    "--first",
    default="1",
    metavar="N|SITE",
    help="The first group: a number of sites, or which sites. Default: one site.",
)
@order_options.dry_run
@order_options.mode
@_standby
@_again
@order_options.carry_to
@order_options.wait
@options.later_reason
def rollout(
    package: str,
    sites: tuple[str, ...],
    excluded: tuple[str, ...],
    first: str,
    dry_run: bool,
    mode: Changeover | None,
    standby: bool,
    again: bool,
    carry_to: str | None,
    wait: float,
    reason: str | None,
) -> None:
    """Apply a package to many sites, starting with a first group.

    The other sites get their orders only after every site in the first group runs the package. If
    the rollout is interrupted, run the same command again.

    \b
    Example:
      inspkg rollout cap-top@3 --site ulsan --site "gumi/*/cam1" --first 2 --dry-run
    """
    reason = "" if dry_run else prompts.ask_reason(reason)
    done = roll_out(
        open_workspace(),
        package,
        sites,
        reason=reason,
        but=excluded,
        first=int(first) if first.isdecimal() else first,
        changeover=mode,
        again=again,
        standby=standby,
        dry_run=dry_run,
        output=carry_to,
        wait=wait,
    )
    show_rollout(done)
    if done.having("stopped"):
        output.say(
            "Not every site in the first group runs the package, so the other sites got NO order.",
            "red",
        )
    exit_unless_done(done, unfinished=("stopped", "pending") if wait else ("stopped",))
