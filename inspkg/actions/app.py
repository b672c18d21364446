"""Builds the local console: the server's pages, together with the pages that sign."""

from contextlib import suppress

from fastapi import Depends, FastAPI

from inspkg.actions import approving, deploying, exporting, signing, tuning
from inspkg.actions.jobs import Jobs
from inspkg.server.app import create_app
from inspkg.server.console.sign_in import require_viewer
from inspkg.server.console.signer import Signer
from inspkg.workspace.errors import PassphraseNeeded
from inspkg.workspace.home import Home
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import InspkgError


def create_console(workspace: Workspace, token: str) -> FastAPI:
    """Return the console of one person. `token` is the secret part of its link."""
    app = create_app(workspace, token, _signer_at(workspace.home))
    app.state.jobs = Jobs(workspace.address, workspace.home)
    app.state.trials = tuning.OpenTrials()
    guards = [Depends(require_viewer), Depends(signing.require_signer)]
    for module in (signing, approving, tuning, exporting, deploying):
        app.include_router(module.router, dependencies=guards, include_in_schema=False)
    return app


def _signer_at(home: Home) -> Signer:
    """Read the public key. It never asks, because a console may only be for a wall screen."""
    signer = Signer(key=None, needs_passphrase=False, template_packages=(signing.PACKAGE,))
    with suppress(InspkgError, OSError):
        try:
            signer.key = Home(home.folder).key().public.id
        except PassphraseNeeded:
            signer.needs_passphrase = True
    return signer
