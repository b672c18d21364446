"""Runs the server on a port."""

import socket
import ssl
import sys
from collections.abc import Callable
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from inspkg_packager.base.errors import BadInput, EnvironmentFailure


def serve(
    app: FastAPI, host: str, port: int, tls: tuple[Path, Path] | None, ready: Callable[[str], None]
) -> None:
    """Until it is stopped. `ready` gets the address, since port 0 stands for any that is free."""
    _allow_a_socket_for_each_station()
    certificate, key = tls or (None, None)
    config = uvicorn.Config(
        app,
        ssl_certfile=certificate,
        ssl_keyfile=key,
        access_log=False,
        log_config=None,
        server_header=False,
        timeout_keep_alive=75,  # A TLS handshake costs more than a poll does.
        timeout_graceful_shutdown=5,  # Agents resume their downloads.
    )
    try:
        config.load()
    except ssl.SSLError as error:
        raise BadInput(f"{certificate} and {key} are not a PEM certificate and its key.") from error
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=config.backlog)
    except OSError as error:
        cause = f"{host} port {port} cannot be listened on: {error.strerror}."
        raise EnvironmentFailure(cause, "Choose another --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    shown = f"[{host}]" if ":" in host else host
    ready(f"http{'s' * bool(tls)}://{shown}:{listener.getsockname()[1]}")
    uvicorn.Server(config).run([listener])


def _allow_a_socket_for_each_station() -> None:
    if sys.platform == "linux":
        import resource

        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
