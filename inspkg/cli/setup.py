"""demo, init, new, key and people."""

import getpass
from pathlib import Path

import click

from inspkg.cli import options, output
from inspkg.cli.base import Command, Group, open_workspace, registry_option
from inspkg_packager.errors import BadInput
from inspkg_packager.keys import PublicKey
from inspkg_packager.people import ROLES, Role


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
    from inspkg.workspace import Workspace

    workspace = Workspace.create(
        registry_option(), name=getpass.getuser() if name is None else name
    )
    me, key_path, recovery = (
        workspace.me("admin"),
        workspace.home.key_path,
        workspace.recovery_key_path,
    )
    output.result(
        {
            "registry": workspace.id,
            "path": workspace.folder,
            "who": me.name,
            "recovery_key": recovery,
        }
    )
    output.say(f"Created the registry {workspace.folder}, with {me.name} as its admin.", "green")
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
    from inspkg_gates.draft import write_draft

    path = Path(name if name.lower().endswith(".toml") else f"{name}.toml")
    blanks = write_draft(path, model)
    output.result({"path": path, "complete": not blanks, "fill_in": blanks})
    output.say(f"Wrote {path}.", "green")
    if blanks:
        output.say(f"The model does not tell these, so fill them in: {', '.join(blanks)}")
    output.next_step("golden", "set", name, "TABLE_OR_FOLDER", reason=True)


@click.group(cls=Group)
def key() -> None:
    """Show your public key."""


@key.command("show")
@click.option("-o", "--output", "path", type=options.PATH, metavar="FILE", help="Write it here.")
def show_key(path: Path | None) -> None:
    """Print your public key as PEM, making your key pair on first use.

    \b
    Example:
      inspkg key show -o key.pem
    """
    from inspkg.home import Home

    public = Home.find().ensure_key().public
    output.result({"id": public.id, "pem": public.pem})
    if path is None:
        output.say(public.pem.rstrip())
    elif path.exists() and path.read_bytes() != public.pem.encode():
        raise BadInput(f"{path} already exists.", "Name another file.")
    else:
        path.write_bytes(public.pem.encode())
        output.say(f"Wrote your public key, {public.id[:12]}, to {path}.")


@click.group(cls=Group)
def people() -> None:
    """Enroll and list the people who may sign."""


@people.command("add")
@click.argument("name", metavar="PERSON")
@click.option("--key", "pem", type=options.PATH, required=True, metavar="PEM", help="Their key.")
@click.option("--role", type=click.Choice(ROLES), default="engineer", show_default=True)
@options.reason
def add_person(name: str, pem: Path, role: Role, reason: str) -> None:
    """Enroll the public key that a colleague got from `inspkg key show`.

    An operator may apply packages. An engineer may also change thresholds, golden sets and sites,
    and export. An admin may also enroll people.

    \b
    Example:
      inspkg people add "Quality Engineer" --key key.pem --reason "Joined the team"
    """
    from inspkg.workflows.people import add_person

    person = add_person(open_workspace(), name, PublicKey.read(pem), role, reason)
    output.result({"name": person.name, "role": person.role, "key": person.key.id})
    output.say(f"Enrolled {person.name} as {role}, with key {person.key.id[:12]}.", "green")


@people.command("list")
def list_people() -> None:
    """List who is enrolled.

    \b
    Example:
      inspkg people list
    """
    enrolled = open_workspace().ledger.roster().people
    output.result(
        [
            {"name": p.name, "role": p.role, "key": k, "pem": p.public_key}
            for k, p in enrolled.items()
        ]
    )
    output.table(("Name", "Role", "Key"), ((p.name, p.role, k[:12]) for k, p in enrolled.items()))
