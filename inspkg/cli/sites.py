"""site: add, accept, list, update, reset and remove."""

from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import CommandGroup, open_workspace
from inspkg_packager.base.text import listing
from inspkg_packager.base.times import when

_carry_to = click.option(
    "-o", "--output", "path", metavar="PATH", help="The file or folder to write."
)


@click.group(cls=CommandGroup)
def site() -> None:
    """Add, list, reset or remove places where packages run."""


@site.command("add")
@click.argument("name", metavar="SITE")
@click.option("--dir", "folder", type=options.PATH, metavar="DIR", help="The station's folder.")
@click.option("--agent", is_flag=True, help="Its agent calls the server; write an invitation.")
@click.option("--offline", is_flag=True, help="It has no network; write an invitation to carry.")
@_carry_to
@options.reason
def add_site(
    name: str, folder: Path | None, agent: bool, offline: bool, path: str | None, reason: str
) -> None:
    """Make a station at a line PC, or say how one is reached from now on.

    \b
    Example:
      inspkg site add ulsan/line2/cam1 --dir //line2-pc/inspkg/cam1 --reason "New camera"
    """
    from inspkg.fleet.sites import add_site, invite_site, relink_site

    if bool(folder) + agent + offline != 1 or (path and folder):
        raise click.UsageError("Give either --dir, or --agent or --offline and perhaps -o.")
    workspace = open_workspace()
    if folder:
        added = add_site(workspace, name, folder, reason=reason)
        output.result({"site": added.name, "dir": added.folder, "key": added.station})
        output.say(f"Added {added.name}, with its station at {added.folder}", "green")
        output.next_step("apply", "PACKAGE", "--site", added.name, reason=True)
    elif name in workspace.snapshot.sites:
        kept = relink_site(workspace, name, agent=agent, reason=reason)
        output.result({"site": name, "key": kept.station})
        output.say(
            f"{name} keeps its station, reached by {'its agent' if agent else 'file'}.", "green"
        )
        if agent:
            output.say("At the line PC: inspkg agent --station DIR --server URL")
    else:
        written = invite_site(workspace, name, path, reason=reason, agent=agent)
        _show_invitation(name, written, workspace.id, agent=agent)


@site.command()
@click.argument("patterns", metavar="SITE...", nargs=-1, required=True)
@click.option("--key", metavar="ID", help="Only the station whose key begins like this.")
def accept(patterns: tuple[str, ...], key: str | None) -> None:
    """Enroll the stations whose agents have answered their invitations.

    SITE may be a prefix or a pattern.

    \b
    Example:
      inspkg site accept ulsan/line2
    """
    from inspkg.fleet.sites import accept_sites

    accepted = accept_sites(open_workspace(), patterns, key)
    output.result([{"site": each.name, "key": each.station} for each in accepted])
    for each in accepted:
        output.say(f"Added {each.name}, with key {each.station[:12]}.", "green")
    output.say("Check that each agent printed the same key.")


@site.command("list")
@click.argument("pattern", metavar="[SITE]", required=False)
def list_sites(pattern: str | None) -> None:
    """List sites with their state, also those that run nothing.

    \b
    Example:
      inspkg site list "ulsan/*/cam1"
    """
    from inspkg.fleet.questions import status

    sites = status(open_workspace(), pattern).sites
    output.result(sites)
    output.table(
        ("Site", "State", "Runs", "Pending", "Link", "Last heard"),
        (
            (
                s.site,
                s.state,
                listing(s.releases),
                listing(s.pending),
                s.link,
                s.heard and when(s.heard),
            )
            for s in sites
        ),
    )


@site.command("update")
@click.argument("name", metavar="SITE")
@_carry_to
def update_site(name: str, path: str | None) -> None:
    """Write a file that tells a station with no network of key changes and revocations.

    \b
    Example:
      inspkg site update ulsan/line2/cam1 -o E:/
    """
    from inspkg.deploy.links import write_updates

    written = write_updates(open_workspace(), name, path)
    output.result({"site": name, "path": written})
    say_carry("install", written)


@site.command("reset")
@click.argument("name", metavar="SITE")
@_carry_to
@options.reason
def reset_site(name: str, path: str | None, reason: str) -> None:
    """Give a site a new key and journal, after its folder was restored, cloned or damaged.

    Switch off any clone first. The site's history stays. Nothing runs there until the next apply.

    \b
    Example:
      inspkg site reset ulsan/line2/cam1 --reason "The PC was restored from a disk image"
    """
    from inspkg.fleet.sites import reset_site

    workspace = open_workspace()
    agent = workspace.snapshot.site(name).link == "agent"
    done = reset_site(workspace, name, path, reason=reason)
    if isinstance(done, Path):
        _show_invitation(name, done, workspace.id, agent=agent)
        output.note("Use the same folder. From then on, it runs nothing until the next apply.")
    else:
        output.result({"site": name, "dir": done.folder, "key": done.station})
        output.say(f"{name} has a new journal, with key {done.station[:12]}.", "green")
        output.note("It runs nothing until the next apply, so its line gets ERROR.")
        output.next_step("apply", "PACKAGE", "--site", name, reason=True)


@site.command("remove")
@click.argument("name", metavar="SITE")
@options.reason
def remove_site(name: str, reason: str) -> None:
    """Stop tracking a site. Its history stays, and its station's folder is not touched.

    \b
    Example:
      inspkg site remove ulsan/line2/cam1 --reason "Line dismantled"
    """
    from inspkg.fleet.sites import remove_site

    last = remove_site(open_workspace(), name, reason=reason)
    output.result({"site": name, "removed": True})
    output.say(f"Removed {name}. Its history stays on record.", "green")
    if last and last.active:
        output.note(f"When last heard, it ran {listing(last.releases)}. This does not stop a line.")


def _show_invitation(name: str, invitation: Path, registry: str, *, agent: bool) -> None:
    output.result({"site": name, "invitation": invitation, "registry": registry})
    output.say(f"Wrote an invitation to registry {registry[:16]}.", "green")
    if agent:
        output.say(f"Copy {invitation} to the line PC, and start there:")
        output.say(f"  inspkg agent --station DIR --server URL --invitation {invitation.name}")
        output.next_step("site", "accept", name)
    else:
        say_carry("enroll", invitation)


def say_carry(command: str, file: Path) -> None:
    output.say(f"Carry {file} to the line PC, and run there:")
    output.say(f"  inspkg station {command} {file.name} --station DIR")
