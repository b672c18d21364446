"""key and people."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inspkg.cli import options, output
from inspkg.cli.base import CommandGroup, open_workspace, own_home
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing
from inspkg_packager.signing.keys import PublicKey, is_encrypted
from inspkg_packager.signing.updates import Person, Role

if TYPE_CHECKING:
    from inspkg.workspace.workspace import Workspace

_ROLES = click.Choice(["operator", "engineer", "admin"])
_output = click.option(
    "-o", "--output", "path", type=options.PATH, metavar="FILE", help="Write the public key here."
)
_their_key = click.option(
    "--key", "pem", type=options.PATH, required=True, metavar="PEM", help="Their public key."
)


@click.group(cls=CommandGroup)
def key() -> None:
    """Show, renew or protect your key."""


@key.command("show")
@_output
def show_key(path: Path | None) -> None:
    """Print your public key as PEM, making your key pair on first use.

    \b
    Example:
      inspkg key show -o key.pem
    """
    _hand_out(own_home().ensure_key().public, path)


@key.command("new")
@_output
def new_key(path: Path | None) -> None:
    """Make a new key pair, for an admin to enroll with `people replace`.

    \b
    Example:
      inspkg key new -o new-key.pem
    """
    home, path = own_home(), path and disk.free_path(path, "key.pem")
    protected = home.key_path.exists() and is_encrypted(home.key_path)
    secret = _ask_new_passphrase() if protected else ""
    private, aside = home.renew_key(secret)
    if aside:
        click.echo(f"Your old key is kept as {aside}. It can confirm the new one.", err=True)
    _hand_out(private.public, path)


@key.command()
@click.option(
    "--file", type=options.PATH, metavar="PEM", help="Another key, such as the recovery key."
)
def passphrase(file: Path | None) -> None:
    """Set, change or remove the passphrase of your key.

    \b
    Example:
      inspkg key passphrase
    """
    home = own_home()
    private = home.read_key(file) if file else home.key()
    new = _ask_new_passphrase()
    private.write(file or home.key_path, passphrase=new)
    output.result({"id": private.public.id, "passphrase": bool(new)})
    output.say(f"The key now has {'a' if new else 'no'} passphrase.", "green")


@click.group(cls=CommandGroup)
def people() -> None:
    """Enroll, replace, confirm, retire and list the people who may sign."""


@people.command("add")
@click.argument("name", metavar="PERSON")
@_their_key
@click.option("--role", type=_ROLES, default="engineer", show_default=True)
@options.sign_with
@options.reason
def add_person(name: str, pem: Path, role: Role, sign_with: Path | None, reason: str) -> None:
    """Enroll the public key that a colleague got from `inspkg key show`.

    An operator may apply packages. An engineer may also change thresholds, sets and sites, export,
    approve and revoke. An admin may also manage people and rules.

    \b
    Example:
      inspkg people add "Quality Engineer" --key key.pem --reason "Joined the team"
    """
    from inspkg.admin.people import add_person

    _enrolled(add_person(_signing(sign_with), name, PublicKey.read(pem), role, reason=reason))


@people.command()
@click.argument("name", metavar="PERSON")
@_their_key
@click.option("--role", type=_ROLES, help="Default: the role that they had.")
@options.sign_with
@options.reason
def replace(name: str, pem: Path, role: Role | None, sign_with: Path | None, reason: str) -> None:
    """Give a person a new key, and with it perhaps a new role. The old key is retired.

    \b
    Example:
      inspkg people replace Admin --key new-key.pem --sign-with recovery.pem --reason "Laptop lost"
    """
    from inspkg.admin.people import replace_key

    _enrolled(replace_key(_signing(sign_with), name, PublicKey.read(pem), role, reason=reason))


@people.command()
@click.argument("name", metavar="PERSON")
@_their_key
@click.option("--sign-with", type=options.PATH, metavar="PEM", help="That person's earlier key.")
@options.reason
def confirm(name: str, pem: Path, sign_with: Path | None, reason: str) -> None:
    """Vouch that a replaced key is really its owner's. Get the key from the owner directly.

    Until then, that key's approvals do not count for packages of the admin who replaced it.

    \b
    Example:
      inspkg people confirm "Quality Engineer" --key new-key.pem --reason "Compared in person"
    """
    from inspkg.admin.people import confirm_key

    workspace = open_workspace()
    signer = workspace.home.read_key(sign_with) if sign_with else None
    person = confirm_key(workspace, name, PublicKey.read(pem), reason=reason, signer=signer)
    output.result(_as_json(person))
    output.say(f"Confirmed that key {person.key.id[:12]} belongs to {person.name}.", "green")


@people.command()
@click.argument("name", metavar="PERSON")
@click.option(
    "--compromised-since", type=int, metavar="ENTRY", help="Distrust it from this entry on."
)
@options.sign_with
@options.reason
def retire(name: str, sign_with: Path | None, **given: Any) -> None:
    """End a person's key. What it signed stays valid, unless it was compromised.

    For an earlier key of theirs, give its id from `people list` in place of the name.

    \b
    Example:
      inspkg people retire "Quality Engineer" --reason "Left the company"
    """
    from inspkg.admin.people import retire_key

    done = retire_key(_signing(sign_with), name, **given)
    output.result(done)
    output.say(f"These keys sign nothing more: {listing(done.ended, 50)}.", "green")
    if done.revoked:
        output.note(
            f"They exported these since, which are now revoked: {listing(done.revoked, 50)}."
        )
    if given["compromised_since"]:
        output.next_step("audit")


@people.command("list")
def list_people() -> None:
    """List every key that was ever enrolled.

    \b
    Example:
      inspkg people list
    """
    keys = open_workspace().ledger.roster().keys
    rows = [
        {**_as_json(s.person), "status": s.status, "pem": s.person.public_key}
        for s in keys.values()
    ]
    output.result(rows)
    output.table(
        ("Name", "Role", "Key", "Status"),
        ((r["name"], r["role"], r["key"][:12], r["status"]) for r in rows),
    )


def _ask_new_passphrase() -> str:
    hidden: dict[str, Any] = {
        "hide_input": True,
        "confirmation_prompt": True,
        "show_default": False,
    }
    return str(click.prompt("New passphrase (empty for none)", "", err=True, **hidden))


def _signing(other_key: Path | None) -> "Workspace":
    workspace = open_workspace()
    if other_key:
        workspace.key = workspace.home.read_key(other_key)
    return workspace


def _as_json(person: Person) -> dict[str, str]:
    return {"name": person.name, "role": person.role, "key": person.key.id}


def _enrolled(person: Person) -> None:
    output.result(_as_json(person))
    output.say(f"Enrolled {person.name} as {person.role}, with key {person.key.id[:12]}.", "green")


def _hand_out(public: PublicKey, path: Path | None) -> None:
    if path and path.exists() and path.read_bytes() != public.pem.encode():
        raise BadInput(f"{path} already exists.", "Name another file.")
    if path:
        path.write_bytes(public.pem.encode())
    output.result({"id": public.id, "pem": public.pem})
    output.say(
        f"Wrote your public key, {public.id[:12]}, to {path}." if path else public.pem.rstrip()
    )
