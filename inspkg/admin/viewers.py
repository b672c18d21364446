"""Tokens for the console. The ledger holds only their hashes, signed by an admin."""

import secrets

from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.documents import sha256
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.names import checked_reason, person_name
from inspkg_packager.base.text import suggestion
from inspkg_registry.ledger.entries import ViewerAdded, ViewerRemoved


def new_token() -> str:
    return f"inspkg_{secrets.token_urlsafe(32)}"


def token_hash(token: str) -> str:
    return sha256(token.strip().encode(errors="replace"))


def add_viewer(workspace: Workspace, name: str, *, reason: str) -> str:
    """Returns the token, which cannot be shown again."""
    name, reason, token = person_name(name), checked_reason(reason), new_token()
    with workspace.writing():
        if _token_of(workspace, name):
            raise Refused(f"{name} already has a token.", "To replace it, first remove it.")
        workspace.record(ViewerAdded(name, token_hash(token), reason))
    return token


def remove_viewer(workspace: Workspace, name: str, *, reason: str) -> None:
    reason = checked_reason(reason)
    with workspace.writing():
        viewers = workspace.snapshot.viewers
        if (token := _token_of(workspace, name)) is None:
            names = [viewer.name for viewer in viewers.values()]
            raise BadInput(f"Nobody called {name} has a token.", suggestion(name, names))
        workspace.record(ViewerRemoved(viewers[token].name, token, reason))


def _token_of(workspace: Workspace, name: str) -> str | None:
    viewers = workspace.snapshot.viewers.items()
    return next((token for token, v in viewers if v.name.casefold() == name.casefold()), None)
