"""What a running server keeps between requests."""

from dataclasses import dataclass

from fastapi import Request

from inspkg.server.agents.inbox import Inbox
from inspkg.server.background import Auditor
from inspkg.server.console.signer import Signer
from inspkg.server.console.views.fleet import FleetView
from inspkg.server.painters import Painters
from inspkg.server.workers import Workers
from inspkg_registry.storage.heartbeats import Heartbeat
from inspkg_registry.storage.store import Store


@dataclass
class ServerState:
    """The objects that all requests to one server share."""

    registry: str  # its id
    store: Store
    local_token: str | None
    signer: Signer | None
    workers: Workers
    fleet: FleetView
    painters: Painters
    inbox: Inbox
    auditor: Auditor
    unsaved_heartbeats: dict[str, Heartbeat]  # by the id of the station's key
    last_failure: str | None = None  # so that the log does not repeat it for each request


def state_of(request: Request) -> ServerState:
    """Return the state of the server that received a request."""
    state: ServerState = request.app.state.server
    return state
