"""Adds and removes the console's tokens. The ledger has only their hashes, signed by an admin."""

import secrets

from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.documents import sha256
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.names import checked_reason, person_name
from inspkg_packager.base.text import suggestion
from inspkg_registry.ledger.entries import ViewerAdded, ViewerRemoved


def new_token() -> str:
    """Return a new random token."""
    return f"inspkg_{secrets.token_urlsafe(32)}"


def token_hash(token: str) -> str:
    """Return the hash under which the ledger records a token."""
    return sha256(token.strip().encode(errors="replace"))


def add_viewer(workspace: Workspace, name: str, *, reason: str) -> str:
    """Give someone access to the console. Return their token, which cannot be shown again."""
    name = person_name(name)
    reason = checked_reason(reason)
    token = new_token()
    with workspace.writing():
        if _token_hash_of(workspace, name):
            raise Refused(
                f"{name} already has a token.", "To replace the token, remove this viewer first."
            )
        workspace.record(ViewerAdded(name=name, token=token_hash(token), reason=reason))
    return token


def remove_viewer(workspace: Workspace, name: str, *, reason: str) -> None:
    """End someone's access to the console."""
    reason = checked_reason(reason)
    with workspace.writing():
        viewers = workspace.snapshot.viewers
        digest = _token_hash_of(workspace, name)
        if digest is None:
            names = [viewer.name for viewer in viewers.values()]
            raise BadInput(f"Nobody called {name} has a token.", suggestion(name, names))
        workspace.record(ViewerRemoved(name=viewers[digest].name, token=digest, reason=reason))


def _token_hash_of(workspace: Workspace, name: str) -> str | None:
    for digest, viewer in workspace.snapshot.viewers.items():
        if viewer.name.casefold() == name.casefold():
            return digest
    return None
