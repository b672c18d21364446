"""What the API and the console both need of HTTP."""

import re
from typing import Any
from urllib.parse import quote

import msgspec
from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from inspkg_packager.base.documents import encode
from inspkg_packager.base.errors import InspkgError
from inspkg_registry.storage.store import Store


class Denied(InspkgError):
    def __init__(self, status: int, cause: str, next_step: str = "") -> None:
        super().__init__(cause, next_step)
        self.status = status


async def body_of(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise Denied(413, f"The request has more than {limit:,} bytes, which is the limit.")
    return bytes(body)


def as_json(value: object, status: int = 200) -> Response:
    return Response(encode(value), status, media_type="application/json")


def saved_as(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def stored_file(store: Store, digest: str, name: str, wanted: str | None) -> Response:
    """From the byte that a Range header names on. Other kinds of range get all of it."""
    if not (size := store.size(digest)):
        raise Denied(404, f"The registry's copy of {name} is missing.", "Run: inspkg audit")
    ranged = re.fullmatch(r"bytes=([0-9]{1,15})-", wanted or "")
    if (start := int(ranged[1]) if ranged else 0) >= size:
        raise Denied(416, f"{name} has only {size:,} bytes.")
    headers = saved_as(name) | {"Content-Length": str(size - start), "Accept-Ranges": "bytes"}
    if ranged:
        headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
    chunks = store.chunks(digest, start)
    return StreamingResponse(chunks, 206 if ranged else 200, headers, "application/octet-stream")


def json_of(kind: type[msgspec.Struct]) -> dict[str, Any]:
    """For the OpenAPI description."""
    schema = {"$ref": f"#/components/schemas/{kind.__name__}"}
    return {"content": {"application/json": {"schema": schema}}}
