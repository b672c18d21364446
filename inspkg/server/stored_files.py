"""Sends files from the registry's store, to agents and to browsers."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse

from inspkg.web.messages import Denied
from inspkg_registry.storage.store import Store


def download_headers(name: str) -> dict[str, str]:
    """Return the headers that make a browser save a response under a file name."""
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def stored_file(store: Store, digest: str, name: str, byte_range: str | None) -> Response:
    """Stream a stored file: a part for the range `bytes=N-` or `bytes=N-M`, or else all of it."""
    size = store.size(digest)
    if not size:
        raise Denied(404, f"The registry's copy of {name} is missing.", "Run: inspkg audit")
    part = re.fullmatch(r"bytes=([0-9]{1,15})-([0-9]{0,15})", byte_range or "")
    start = int(part[1]) if part else 0
    stop = min(int(part[2]) + 1, size) if part and part[2] else size
    if start >= stop:
        raise Denied(416, f"{name} has {size:,} bytes, and none of them is in this range.")
    headers = download_headers(name) | {
        "Content-Length": str(stop - start),
        "Accept-Ranges": "bytes",
    }
    if part:
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
    return StreamingResponse(
        _first_bytes(store.chunks(digest, start), stop - start),
        status_code=206 if part else 200,
        headers=headers,
        media_type="application/octet-stream",
    )


def _first_bytes(chunks: Iterator[bytes], count: int) -> Iterator[bytes]:
    while count > 0 and (chunk := next(chunks, None)):
        yield chunk[:count]
        count -= len(chunk)
