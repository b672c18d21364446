"""Reads the body of a request, and builds responses."""

from collections.abc import Mapping

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inspkg_packager.base.documents import encode
from inspkg_packager.base.errors import InspkgError


class Denied(InspkgError):
    """The server refuses a request, with an HTTP status.

    The agent or browser shows the text as it is, so `next_step` may name a command.
    """

    def __init__(self, status: int, cause: str, next_step: str = "") -> None:
        super().__init__(cause, next_step)
        self.status = status


async def read_body(request: Request, limit: int) -> bytes:
    """Return the body of a request, and refuse it as soon as it has more than `limit` bytes."""
    announced = announced_size(request)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if max(len(body), announced) > limit:
            raise Denied(413, f"The request is larger than the limit of {limit:,} bytes.")
    return bytes(body)


def announced_size(request: Request) -> int:
    """Return the size of a request's body, or 0 if the headers do not say."""
    return int(request.headers.get("content-length", 0))


def json_response(value: object, status: int = 200) -> Response:
    """Return a response that has the value as JSON."""
    return Response(encode(value), status, media_type="application/json")


class FixedHeaders:
    """Middleware that adds the same headers to every response."""

    def __init__(self, app: ASGIApp, headers: Mapping[str, str]) -> None:
        self._app = app
        self._headers = Headers(headers).raw

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on, and add the headers to its response."""

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *self._headers]
            await send(message)

        await self._app(scope, receive, send_with_headers)
