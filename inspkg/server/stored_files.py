"""Sends files from the registry's store, to agents and to browsers."""

import re
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse

from inspkg.web.messages import Denied
from inspkg_registry.storage.store import Store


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
