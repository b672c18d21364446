"""Turns an error into an answer: JSON for a program, and a page for a person."""

import logging

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from inspkg.server.console.rendering import render_page
from inspkg.server.state import state_of
from inspkg.web.messages import Denied, json_response
from inspkg_packager.base.errors import EnvironmentFailure, InspkgError, Refused
from inspkg_packager.protocol.calls import Failure
from inspkg_registry.errors import LedgerBehind, LedgerDamaged, StoredFileDamaged

log = logging.getLogger("inspkg")

HANDLED = (InspkgError, OSError, HTTPException, RequestValidationError, ClientDisconnect)


async def answer_failure(request: Request, error: Exception) -> Response:
    """Return the response for a request that raised one of the `HANDLED` errors."""
    denied = _as_denied(request, error)
    path = request.scope["path"]
    if path.startswith(("/v1/", "/actions/", "/health", "/openapi")):
        response = json_response(Failure(denied.cause, denied.next_step), denied.status)
    else:
        template = "sign-in.html" if denied.status == 401 else "failure.html"
        response = render_page(request, template, denied.status, {"error": denied})
    if denied.status == 401:
        response.headers["WWW-Authenticate"] = "Station" if path.startswith("/v1/") else "Bearer"
    return response


def _as_denied(request: Request, error: Exception) -> Denied:
    match error:
        case Denied():
            return error
        case HTTPException():
            return Denied(error.status_code, f"{error.detail}.")
        case LedgerDamaged():
            return _unavailable(request, error, "The registry failed its integrity check.")
        case StoredFileDamaged():
            return _unavailable(request, error, "A file in the registry is missing or damaged.")
        case EnvironmentFailure() | OSError():
            return _unavailable(request, error, "The registry cannot be reached.")
        case LedgerBehind():  # An agent gets only the words, so it cannot add the command.
            return Denied(409, error.cause, f"{error.next_step} The admin runs: inspkg resume")
        case Refused():
            return Denied(409, error.cause, error.next_step)
        case InspkgError():
            return Denied(400, error.cause, error.next_step)
    return Denied(400, "The server cannot read the request.")


def _unavailable(request: Request, error: Exception, cause: str) -> Denied:
    """Log the details and keep them out of the answer, because they name hosts and folders."""
    state = state_of(request)
    if str(error) != state.last_failure:
        log.error("%s", error)
    state.last_failure = str(error)
    return Denied(503, cause, "See the server's log for the cause.")
