"""Puts the server together."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import anyio
import msgspec
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inspkg.server import console, downloads, signing_in, stations
from inspkg.server.background import Auditor, keep_notes
from inspkg.server.inbox import Inbox
from inspkg.server.pages import page
from inspkg.server.web import Denied, as_json
from inspkg.server.workers import Workers
from inspkg.workspace.workspace import Workspace
from inspkg_packager.base.errors import EnvironmentFailure, InspkgError, Refused
from inspkg_packager.protocol.calls import Failure
from inspkg_registry.ledger.reading import LedgerDamaged

log = logging.getLogger("inspkg")

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_STATION_PASS = {
    "type": "apiKey",
    "in": "header",
    "name": "Authorization",
    "description": "`Station`, then a signed pass for this very request in URL-safe base64.",
}

router = APIRouter(tags=["server"])


@router.get("/health")
async def health(request: Request) -> Response:
    """200 while the registry can be read and its newest entries are sound; else 503."""
    await request.app.state.workers.calls.run(lambda *_: None)
    return as_json({"ok": True})


@router.get("/openapi.json", dependencies=[Depends(signing_in.viewer)])
async def description(request: Request) -> Response:
    """This description."""
    described = request.app.openapi()
    template = "#/components/schemas/{name}"
    components = described["components"]
    components["schemas"] |= msgspec.json.schema_components(
        stations.MESSAGES, ref_template=template
    )[1]
    components["securitySchemes"]["station"] = _STATION_PASS
    return as_json(described)


def create_app(workspace: Workspace, local_token: str | None = None) -> FastAPI:
    """`local_token` also opens the console, for as long as this process lives."""

    @asynccontextmanager
    async def living(app: FastAPI) -> AsyncIterator[None]:
        workers = app.state.workers = Workers(workspace.address, workspace.home)
        app.state.inbox = Inbox(workers.writes)
        app.state.auditor = Auditor(workspace.address, workspace.home)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(keep_notes, workers, app.state.seen)
            tasks.start_soon(app.state.auditor.run)
            yield
            tasks.cancel_scope.cancel()
        workers.close()

    app = FastAPI(title="inspkg", version=version("inspkg"), lifespan=living, openapi_url=None)
    app.state.registry, app.state.store = workspace.id, workspace.store
    app.state.seen, app.state.local_token = {}, local_token
    for routes in (router, stations.router, signing_in.router):
        app.include_router(routes)
    for routes in (downloads.router, console.router):
        app.include_router(routes, dependencies=[Depends(signing_in.viewer)])
    for kind in (InspkgError, OSError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _failed)
    app.add_middleware(_WithHeaders)
    return app


async def _failed(request: Request, error: Exception) -> Response:
    denied = _as_denial(request, error)
    if request.scope["path"].startswith(("/v1/", "/health", "/openapi")):
        response = as_json(Failure(denied.cause, denied.next_step), denied.status)
    else:
        template = "sign-in.html" if denied.status == 401 else "failure.html"
        response = page(request, template, status=denied.status, error=denied)
    if denied.status == 401:
        is_api = request.scope["path"].startswith("/v1/")
        response.headers["WWW-Authenticate"] = "Station" if is_api else "Bearer"
    return response


def _as_denial(request: Request, error: Exception) -> Denied:
    match error:
        case Denied():
            return error
        case HTTPException():
            return Denied(error.status_code, f"{error.detail}.")
        case EnvironmentFailure() | LedgerDamaged() | OSError():
            # The cause names hosts and folders, and who asks may be a stranger.
            if str(error) != getattr(request.app.state, "last_failure", None):
                log.error("%s", error)
            request.app.state.last_failure = str(error)
            what = "fails its checks" if isinstance(error, LedgerDamaged) else "cannot be reached"
            return Denied(503, f"The registry {what}.", "The server's log says why.")
        case InspkgError():
            return Denied(409 if isinstance(error, Refused) else 400, error.cause, error.next_step)
    return Denied(400, "The request cannot be read.")


class _WithHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> Any:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app(scope, receive, sending)
