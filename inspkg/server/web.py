"""The HTTP helpers that both the agents' API and the console use."""

import re
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from inspkg_packager.base.documents import encode
from inspkg_packager.base.errors import InspkgError
from inspkg_registry.storage.store import Store


class Denied(InspkgError):
    """The server refuses a request, with an HTTP status.

    The agent or browser shows the text as it is, so `next_step` may name a command.
    """

    def __init__(self, status: int, cause: str, next_step: str = "") -> None:
        super().__init__(cause, next_step)
        self.status = status


async def read_body(request: Request, limit: int) -> bytes:
    """Return the body of a request, and refuse it as soon as it has more than `limit` bytes."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise Denied(413, f"The request is larger than the limit of {limit:,} bytes.")
    return bytes(body)


def json_response(value: object, status: int = 200) -> Response:
    """Return a response that has the value as JSON."""
    return Response(encode(value), status, media_type="application/json")


def download_headers(name: str) -> dict[str, str]:
    """Return the headers that make a browser save a response under a file name."""
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def stored_file(store: Store, digest: str, name: str, byte_range: str | None) -> Response:
    """Stream a stored file: from byte N for the range `bytes=N-`, and otherwise all of it."""
    size = store.size(digest)
    if not size:
        raise Denied(404, f"The registry's copy of {name} is missing.", "Run: inspkg audit")
    resumed = re.fullmatch(r"bytes=([0-9]{1,15})-", byte_range or "")
    start = int(resumed[1]) if resumed else 0
    if start >= size:
        raise Denied(416, f"{name} has only {size:,} bytes.")
    headers = download_headers(name) | {
        "Content-Length": str(size - start),
        "Accept-Ranges": "bytes",
    }
    if resumed:
        headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
    return StreamingResponse(
        store.chunks(digest, start),
        status_code=206 if resumed else 200,
        headers=headers,
        media_type="application/octet-stream",
    )
