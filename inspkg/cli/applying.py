"""apply and rollout."""

from pathlib import Path
from typing import Any

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, open_workspace
from inspkg.cli.switch_report import exit_unless_done, show_pending, show_rollout, show_switch

_again = click.option("--again", is_flag=True, help="Apply what a site once backed out.")
_standby = click.option("--standby", is_flag=True, help="Install it for a later changeover.")


@click.command(cls=Command)
@options.package
@click.option("--site", required=True, help="Where it is to run.")
@options.changeover
@_standby
@_again
@options.carry_to
@options.wait
@options.reason
def apply(package: str, site: str, **given: Any) -> None:
    """Install a package at a site, after a self-test, and switch to it.

    PACKAGE is a file or NAME@VERSION. For a site with no network, it writes one file to carry.

    \b
    Example:
      inspkg apply cap-top@3 --site ulsan/line2/cam1 --reason "Change order 1182"
    """
    from inspkg.deploy.apply import apply

    done = apply(open_workspace(), package, site, **given)
    if done is None or isinstance(done, Path):
        show_pending(site, done)
    else:
        waits = " It is on standby until a changeover." if given["standby"] else ""
        show_switch(done, f"Verified and self-tested.{waits}", standby=given["standby"])


@click.command(cls=Command)
@options.package
@click.option(
    "--site",
    "sites",
    multiple=True,
    required=True,
    help="A name, a prefix or a pattern; repeat it.",
)
@click.option("--except", "but", multiple=True, metavar="SITE", help="Leave these out.")
@click.option("--first", default="1", metavar="N|SITE", help="The first wave. Default: one site.")
@options.dry_run
@options.changeover
@_standby
@_again
@options.carry_to
@options.wait
@options.later_reason
def rollout(package: str, first: str, reason: str | None, **given: Any) -> None:
    """Apply a package to many sites, with a first wave ahead of the rest.

    No other site is ordered until all of the first wave run it. If it is cut short, run it again.

    \b
    Example:
      inspkg rollout cap-top@3 --site ulsan --site "gumi/*/cam1" --first 2 --dry-run
    """
    from inspkg.deploy.rollout import rollout

    given |= {
        "first": int(first) if first.isdecimal() else first,
        "reason": "" if given["dry_run"] else options.ask_reason(reason),
    }
    done = rollout(open_workspace(), package, **given)
    show_rollout(done)
    if done.having("stopped"):
        output.say("The first wave does not run it, so the rest was NOT ordered.", "red")
    exit_unless_done(done, ("stopped", "pending") if given["wait"] else ("stopped",))
