"""Renders a page of the console, with the values that every page needs."""

from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from inspkg.reports.pages import render
from inspkg.server.state import state_of


def render_page(request: Request, template: str, *, status: int = 200, **values: Any) -> Response:
    """Render a template of the console as the response to a request."""
    state = state_of(request)
    viewer = getattr(request.state, "viewer", None)
    this_page = quote(request.scope["path"]) + f"?{request.url.query}".rstrip("?")
    html = render(
        template,
        "inspkg.server.console",
        viewer=viewer,
        last_audit=state.auditor.last if viewer else None,
        registry=state.registry,
        path=request.scope["path"],
        after_sign_in=getattr(request.state, "after_sign_in", this_page),
        link=_link,
        **values,
    )
    return HTMLResponse(html, status)


def _link(*path: str, **query: object) -> str:
    """Return the URL of a console page. Empty query values are left out."""
    url = "/" + quote("/".join(path))
    parameters = urlencode({key: value for key, value in query.items() if value})
    return f"{url}?{parameters}" if parameters else url
