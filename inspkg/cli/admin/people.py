"""The commands people add, replace, confirm, retire and list."""

from pathlib import Path

import click

from inspkg.admin import people
from inspkg.admin.own_key import signing_with
from inspkg.cli import options, output, tables
from inspkg.cli.base import Command
from inspkg.cli.registry import open_workspace
from inspkg_packager.base.text import listing
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.signing.updates import Person, Role

_MOST_LISTED = 50
_ROLES = click.Choice(["operator", "approver", "engineer", "admin"])
_person = click.argument("name", metavar="PERSON")
_public_key = click.option(
    "--key", "pem", type=options.PATH, required=True, metavar="PEM", help="The person's public key."
)


@click.command(cls=Command)
@_person
@_public_key
@click.option(
    "--role", type=_ROLES, default="engineer", show_default=True, help="What the person may do."
)
@options.sign_with
@options.reason
def people_add(name: str, pem: Path, role: Role, sign_with: Path | None, reason: str) -> None:
    """Enroll a person's public key. The person gets this key with `inspkg key show`.

    An operator may apply packages. An approver may also approve and decline them. An engineer may
    also export and revoke packages, and change thresholds, sets and sites. An admin may also manage
    people and rules.

    \b
    Example:
      inspkg people add "Quality Engineer" --key key.pem --reason "Joined the team"
    """
    workspace = signing_with(open_workspace(), sign_with)
    _show_enrolled(people.add_person(workspace, name, PublicKey.read(pem), role, reason=reason))


@click.command(cls=Command)
@_person
@_public_key
@click.option("--role", type=_ROLES, help="The person's new role. Default: the same as before.")
@options.sign_with
@options.reason
def people_replace(
    name: str, pem: Path, role: Role | None, sign_with: Path | None, reason: str
) -> None:
    """Give a person a new key, and retire the old key. You can also change the person's role.

    \b
    Example:
      inspkg people replace Admin --key new-key.pem --sign-with recovery.pem --reason "Laptop lost"
    """
    workspace = signing_with(open_workspace(), sign_with)
    _show_enrolled(people.replace_key(workspace, name, PublicKey.read(pem), role, reason=reason))


@click.command(cls=Command)
@_person
@_public_key
@click.option(
    "--sign-with", type=options.PATH, metavar="PEM", help="Sign with that person's earlier key."
)
@options.reason
def people_confirm(name: str, pem: Path, sign_with: Path | None, reason: str) -> None:
    """Confirm that a new key really belongs to a person. Get the key directly from that person.

    When an admin replaces a person's key, the new key must be confirmed. Until then, its approvals
    do not count for packages that this admin exported.

    \b
    Example:
      inspkg people confirm "Quality Engineer" --key new-key.pem --reason "Compared in person"
    """
    workspace = open_workspace()
    signer = workspace.home.read_key(sign_with) if sign_with else None
    person = people.confirm_key(workspace, name, PublicKey.read(pem), reason=reason, signer=signer)
    output.result(_as_json(person))
    key = output.short_id(person.key.id)
    output.say(f"Confirmed that key {key} belongs to {person.name}.", "green")


@click.command(cls=Command)
@_person
@click.option(
    "--compromised-since",
    type=int,
    metavar="ENTRY",
    help="Do not trust anything that the key signed in this ledger entry or later.",
)
@options.sign_with
@options.reason
def people_retire(
    name: str, compromised_since: int | None, sign_with: Path | None, reason: str
) -> None:
    """Retire a person's key, so that it can no longer sign.

    What the key has signed stays valid, unless the key was compromised. To choose one of the
    person's earlier keys, give the key's id from `people list` instead of the name.

    \b
    Example:
      inspkg people retire "Quality Engineer" --reason "Left the company"
    """
    workspace = signing_with(open_workspace(), sign_with)
    done = people.retire_key(workspace, name, reason=reason, compromised_since=compromised_since)
    output.result(done)
    output.say(f"These keys can no longer sign: {listing(done.ended, _MOST_LISTED)}.", "green")
    if done.revoked:
        output.note(
            "These packages were exported with a compromised key, and are now revoked: "
            f"{listing(done.revoked, _MOST_LISTED)}."
        )
    if compromised_since:
        output.next_step("audit")


@click.command(cls=Command)
def people_list() -> None:
    """List every key that was ever enrolled.

    \b
    Example:
      inspkg people list
    """
    rows = [
        {**_as_json(key.person), "status": key.status, "pem": key.person.public_key}
        for key in open_workspace().roster.keys.values()
    ]
    output.result(rows)
    tables.show(
        ("Name", "Role", "Key", "Status"),
        ((row["name"], row["role"], output.short_id(row["key"]), row["status"]) for row in rows),
    )


def _as_json(person: Person) -> dict[str, str]:
    return {"name": person.name, "role": person.role, "key": person.key.id}


def _show_enrolled(person: Person) -> None:
    output.result(_as_json(person))
    key = output.short_id(person.key.id)
    output.say(f"Enrolled {person.name} as {person.role}, with key {key}.", "green")
