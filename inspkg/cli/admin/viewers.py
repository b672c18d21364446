"""The commands viewer add, remove and list."""

import click

from inspkg.admin.viewers import add_viewer, remove_viewer
from inspkg.cli import options, output, tables
from inspkg.cli.base import Command
from inspkg.cli.registry import open_workspace


@click.command(cls=Command)
@click.argument("name")
@options.reason
def viewer_add(name: str, reason: str) -> None:
    """Create a console token for a person or a screen.

    With the token, a viewer can read everything and change nothing.

    \b
    Example:
      inspkg viewer add "Hall 2 wall screen" --reason "Requested by the plant manager"
    """
    token = add_viewer(open_workspace(), name, reason=reason)
    output.result({"name": name, "token": token})
    output.say(f"This is the token of {name}. Copy it now. It cannot be shown again.", "green")
    output.say(token)


@click.command(cls=Command)
@click.argument("name")
@options.reason
def viewer_remove(name: str, reason: str) -> None:
    """Remove a console token. Every server refuses the token, starting with the next request.

    \b
    Example:
      inspkg viewer remove "Hall 2 wall screen" --reason "The screen was removed"
    """
    remove_viewer(open_workspace(), name, reason=reason)
    output.result({"name": name, "removed": True})
    output.say(f"Removed the token of {name}.", "green")


@click.command(cls=Command)
def viewer_list() -> None:
    """List who has a console token.

    \b
    Example:
      inspkg viewer list
    """
    workspace = open_workspace()
    roster = workspace.roster
    rows = [
        {"name": viewer.name, "issuer": roster.name(viewer.issuer), "entry": viewer.entry}
        for viewer in workspace.snapshot.viewers.values()
    ]
    output.result(rows)
    tables.show(("Viewer", "Created by", "Entry"), (list(row.values()) for row in rows))
