"""Approves or declines the package on a review page."""

from fastapi import APIRouter, Request, Response

from inspkg.actions.jobs import Finished
from inspkg.actions.signing import ChangedSinceShown, Form, start
from inspkg.fleet.receipts import collect_receipts
from inspkg.release.approvals import approve, decline
from inspkg.release.review.comparison import review_of
from inspkg.server.console.parameters import export_with_hash
from inspkg.server.console.rendering import link
from inspkg.workspace.packages import stored_package
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import BadInput

router = APIRouter()


@router.post("/actions/approve/{digest}")
async def approve_package(request: Request, digest: str, form: Form) -> Response:
    """Sign an approval, if the page has shown every risk and every decline."""

    def action(workspace: Workspace) -> Finished:
        release = export_with_hash(workspace, digest).event.release
        collect_receipts(workspace)
        review = review_of(workspace, stored_package(workspace, release))
        if review.fingerprint != form["shown"]:
            raise ChangedSinceShown(f"The review of {release}")
        if review.needs_confirmation and not form["confirmed"]:
            raise BadInput(
                "Nothing was signed. To approve, first select the box above the buttons."
            )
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
