"""demo, init and new."""

import getpass
from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, ask_passphrase, registry_option


@click.command(cls=Command)
@click.argument("folder", metavar="[DIR]", type=options.PATH, required=False)
def demo(folder: Path | None) -> None:
    """Tell the whole story on synthetic parts.

    It leaves a workspace in DIR to explore, with a throwaway key of its own.

    \b
    Example:
      inspkg demo
    """
    from inspkg.cli.story import tell

    tell(folder)


@click.command(cls=Command)
@click.option("--name", metavar="PERSON", help="Your name on the record. Default: your login.")
def init(name: str | None) -> None:
    """Create a registry in ./.inspkg, with you as its admin.

    \b
    Example:
      inspkg init --name "Vision Engineer"
    """
    from inspkg.workspace.workspace import Workspace

    workspace = Workspace.create(
        registry_option(), name=getpass.getuser() if name is None else name, ask=ask_passphrase
    )
    me, key_path, recovery = (
        workspace.me("administer"),
        workspace.home.key_path,
        workspace.recovery_key_path,
    )
    output.result(
        {
            "registry": workspace.id,
            "path": workspace.address.name,
            "who": me.name,
            "recovery_key": recovery,
        }
    )
    output.say(f"Created the registry {workspace.address}, with {me.name} as its admin.", "green")
    output.say(f"Your signing key is {key_path}")
    output.note(f"Move the recovery key off this machine, to a safe place: {recovery}")
    output.next_step("new", "NAME", "--model", "model.onnx")


@click.command(cls=Command)
@click.argument("name")
@click.option("--model", type=options.PATH, required=True, metavar="FILE", help="An ONNX model.")
def new(name: str, model: Path) -> None:
    """Draft the recipe NAME.toml from a model.

    \b
    Example:
      inspkg new cap-top --model model.onnx
    """
    from inspkg_gates.models.draft import write_draft

    path = Path(name if name.lower().endswith(".toml") else f"{name}.toml")
    blanks = write_draft(path, model)
    output.result({"path": path, "complete": not blanks, "fill_in": blanks})
    output.say(f"Wrote {path}.", "green")
    if blanks:
        output.say(f"The model does not tell these, so fill them in: {', '.join(blanks)}")
    output.next_step("golden", "set", name, "TABLE_OR_FOLDER", reason=True)
