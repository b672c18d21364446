"""Opens the registry for a command. Importing this module loads SQL."""

import click

from inspkg.cli import prompts, tables
from inspkg.cli.base import registry_option
from inspkg.workspace.home import Home
from inspkg.workspace.location import find_registry
from inspkg.workspace.workspace import Workspace
from inspkg_registry.ledger.signature_checks import ALL_CORES


def open_workspace() -> Workspace:
    """Open and check the registry. That takes time, so a second call returns the same workspace."""
    context = click.get_current_context()
    if "workspace" not in context.meta:
        opened = Workspace.open(
            registry_option(), progress=tables.progress, ask=prompts.ask_passphrase, cores=ALL_CORES
        )
        context.meta["workspace"] = opened
        context.with_resource(opened.ledger.database.kept_open())
    workspace: Workspace = context.meta["workspace"]
    return workspace


def open_unchecked() -> Workspace:
    """Open the registry without checking it, for work on a damaged or restored registry."""
    address = find_registry(registry_option())
    home = Home.find(ask=prompts.ask_passphrase)
    return Workspace(address, home, tables.progress, cores=ALL_CORES)
