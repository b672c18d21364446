"""Runs a server on a port."""

import socket
import ssl
import sys
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from inspkg.web.connections import TimedConnection
from inspkg_packager.base.errors import BadInput, EnvironmentFailure

if sys.platform == "linux":
    import resource

_IDLE_SECONDS = 75  # It is longer than an agent's pause, as a TLS handshake costs more than a poll.


def serve(
    app: ASGIApp, host: str, port: int, tls: tuple[Path, Path] | None, ready: Callable[[str], None]
) -> None:
    """Answer requests until the process is stopped.

    `tls` is a certificate and its key. `ready` gets the URL, because port 0 means any free port.
    """
    _raise_open_file_limit()
    config = load_config(app, tls)
    listener = listen(host, port, config.backlog)
    scheme = "https" if tls else "http"
    url_host = f"[{host}]" if ":" in host else host
    ready(f"{scheme}://{url_host}:{listener.getsockname()[1]}")
    uvicorn.Server(config).run([listener])


def load_config(app: ASGIApp, tls: tuple[Path, Path] | None) -> uvicorn.Config:
    """Return uvicorn's settings, and refuse a certificate that cannot be used."""
    certificate, key = tls or (None, None)
    config = uvicorn.Config(
        app,
        http=TimedConnection,
        ws="none",
        ssl_certfile=certificate,
        ssl_keyfile=key,
        access_log=False,
        log_config=None,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=5,  # Agents resume their downloads.
    )
    try:
        config.load()
    except ssl.SSLError as error:
        raise BadInput(f"{certificate} and {key} are not a PEM certificate and its key.") from error
    return config


def listen(host: str, port: int, backlog: int) -> socket.socket:
    """Return a listening socket. Its connections inherit its options."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=backlog)
    except OSError as error:
        cause = f"The server cannot listen on {host} port {port}: {error.strerror}."
        raise EnvironmentFailure(cause, "Choose another port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sys.platform == "linux":
        # End a download that the client no longer takes. Only the system sees if it still moves.
        milliseconds = round(_IDLE_SECONDS * 1000)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)
    return listener


def _raise_open_file_limit() -> None:
    """Allow as many sockets as the system does, because each station keeps one open."""
    if sys.platform == "linux":
        _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
