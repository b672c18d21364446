"""The routes of the console's pages. No page changes a station or signs anything."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from inspkg.server.console import views
from inspkg.server.console.parameters import Search
from inspkg.server.console.rendering import render_page
from inspkg.server.state import state_of
from inspkg.workspace.workspace import Workspace
from inspkg_registry.views.snapshot import LedgerSnapshot

router = APIRouter(tags=["console"], default_response_class=HTMLResponse)


@router.get("/")
async def fleet(request: Request, site: str = "") -> Response:
    """Show every site and its state. `site` selects sites by a prefix or a pattern."""
    return await _show(
        request, "fleet.html", lambda workspace: views.fleet(workspace, site or None)
    )


@router.get("/sites/{name:path}")
async def site(request: Request, name: str) -> Response:
    """Show what a site runs, its results and its history."""
    return await _show(request, "site.html", lambda workspace: views.site(workspace, name))


@router.get("/packages")
async def packages(request: Request) -> Response:
    """Show every package, newest first."""
    return await _show(request, "packages.html", views.packages)


@router.get("/packages/{digest}")
async def package(request: Request, digest: str) -> Response:
    """Show a package with its gate figures, approvals and sites."""
    return await _show(request, "package.html", lambda workspace: views.package(workspace, digest))


@router.get("/thresholds")
async def thresholds(request: Request, inspection: str = "") -> Response:
    """Show who changed each threshold, and why."""
    return await _show(
        request, "thresholds.html", lambda workspace: views.thresholds(workspace, inspection)
    )


@router.get("/history")
async def history(
    request: Request,
    search: Annotated[Search, Depends()],
    before: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
) -> Response:
    """Search the history by date, person, site and inspection."""
    return await _show(
        request, "history.html", lambda workspace: views.history(workspace, search, before)
    )


@router.get("/audit")
async def audit(request: Request) -> Response:
    """Show the result of the server's last audit."""
    return await _show(request, "audit.html", views.audit)


async def _show(
    request: Request, template: str, view: Callable[[Workspace], views.PageValues]
) -> Response:
    def rendered(workspace: Workspace, _: LedgerSnapshot) -> Response:
        return render_page(request, template, **view(workspace))

    state = state_of(request)
    state.auditor.request_audit()
    return await state.workers.pages.run(rendered)
