"""The init command."""

import click

from inspkg.cli import output, prompts
from inspkg.cli.base import Command, registry_option
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.locks import account_name


@click.command(cls=Command)
@click.option(
    "--name", metavar="PERSON", help="Your name in the registry. Default: your login name."
)
def init(name: str | None) -> None:
    """Create a registry in ./.inspkg, with you as its admin.

    \b
    Example:
      inspkg init --name "Vision Engineer"
    """
    if name is None:
        name = account_name()
    if name is None:
        raise click.UsageError("Your account has no login name. Add --name PERSON.")
    workspace = Workspace.create(registry_option(), name=name, ask=prompts.ask_passphrase)
    admin = workspace.require_right("administer").name
    recovery_key = workspace.recovery_key_path
    output.result(
        {
            "registry": workspace.id,
            "path": workspace.address.name,
            "who": admin,
            "recovery_key": recovery_key,
        }
    )
    output.say(f"Created the registry {workspace.address}, with {admin} as its admin.", "green")
    output.say(f"Your signing key is {workspace.home.key_path}")
    output.note(f"Move the recovery key from this computer to a safe place: {recovery_key}")
    output.next_step("new", "NAME", "--model", "model.onnx")
