"""The routes of the console's pages. No page changes a station or signs anything."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from inspkg.server.console.parameters import Search
from inspkg.server.console.rendering import PACKAGE, script, show, signer_of
from inspkg.server.console.views import history as past
from inspkg.server.console.views import packages as exports
from inspkg.server.console.views.site import site as site_view
from inspkg.server.state import state_of

router = APIRouter(tags=["console"], default_response_class=HTMLResponse)


@router.get("/")
async def fleet(request: Request, site: str = "", state: str = "") -> Response:
    """Show every site and its state. `site` is a prefix, a pattern or a part of a name."""
    view = state_of(request).fleet
    return await show(request, "fleet.html", lambda workspace: view.values(workspace, site, state))


@router.get("/sites/{name:path}")
async def site(request: Request, name: str) -> Response:
    """Show what a site runs, its results and its history."""
    return await show(request, "site.html", lambda workspace: site_view(workspace, name))


@router.get("/packages")
async def packages(request: Request) -> Response:
    """Show the packages that wait for an approval, and then every package."""
    return await show(request, "packages.html", exports.packages)


@router.get("/packages/{digest}")
async def package(request: Request, digest: str) -> Response:
    """Show what a package changes for the sites, its approvals, and where it has run."""
    signer = signer_of(request)
    key = signer.key if signer else None
    return await show(
        request,
        "package.html",
        lambda workspace: exports.package(workspace, digest, key),
        state_of(request).workers.files,  # Verifying a large package takes some seconds.
    )


@router.get("/thresholds")
async def thresholds(request: Request, inspection: str = "") -> Response:
    """Show who changed each threshold, and why."""
    return await show(
        request, "thresholds.html", lambda workspace: past.thresholds(workspace, inspection)
    )


@router.get("/history")
async def history(
    request: Request,
    search: Annotated[Search, Depends()],
    before: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
) -> Response:
    """Search the history by date, person, site and inspection."""
    return await show(
        request, "history.html", lambda workspace: past.history(workspace, search, before)
    )


@router.get("/ran")
async def ran(request: Request, site: str = "", at: str = "") -> Response:
    """Show what some sites ran at a time."""
    return await show(request, "ran.html", lambda workspace: past.ran(workspace, site, at))


@router.get("/audit")
async def audit(request: Request) -> Response:
    """Show the result of the server's last audit."""
    return await show(request, "audit.html", lambda workspace: {"head": workspace.head})


@router.get("/scripts/{name}.js", include_in_schema=False)
async def page_script(name: Literal["refresh", "pictures"]) -> Response:
    """Return a script of the pages."""
    return script(PACKAGE, name)
