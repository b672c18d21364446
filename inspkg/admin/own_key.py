"""Manages a person's own key pair. This needs no registry, and imports no SQL."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from inspkg.workspace.home import Home
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput
from inspkg_packager.signing.keys import PublicKey, is_encrypted

if TYPE_CHECKING:
    from inspkg.workspace.workspace import Workspace

AskNewPassphrase = Callable[[], str]  # An empty answer means no passphrase.


@dataclass(frozen=True)
class NewKey:
    """A key that has replaced a person's earlier key on this computer."""

    public: PublicKey
    public_file: Path | None
    old_key_file: Path | None


def write_public_key(public: PublicKey, path: Path) -> None:
    """Write a public key as PEM. Refuse to overwrite a file that has other contents."""
    pem = public.pem.encode()
    if path.exists() and path.read_bytes() != pem:
        raise BadInput(f"{path} already exists.", "Choose another file name.")
    path.write_bytes(pem)


def renew_key(home: Home, output: Path | None, ask: AskNewPassphrase) -> NewKey:
    """Make a new key pair, and write its public key to `output`, if that is given.

    It asks for a passphrase only if the old key had one.
    """
    public_file = disk.free_path(output, "key.pem") if output else None
    had_passphrase = home.key_path.exists() and is_encrypted(home.key_path)
    private, old_key_file = home.renew_key(ask() if had_passphrase else "")
    if public_file:
        write_public_key(private.public, public_file)
    return NewKey(private.public, public_file, old_key_file)


def change_passphrase(
    home: Home, file: Path | None, ask: AskNewPassphrase
) -> tuple[PublicKey, bool]:
    """Change the passphrase of the key in `file`, or else of the person's own key.

    Return the public key, and whether the key now has a passphrase.
    """
    private = home.read_key(file) if file else home.key()
    passphrase = ask()
    private.write(file or home.key_path, passphrase=passphrase)
    return private.public, bool(passphrase)


def signing_with(workspace: "Workspace", file: Path | None) -> "Workspace":
    """Make the workspace sign with the key in `file`, if that is given, and return it."""
    if file:
        workspace.key = workspace.home.read_key(file)
    return workspace
