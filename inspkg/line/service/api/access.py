"""Decides who may call the service.

1. A page from another origin may not, because any web page can send a request to this PC.
2. Without a token, the Host header must mean this PC. A foreign name may point to it.
3. With a token, every request needs it. A browser gives it as the password.
"""

import base64
import hmac
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from inspkg.line.service.api.messages import Failure
from inspkg.web.messages import Denied, json_response
from inspkg_packager.protocol.network import is_loopback


class Access:
    """Middleware that refuses a request before any route sees it."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Pass a request on, or answer why it is refused."""
        denied = self._refusal(scope) if scope["type"] == "http" else None
        if denied is None:
            await self._app(scope, receive, send)
            return
        failure = Failure(error=denied.cause, next_step=denied.next_step)
        response = json_response(failure, denied.status)
        if denied.status == 401:
            response.headers["WWW-Authenticate"] = 'Basic realm="inspkg", charset="UTF-8"'
        await response(scope, receive, send)

    def _refusal(self, scope: Scope) -> Denied | None:
        headers = Headers(scope=scope)
        if _is_from_another_origin(scope, headers):
            return Denied(403, "A web page from another address may not call the service.")
        if self._token is None and not _names_this_pc(headers.get("host", "")):
            return Denied(403, "The Host header does not name this PC.", "Call 127.0.0.1.")
        if self._token and not hmac.compare_digest(_token_in(headers), self._token.encode()):
            return Denied(
                401,
                "The request does not have the service's token.",
                "Send the header `Authorization: Bearer TOKEN`. In a browser, it is the password.",
            )
        return None


def _is_from_another_origin(scope: Scope, headers: Headers) -> bool:
    own_origin = f"{scope['scheme']}://{headers.get('host')}"
    if headers.get("origin", own_origin).lower() != own_origin.lower():
        return True
    follows_a_link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not follows_a_link


@lru_cache(maxsize=8)  # Parsing an address takes longer than all other checks together.
def _names_this_pc(host: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    return False


def _token_in(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.strip().encode() if scheme.lower() == "bearer" else b""
