"""The commands site add, accept, list, update, reset and remove."""

from pathlib import Path

import click

from inspkg.cli import options, output, tables
from inspkg.cli.base import Command
from inspkg.cli.deploy.switch_report import show_carry
from inspkg.cli.registry import open_workspace
from inspkg.deploy.links import write_updates
from inspkg.fleet import sites
from inspkg.fleet.questions import status
from inspkg.reports.states import state_in_words
from inspkg_packager.base.text import listing
from inspkg_packager.base.times import when

_site = click.argument("name", metavar="SITE")
_output = click.option(
    "-o", "--output", "path", metavar="PATH", help="Where to write the file for the line PC."
)


@click.command(cls=Command)
@_site
@click.option(
    "--dir",
    "folder",
    type=options.PATH,
    metavar="DIR",
    help="The station's folder, which this computer can reach.",
)
@click.option("--agent", is_flag=True, help="The site uses an agent. Write an invitation for it.")
@click.option(
    "--offline", is_flag=True, help="The site has no network. Write an invitation to carry there."
)
@_output
@options.reason
def site_add(
    name: str, folder: Path | None, agent: bool, offline: bool, path: str | None, reason: str
) -> None:
    """Add a site and create its station, or change how an existing site is reached.

    \b
    Example:
      inspkg site add ulsan/line2/cam1 --dir //line2-pc/inspkg/cam1 --reason "New camera"
    """
    if [folder is not None, agent, offline].count(True) != 1:
        raise click.UsageError("Give exactly one of --dir, --agent and --offline.")
    if path and folder:
        raise click.UsageError("You can use -o only with --agent or --offline.")
    workspace = open_workspace()
    if folder:
        added = sites.add_site(workspace, name, folder, reason=reason)
        output.result({"site": added.name, "dir": added.folder, "key": added.station})
        output.say(f"Added {added.name}, with its station at {added.folder}", "green")
        output.next_step("apply", "PACKAGE", "--site", added.name, reason=True)
    elif name in workspace.snapshot.sites:
        kept = sites.relink_site(workspace, name, agent=agent, reason=reason)
        output.result({"site": name, "key": kept.station})
        link = "its agent" if agent else "files that you carry"
        output.say(f"{name} keeps its station. It is now reached through {link}.", "green")
        if agent:
            output.say("At the line PC, run: inspkg agent --station DIR --server URL")
    else:
        invitation = sites.invite_site(workspace, name, path, reason=reason, agent=agent)
        _show_invitation(name, invitation, workspace.id, agent=agent)


@click.command(cls=Command)
@click.argument("patterns", metavar="SITE...", nargs=-1, required=True)
@click.option("--key", metavar="ID", help="Accept only the station whose key starts with this ID.")
def site_accept(patterns: tuple[str, ...], key: str | None) -> None:
    """Enroll the stations whose agents have answered their invitations.

    SITE is a name, a prefix or a pattern.

    \b
    Example:
      inspkg site accept ulsan/line2
    """
    accepted = sites.accept_sites(open_workspace(), patterns, key)
    output.result([{"site": each.name, "key": each.station} for each in accepted])
    for each in accepted:
        output.say(f"Added {each.name}, with key {output.short_id(each.station)}.", "green")
    output.say("Check that each agent printed the same key at its line PC.")


@click.command(cls=Command)
@click.argument("pattern", metavar="[SITE]", required=False)
def site_list(pattern: str | None) -> None:
    """List the sites and their states, including the sites that run nothing.

    \b
    Example:
      inspkg site list "ulsan/*/cam1"
    """
    found = status(open_workspace(), pattern).sites
    output.result(found)
    rows = (
        (
            site.site,
            state_in_words(site.state),
            listing(site.releases),
            listing(site.pending),
            site.link,
            when(site.heard) if site.heard else "",
        )
        for site in found
    )
    tables.show(("Site", "State", "Runs", "Pending", "Link", "Last contact"), rows)


@click.command(cls=Command)
@_site
@_output
def site_update(name: str, path: str | None) -> None:
    """Write the key changes and revocations to a file, for a station with no network.

    \b
    Example:
      inspkg site update ulsan/line2/cam1 -o E:/
    """
    written = write_updates(open_workspace(), name, path)
    output.result({"site": name, "path": written})
    show_carry("install", written)


@click.command(cls=Command)
@_site
@_output
@options.reason
def site_reset(name: str, path: str | None, reason: str) -> None:
    """Give a site a new key and a new journal, after its folder was restored, copied or damaged.

    First switch off any copy of the station. The site's history is kept. After the reset, the
    site runs nothing until you apply a package.

    \b
    Example:
      inspkg site reset ulsan/line2/cam1 --reason "The PC was restored from a disk image"
    """
    workspace = open_workspace()
    has_agent = workspace.snapshot.site(name).link == "agent"
    done = sites.reset_site(workspace, name, path, reason=reason)
    if isinstance(done, Path):
        _show_invitation(name, done, workspace.id, agent=has_agent)
        output.note(
            "Use the same station folder as before. "
            "After that step, the site runs nothing until you apply a package."
        )
    else:
        output.result({"site": name, "dir": done.folder, "key": done.station})
        output.say(f"{name} has a new journal, with key {output.short_id(done.station)}.", "green")
        output.note("The site runs nothing until you apply a package. Its line gets ERROR results.")
        output.next_step("apply", "PACKAGE", "--site", name, reason=True)


@click.command(cls=Command)
@_site
@options.reason
def site_remove(name: str, reason: str) -> None:
    """Remove a site. Its history is kept, and its station's folder is not changed.

    \b
    Example:
      inspkg site remove ulsan/line2/cam1 --reason "Line dismantled"
    """
    last = sites.remove_site(open_workspace(), name, reason=reason)
    output.result({"site": name, "removed": True})
    output.say(f"Removed {name}. Its history stays in the registry.", "green")
    if last and last.active:
        output.note(
            f"At the last contact, the site ran {listing(last.releases)}. "
            "Removing a site does not stop its line."
        )


def _show_invitation(name: str, invitation: Path, registry: str, *, agent: bool) -> None:
    output.result({"site": name, "invitation": invitation, "registry": registry})
    output.say(f"Wrote an invitation. Registry id: {output.short_registry_id(registry)}", "green")
    if agent:
        output.say(f"Copy {invitation} to the line PC, and start the agent there:")
        output.say(f"  inspkg agent --station DIR --server URL --invitation {invitation.name}")
        output.next_step("site", "accept", name)
    else:
        show_carry("enroll", invitation)
