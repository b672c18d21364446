"""Approves or declines the package on a review page."""

from fastapi import APIRouter, Request, Response

from inspkg.actions.jobs import Finished
from inspkg.actions.signing import Form, start
from inspkg.release.approvals import approve, decline
from inspkg.server.console.parameters import export_with_hash
from inspkg.server.console.rendering import link
from inspkg.workspace.workspace import Workspace

router = APIRouter()


@router.post("/actions/approve/{digest}")
async def approve_package(request: Request, digest: str, form: Form) -> Response:
    """Sign an approval."""

    def action(workspace: Workspace) -> Finished:
        release = export_with_hash(workspace, digest).event.release
        approve(workspace, release, meaning=form["reason"])
        return Finished(link("packages", digest), [f"Your approval of {release} is recorded."])

    return start(request, form, action)


@router.post("/actions/decline/{digest}")
async def decline_package(request: Request, digest: str, form: Form) -> Response:
    """Sign a decline."""

    def action(workspace: Workspace) -> Finished:
        release = export_with_hash(workspace, digest).event.release
        declined = decline(workspace, release, reason=form["reason"])
        return Finished(link("packages", digest), declined.notes)

    return start(request, form, action)
