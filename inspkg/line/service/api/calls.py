"""Answers the calls under /v1. Every answer to an inspection has a decision."""

import asyncio
import logging
from collections.abc import Callable
from typing import TypeVar

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from inspkg.line.operating.operator_switch import Answers
from inspkg.line.service.api import reading
from inspkg.line.service.api.description import openapi_document
from inspkg.line.service.api.messages import (
    ChangeoverRequest,
    Failure,
    ImageAnswer,
    ImageQuery,
    PartAnswer,
    PartQuery,
    RollbackRequest,
)
from inspkg.line.service.api.queue import Queue
from inspkg.line.service.api.reading import Query
from inspkg.line.service.errors import Busy
from inspkg.line.service.outcomes import Frame, Inspected
from inspkg.line.service.station_service import StationService
from inspkg.web.messages import Denied, json_response, read_body
from inspkg_packager.base import limits
from inspkg_packager.base.errors import BadInput, InspkgError, Refused
from inspkg_packager.base.text import listing
from inspkg_packager.package.verification import Package

log = logging.getLogger("inspkg")

T = TypeVar("T")

_BODY_SECONDS = 30  # A sender that has stopped must not keep its place in the queue.


class Calls:
    """The routes of one service."""

    def __init__(self, service: StationService, queue: Queue) -> None:
        self._service = service
        self._queue = queue

    @property
    def routes(self) -> list[Route]:
        """Return each path with its function."""
        return [
            Route("/v1/inspect", self._inspect, methods=["POST"]),
            Route("/v1/parts", self._inspect_part, methods=["POST"]),
            Route("/v1/status", lambda _: json_response(self._service.status())),
            Route("/v1/rollback", self._roll_back, methods=["POST"]),
            Route("/v1/changeover", self._change_over, methods=["POST"]),
            Route("/openapi.json", lambda _: json_response(openapi_document())),
        ]

    async def _inspect(self, request: Request) -> Response:
        query: Query = {}

        def inspect(frame: Frame, package: Package) -> Inspected:
            views = package.manifest.recipe.part.views
            if len(views) > 1 and frame.view not in views:
                raise BadInput(
                    f"Each part has the views {listing(views)}, and the query names none of them.",
                    "Send all views of a part to /v1/parts.",
                )
            return self._service.inspect(frame, reading.labels_of(query))

        try:
            query = reading.read_query(request.scope["query_string"])
            reading.check_query(query, ImageQuery)
            inspected = await self._in_turn(request, query, reading.read_image, inspect)
        except Exception as error:
            return await self._give_error(error, ImageAnswer, query)
        return json_response(ImageAnswer.of(inspected))

    async def _inspect_part(self, request: Request) -> Response:
        query: Query = {}

        def inspect(frames: list[Frame], _: Package) -> Inspected:
            return self._service.inspect_part(frames, reading.labels_of(query))

        try:
            query = reading.read_query(request.scope["query_string"])
            reading.check_query(query, PartQuery)
            inspected = await self._in_turn(request, query, reading.read_views, inspect)
        except Exception as error:
            return await self._give_error(error, PartAnswer, query)
        return json_response(PartAnswer.of(inspected))

    async def _in_turn(
        self,
        request: Request,
        query: Query,
        read: Callable[[memoryview, str, Query], T],
        inspect: Callable[[T, Package], Inspected],
    ) -> Inspected:
        """Read the body, and inspect it when a worker is free and the package is loaded."""

        def when_loaded(seconds: float) -> Inspected:
            frames = read(body, request.headers.get("content-type", ""), query)
            package = self._service.package(seconds)
            if sender_left.done():  # It has ERROR for this part, so a PLC must not see OK.
                raise ClientDisconnect
            return inspect(frames, package)

        with self._queue.place():
            async with asyncio.timeout(_BODY_SECONDS):
                body = await reading.read_large_body(request)
            sender_left = asyncio.ensure_future(request.receive())
            try:
                return await self._queue.run(when_loaded)
            finally:
                sender_left.cancel()

    async def _give_error(
        self, error: Exception, answer: type[ImageAnswer | PartAnswer], query: Query
    ) -> Response:
        denied = as_denied(error)
        inspected = await run_in_threadpool(
            self._service.give_error,
            str(denied),
            reading.labels_of(query),
            reading.label(query, "view"),
        )
        return json_response(answer.of(inspected, busy=isinstance(error, Busy)), denied.status)

    async def _roll_back(self, request: Request) -> Response:
        asked = await _read_json(request, RollbackRequest)
        switched = await run_in_threadpool(
            self._service.roll_back,
            Answers(asked.by, asked.reason),
            name=asked.name,
            to=asked.to,
            running=asked.sha256,
        )
        return json_response(switched)

    async def _change_over(self, request: Request) -> Response:
        asked = await _read_json(request, ChangeoverRequest)
        switched = await run_in_threadpool(
            self._service.change_over,
            asked.name,
            Answers(asked.by, asked.reason),
            mode=asked.mode,
            starting=asked.sha256,
        )
        return json_response(switched)


def answer_failure(_: Request, error: Exception) -> Response:
    """Return the response for a request that has raised an error."""
    denied = as_denied(error)
    return json_response(Failure(error=denied.cause, next_step=denied.next_step), denied.status)


def as_denied(error: Exception) -> Denied:
    """Give an error its HTTP status."""
    match error:
        case Denied():
            return error
        case HTTPException():
            return Denied(error.status_code, f"{error.detail}.", "/openapi.json lists the calls.")
        case BadInput():
            return Denied(400, error.cause, error.next_step)
        case Refused():
            return Denied(409, error.cause, error.next_step)
        case InspkgError():
            return Denied(503, error.cause, error.next_step)
        case ClientDisconnect():
            return Denied(400, "The sender closed the connection before the inspection began.")
        case TimeoutError():
            return Denied(408, f"The image did not arrive within {_BODY_SECONDS} seconds.")
        case OSError():
            return Denied(503, f"The station's files cannot be used: {error}.")
    log.error("A request has failed.", exc_info=error)
    return Denied(500, f"The service has failed: {error!r}.")


async def _read_json(request: Request, kind: type[T]) -> T:
    body = await read_body(request, limits.SMALL_CALL_BYTES)
    try:
        return msgspec.json.decode(body.decode("utf-8-sig"), type=kind)  # .NET may add the mark.
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadInput(f"The body is not the JSON that this call needs: {error}.") from error
