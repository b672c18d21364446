"""Renders a page of the console."""

from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from inspkg.reports.pages import render


def page(request: Request, template: str, *, status: int = 200, **values: Any) -> Response:
    viewer, auditor = getattr(request.state, "viewer", None), request.app.state.auditor
    here = quote(request.scope["path"]) + f"?{request.url.query}".rstrip("?")
    frame = {
        "viewer": viewer,
        "audited": auditor.last if viewer else None,
        "registry": request.app.state.registry,
        "path": request.scope["path"],
        "target": getattr(request.state, "target", here),
        "link": link,
    }
    return HTMLResponse(render(template, "inspkg.server", **frame, **values), status)


def link(*levels: str, **query: object) -> str:
    given = urlencode({key: value for key, value in query.items() if value})
    return "/" + quote("/".join(levels)) + (f"?{given}" if given else "")
