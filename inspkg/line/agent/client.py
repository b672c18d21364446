"""A station's line to the server."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import TypeVar

import urllib3

from inspkg_packager.base import limits
from inspkg_packager.base.documents import decode, encode
from inspkg_packager.base.errors import BadInput, EnvironmentFailure, Refused
from inspkg_packager.protocol.calls import PASS_LIFE, Failure, authorization
from inspkg_packager.protocol.network import check_server_url
from inspkg_packager.signing.keys import PrivateKey

T = TypeVar("T")


class Unreachable(EnvironmentFailure):
    """The server, or its database, is away for now."""


class NotAdmitted(Refused):
    """The server does not know this station."""


class Client:
    def __init__(self, url: str, *, ca: Path | None = None, allow_http: bool = False) -> None:
        check_server_url(url, allow_http=allow_http)
        self.url, self._skew = url.rstrip("/"), timedelta()
        try:
            context = ssl.create_default_context(cafile=ca)
        except OSError as error:
            raise BadInput(f"{ca} holds no certificate in PEM form.") from error
        timeout = urllib3.Timeout(connect=10, read=90)
        self._pool = urllib3.PoolManager(ssl_context=context, timeout=timeout, retries=False)

    def sign_as(self, key: PrivateKey, registry: str) -> None:
        self._key, self._registry = key, registry

    def call(self, path: str, message: object, kind: type[T]) -> T:
        with self.request("POST", path, encode(message)) as response:
            return decode(response.read(limits.CALL_BYTES), kind, f"The answer of {self.url}")

    @contextmanager
    def request(
        self, method: str, path: str, body: bytes = b"", headers: dict[str, str] | None = None
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        try:
            skew, response = self._skew, self._send(method, path, body, headers or {})
            if response.status == 401 and abs(self._skew - skew) > PASS_LIFE / 2:
                response.close()
                response = self._send(method, path, body, headers or {})
            with response:
                self._check(response)
                yield response
        except urllib3.exceptions.SSLError as error:
            raise Unreachable(
                f"No secure connection to {self.url} could be made: {error}.",
                "Check this PC's clock, and give the certificate of the server's issuer with --ca.",
            ) from error
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(
                f"{self.url} cannot be reached: {error.__cause__ or error}."
            ) from error

    def _send(
        self, method: str, path: str, body: bytes, headers: dict[str, str]
    ) -> urllib3.BaseHTTPResponse:
        time = datetime.now(UTC) + self._skew
        signed = {
            "Authorization": authorization(
                self._key, self._registry, f"{method} {path}", body, time
            ),
            "Content-Type": "application/json",
        }
        response = self._pool.request(
            method,
            self.url + path,
            body=body or None,
            headers=signed | headers,
            preload_content=False,
        )
        with suppress(ValueError, TypeError):
            self._skew = parsedate_to_datetime(response.headers.get("Date", "")) - datetime.now(UTC)
        return response

    def _check(self, response: urllib3.BaseHTTPResponse) -> None:
        if response.status in (200, 206):
            return
        failure = Failure(f"{self.url} answered {response.status} {response.reason}.")
        with suppress(Refused):
            failure = decode(response.read(limits.SMALL_CALL_BYTES), Failure, "It")
        kind = NotAdmitted if response.status == 401 else Refused
        raise (Unreachable if response.status >= 500 else kind)(failure.error, failure.next_step)
