"""Sends a station's signed requests to the server."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import urllib3

from inspkg.line.agent.proxy import Proxy, proxy_for
from inspkg.line.errors import NoSecureConnection, NotAdmitted, ProxyFailed, Unreachable
from inspkg_packager.base import limits
from inspkg_packager.base.documents import decode, encode
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.protocol.calls import PASS_LIFE, Failure, authorization
from inspkg_packager.protocol.network import check_server_url
from inspkg_packager.signing.keys import PrivateKey

T = TypeVar("T")

_TIMEOUT = urllib3.Timeout(connect=10, read=90)  # seconds


class Client:
    """A connection to the server. Call `sign_as` before the first request."""

    def __init__(self, url: str, *, ca: Path | None = None, allow_http: bool = False) -> None:
        check_server_url(url, allow_http=allow_http)
        self.url = url.rstrip("/")
        self._clock_offset = timedelta()  # the server's time minus this PC's time
        self._proxy = proxy_for(url)
        self._pool = _new_pool(_tls_context(ca), self._proxy)
        self._route = f"{self.url} through the proxy {self._proxy.url}" if self._proxy else self.url

    def sign_as(self, key: PrivateKey, registry: str) -> None:
        """Sign all later requests with this station's key."""
        self._key = key
        self._registry = registry

    def call(self, path: str, message: object, kind: type[T]) -> T:
        """Post a message, and return the server's answer as the type `kind`."""
        return self._answer("POST", path, encode(message), kind)

    def get(self, path: str, kind: type[T]) -> T:
        """Return the server's answer as the type `kind`."""
        return self._answer("GET", path, b"", kind)

    def _answer(self, method: str, path: str, body: bytes, kind: type[T]) -> T:
        with self.request(method, path, body) as response:
            return decode(response.read(limits.CALL_BYTES), kind, f"The answer from {self.url}")

    @contextmanager
    def request(
        self, method: str, path: str, body: bytes = b"", headers: dict[str, str] | None = None
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """Send a request, and yield the response if it was successful."""
        try:
            old_offset = self._clock_offset
            response = self._send(method, path, body, headers or {})
            clock_was_wrong = abs(self._clock_offset - old_offset) > PASS_LIFE / 2
            if response.status == HTTPStatus.UNAUTHORIZED and clock_was_wrong:
                response.close()
                response = self._send(method, path, body, headers or {})
            with response:
                self._check(response)
                yield response
        except urllib3.exceptions.ProxyError as error:
            details = error.original_error
            raise self._proxy_failed(str(details.__cause__ or details)) from error
        except urllib3.exceptions.SSLError as error:
            raise NoSecureConnection(self._route, error.args[0]) from error
        except urllib3.exceptions.HTTPError as error:
            cause = f"The agent cannot reach the server {self._route}: {error.__cause__ or error}."
            raise Unreachable(cause) from error

    def _send(
        self, method: str, path: str, body: bytes, headers: dict[str, str]
    ) -> urllib3.BaseHTTPResponse:
        """Sign a request with the server's time, because this PC's clock may be wrong."""
        server_time = datetime.now(UTC) + self._clock_offset
        proof = authorization(self._key, self._registry, f"{method} {path}", body, server_time)
        response = self._pool.request(
            method,
            self.url + path,
            body=body or None,
            headers={"Authorization": proof, "Content-Type": "application/json", **headers},
            preload_content=False,
        )
        with suppress(ValueError, TypeError):
            server_time = parsedate_to_datetime(response.headers.get("Date", ""))
            self._clock_offset = server_time - datetime.now(UTC)
        return response

    def _check(self, response: urllib3.BaseHTTPResponse) -> None:
        """Raise the error that the server has sent, if the request failed."""
        status = response.status
        if status in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
            return
        try:
            failure = decode(response.read(limits.SMALL_CALL_BYTES), Failure, "The answer")
        except Refused:
            answer = f"{status} {response.reason}"
            if self._proxy and urlsplit(self.url).scheme == "http":  # There is no tunnel.
                raise self._proxy_failed(answer) from None
            failure = Failure(f"The server {self.url} answered {answer}.")
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise Unreachable(failure.error, failure.next_step)
        if status == HTTPStatus.UNAUTHORIZED:
            raise NotAdmitted(failure.error, failure.next_step)
        raise Refused(failure.error, failure.next_step)

    def _proxy_failed(self, details: str) -> ProxyFailed:
        assert self._proxy is not None
        return ProxyFailed(self._proxy.url, self.url, details)


def _tls_context(ca: Path | None) -> ssl.SSLContext:
    """Return settings that accept the same certificates on every version of Python."""
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise BadInput(f"{ca} does not contain a certificate in PEM format.") from error
    # Python 3.13 also checks the form of certificates, and so refuses an authority that was made
    # with plain `openssl req -x509`. Signatures, names and dates are checked without this flag.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # The trusted issuer need not be a root.
    return context


def _new_pool(context: ssl.SSLContext, proxy: Proxy | None) -> urllib3.PoolManager:
    if proxy is None:
        return urllib3.PoolManager(ssl_context=context, timeout=_TIMEOUT, retries=False)
    return urllib3.ProxyManager(
        proxy.url,
        proxy_headers=proxy.headers,
        proxy_ssl_context=context,
        ssl_context=context,
        timeout=_TIMEOUT,
        retries=False,
    )
