"""The console's pages. None of them changes anything."""

import re
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from inspkg.server import views
from inspkg.server.pages import page
from inspkg.server.web import Denied
from inspkg.server.workers import Workers
from inspkg.workspace.workspace import Workspace
from inspkg_registry.ledger.entries import Exported
from inspkg_registry.ledger.reading import FoundEntry
from inspkg_registry.views.snapshot import LedgerSnapshot

router = APIRouter(tags=["console"], default_response_class=HTMLResponse)


@router.get("/")
async def fleet(request: Request, site: str = "") -> Response:
    """Every site and its state. `site` narrows it to a prefix or a pattern."""
    return await _show(request, "fleet.html", lambda ws, _: views.fleet(ws, site or None))


@router.get("/sites/{name:path}")
async def site(request: Request, name: str) -> Response:
    """What a site runs, and its timeline."""
    return await _show(request, "site.html", lambda ws, now: views.site(ws, now, name))


@router.get("/packages")
async def packages(request: Request) -> Response:
    """Every export, newest first."""
    return await _show(request, "packages.html", views.packages)


@router.get("/packages/{digest}")
async def package(request: Request, digest: str) -> Response:
    """A package with its gate figures, approvals and sites."""
    return await _show(
        request, "package.html", lambda ws, _: views.package(ws, export_of(ws, digest))
    )


@router.get("/thresholds")
async def thresholds(request: Request, inspection: str = "") -> Response:
    """Who changed each threshold, and why."""
    return await _show(request, "thresholds.html", lambda ws, _: views.thresholds(ws, inspection))


@router.get("/history")
async def history(
    request: Request,
    search: Annotated[views.Search, Depends()],
    before: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
) -> Response:
    """All that happened, by date, person, site and inspection."""
    return await _show(
        request, "history.html", lambda ws, now: views.history(ws, now, search, before)
    )


@router.get("/audit")
async def audit(request: Request) -> Response:
    """What the server's last audit found."""
    return await _show(request, "audit.html", lambda _, snapshot: {"head": snapshot.head})


def export_of(workspace: Workspace, digest: str) -> FoundEntry[Exported]:
    is_hash = re.fullmatch("[0-9a-f]{64}", digest)
    if found := is_hash and workspace.packages.find_export(digest):
        return found
    raise Denied(404, "No such package is on record.")


async def _show(
    request: Request,
    template: str,
    gather: Callable[[Workspace, LedgerSnapshot], views.PageValues | None],
) -> Response:
    def rendered(workspace: Workspace, snapshot: LedgerSnapshot) -> Response:
        if (values := gather(workspace, snapshot)) is None:
            raise Denied(404, "Nothing of that name is on record.")
        return page(request, template, **values)

    workers: Workers = request.app.state.workers
    request.app.state.auditor.want()
    return await workers.pages.run(rendered)
