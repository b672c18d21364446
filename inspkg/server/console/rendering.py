"""Renders a page of the console, with the values that every page needs."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from inspkg.reports.pages import render
from inspkg.server.console.signer import Signer
from inspkg.server.console.views import PageValues
from inspkg.server.state import state_of
from inspkg.server.workers import Worker
from inspkg.workspace.workspace import Workspace
from inspkg_registry.views.snapshot import LedgerSnapshot

PACKAGE = "inspkg.server.console"


async def show(
    request: Request,
    template: str,
    view: Callable[[Workspace], PageValues],
    worker: Worker | None = None,
) -> Response:
    """Gather a page's values on a worker, and render it. A `problem` makes the status 400."""

    def rendered(workspace: Workspace, snapshot: LedgerSnapshot) -> Response:
        values = view(workspace)
        signer = signer_of(request)
        return render_page(
            request,
            template,
            status=400 if values.get("problem") else 200,
            values=values | ({"you": signer.status(snapshot.roster)} if signer else {}),
        )

    state = state_of(request)
    state.auditor.request_audit()
    return await (worker or state.workers.pages).run(rendered)


def render_page(request: Request, template: str, status: int, values: dict[str, Any]) -> Response:
    """Render a template of the console as the response to a request."""
    state = state_of(request)
    viewer = getattr(request.state, "viewer", None)
    this_page = quote(request.scope["path"]) + f"?{request.url.query}".rstrip("?")
    common = {
        "viewer": viewer,
        "you": None,
        "console_id": state.signer.console_id if state.signer else None,
        "last_audit": state.auditor.last if viewer else None,
        "registry": state.registry,
        "path": request.scope["path"],
        "after_sign_in": getattr(request.state, "after_sign_in", this_page),
        "link": link,
    }
    packages = (*state.signer.template_packages, PACKAGE) if state.signer else (PACKAGE,)
    return HTMLResponse(render(template, *packages, **common | values), status)


def signer_of(request: Request) -> Signer | None:
    """Return the person who can sign in this console, unless a viewer has sent the request."""
    return state_of(request).signer if getattr(request.state, "is_local", False) else None


def link(*path: str, **query: object) -> str:
    """Return the URL of a console page. Empty query values are left out."""
    url = "/" + quote("/".join(path))
    parameters = urlencode({key: value for key, value in query.items() if value})
    return f"{url}?{parameters}" if parameters else url


def script(package: str, name: str) -> Response:
    """Return a script from the folder `scripts` of a Python package."""
    text = files(package).joinpath("scripts", f"{name}.js").read_bytes()
    return Response(text, media_type="text/javascript")
