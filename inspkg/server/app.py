"""Builds the server from its routes, background tasks and error handling."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import anyio
import msgspec
from fastapi import APIRouter, Depends, FastAPI, Request, Response

from inspkg.server import failures
from inspkg.server.agents import routes as agent_routes
from inspkg.server.agents.inbox import Inbox
from inspkg.server.background import Auditor, save_regularly
from inspkg.server.console import downloads, pictures, sign_in
from inspkg.server.console import routes as console_routes
from inspkg.server.console.signer import Signer
from inspkg.server.console.views.fleet import FleetView
from inspkg.server.painters import Painters
from inspkg.server.state import ServerState, state_of
from inspkg.server.workers import Workers
from inspkg.web.messages import FixedHeaders, json_response
from inspkg.workspace.workspace import Workspace

_HEALTH_TIMEOUT_SECONDS = 3
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; script-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; "
    "base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

router = APIRouter(tags=["server"])


def create_app(
    workspace: Workspace, local_token: str | None = None, signer: Signer | None = None
) -> FastAPI:
    """Return the server for a registry. `local_token` also opens the console of this process."""
    registry = workspace.id
    store = workspace.store  # A wrong store must fail now, before the server listens.

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        workers = Workers(workspace.address, workspace.home)
        state = ServerState(
            registry=registry,
            store=store,
            local_token=local_token,
            signer=signer,
            workers=workers,
            fleet=FleetView(),
            painters=Painters(),
            inbox=Inbox(workers.writes),
            auditor=Auditor(workspace.address, workspace.home),
            unsaved_heartbeats={},
        )
        app.state.server = state
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(save_regularly, workers.writes, state.unsaved_heartbeats)
            tasks.start_soon(state.auditor.run)
            yield
            tasks.cancel_scope.cancel()
        workers.close()
        state.painters.close()

    app = FastAPI(title="inspkg", version=version("inspkg"), lifespan=lifespan, openapi_url=None)
    for routes in (router, agent_routes.router, sign_in.router):
        app.include_router(routes)
    for routes in (downloads.router, pictures.router, console_routes.router):
        app.include_router(routes, dependencies=[Depends(sign_in.require_viewer)])
    for error_type in failures.HANDLED:
        app.add_exception_handler(error_type, failures.answer_failure)
    app.add_middleware(FixedHeaders, _SECURITY_HEADERS)
    return app


@router.get("/health")
async def health(request: Request) -> Response:
    """Answer 200 if the registry can be read and its newest entries are valid, and 503 if not."""
    worker = state_of(request).workers.calls
    await worker.run(lambda *_: None, _HEALTH_TIMEOUT_SECONDS)  # A worker checks before each job.
    return json_response({"ok": True})


@router.get("/openapi.json", dependencies=[Depends(sign_in.require_viewer)])
async def description(request: Request) -> Response:
    """Return this OpenAPI description."""
    document = request.app.openapi()
    _, schemas = msgspec.json.schema_components(
        agent_routes.MESSAGES, ref_template="#/components/schemas/{name}"
    )
    document["components"]["schemas"] |= schemas
    document["components"]["securitySchemes"]["station"] = agent_routes.SECURITY_SCHEME
    return json_response(document)
