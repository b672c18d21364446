"""The commands key show, new and passphrase. They load no SQL."""

from pathlib import Path

import click

from inspkg.admin import own_key
from inspkg.cli import options, output, prompts
from inspkg.cli.base import Command
from inspkg.workspace.home import Home
from inspkg_packager.signing.keys import PublicKey

_output = click.option(
    "-o",
    "--output",
    "path",
    type=options.PATH,
    metavar="FILE",
    help="Write the public key to this file.",
)


@click.command(cls=Command)
@_output
def key_show(path: Path | None) -> None:
    """Print your public key as PEM. If you have no key pair yet, one is created.

    \b
    Example:
      inspkg key show -o key.pem
    """
    public = _home().ensure_key().public
    if path:
        own_key.write_public_key(public, path)
    _show_public_key(public, path)


@click.command(cls=Command)
@_output
def key_new(path: Path | None) -> None:
    """Create a new key pair. An admin must then enroll it with `people replace`.

    \b
    Example:
      inspkg key new -o new-key.pem
    """
    new = own_key.renew_key(_home(), path, prompts.ask_new_passphrase)
    if new.old_key_file:
        click.echo(
            f"Your old key is kept as {new.old_key_file}. You can use it to confirm the new key.",
            err=True,
        )
    _show_public_key(new.public, new.public_file)


@click.command(cls=Command)
@click.option(
    "--file",
    type=options.PATH,
    metavar="PEM",
    help="Change this key instead of your own, for example the recovery key.",
)
def key_passphrase(file: Path | None) -> None:
    """Set, change or remove the passphrase of your key.

    \b
    Example:
      inspkg key passphrase
    """
    public, has_passphrase = own_key.change_passphrase(_home(), file, prompts.ask_new_passphrase)
    output.result({"id": public.id, "passphrase": has_passphrase})
    output.say(f"The key now has {'a' if has_passphrase else 'no'} passphrase.", "green")


def _home() -> Home:
    return Home.find(ask=prompts.ask_passphrase)


def _show_public_key(public: PublicKey, written_to: Path | None) -> None:
    output.result({"id": public.id, "pem": public.pem})
    if written_to:
        output.say(f"Wrote your public key, {output.short_id(public.id)}, to {written_to}.")
    else:
        output.say(public.pem.rstrip())
