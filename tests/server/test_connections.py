"""The server waits neither for a silent client nor for a frozen database."""

import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anyio
import pytest
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

from agents import add_agent, agent, agent_failure, get, running, serving
from inspkg.web.messages import read_body
from plant import SITE
from services import until

LIMIT = 1  # in seconds, in place of the server's own
STEPS = 15  # A slow client makes this many steps, which together take longer than the limit.
PAUSE = LIMIT / 10
PIECE = bytes(2**20)
GET = b"GET /%s HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n"
POST = b"POST /%s HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n"


def slow_app():
    app = FastAPI()

    @app.post("/echo")
    async def echo(request: Request):
        with suppress(Exception):
            return Response(await read_body(request, 100))

    @app.get("/slow")
    async def slow():
        await anyio.sleep(STEPS * PAUSE)
        return Response(b"late")

    @app.get("/large")
    async def large():
        return StreamingResponse([PIECE] * STEPS + [b"end"])

    return app


def until_closed(client):
    """Return all that arrives. The socket's timeout ends a test that would hang."""
    received = bytearray()
    with suppress(ConnectionError):
        while data := client.recv(2**20):
            received += data
    return received


def no_request(client):
    assert until_closed(client) == b""


def half_a_header(client):
    client.sendall(b"GET /slow HTTP/1.1\r\nHo")
    assert until_closed(client) == b""


def a_header_that_never_ends(client):
    with pytest.raises(ConnectionError):
        client.sendall(b"GET /slow HTTP/1.1\r\nName: ")
        for _ in range(20 * STEPS):
            client.sendall(b"x")
            time.sleep(PAUSE)


def half_a_body(client):
    client.sendall(POST % (b"echo", 10) + b"half")
    assert until_closed(client) == b""


def half_a_second_request(client):
    client.sendall(POST % (b"echo", 0))
    assert b"200 OK" in client.recv(1000)
    half_a_header(client)


def half_a_body_after_a_refusal(client):
    client.sendall(POST % (b"unknown", 10))
    assert b"404" in client.recv(1000)
    client.sendall(b"half")
    assert b"HTTP" not in until_closed(client)


def a_slow_upload(client):
    client.sendall(POST % (b"echo", STEPS))
    for _ in range(STEPS):
        time.sleep(PAUSE)
        client.sendall(b"x")
    assert b"200 OK" in client.recv(1000)


def a_slow_answer(client):
    client.sendall(POST % (b"echo", 0) + GET % b"slow")
    assert until_closed(client).endswith(b"late")


def a_slow_download(client):
    client.sendall(GET % b"large")
    for _ in range(STEPS):
        time.sleep(PAUSE)
        client.recv(len(PIECE) // 2, socket.MSG_WAITALL)
    assert b"end" in until_closed(client)[-20:]


def a_download_that_is_not_taken(client):
    def is_reset():
        try:
            client.sendall(b"\r\n")  # Only a client that sends learns that the server has gone.
        except ConnectionError:
            return True
        return False

    client.sendall(GET % b"large")
    until(is_reset)


def test_silent_clients_are_closed_and_slow_ones_are_not(monkeypatch):
    clients = [
        no_request,
        half_a_header,
        a_header_that_never_ends,
        half_a_body,
        half_a_second_request,
        half_a_body_after_a_refusal,
        a_slow_upload,
        a_slow_answer,
        a_slow_download,
    ]
    if sys.platform == "linux":
        clients.append(a_download_that_is_not_taken)

    def connect(behave):
        with socket.create_connection(("127.0.0.1", port), timeout=30) as client:
            behave(client)

    monkeypatch.setattr("inspkg.web.listening._IDLE_SECONDS", LIMIT)
    with running(slow_app()) as url, ThreadPoolExecutor(len(clients)) as threads:
        port = int(url.rpartition(":")[2])
        list(threads.map(connect, clients))


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")
@pytest.mark.backends("postgresql+folder", only=True)
def test_a_frozen_database_makes_the_server_unavailable_until_it_continues(
    registry, postgres, monkeypatch
):
    with serving() as url:
        add_agent(url, SITE)
        with postgres.frozen(), monkeypatch.context() as patch:
            patch.setattr("inspkg.server.app._HEALTH_TIMEOUT_SECONDS", 0.1)
            patch.setattr("inspkg.server.workers._CALL_TIMEOUT_SECONDS", 0.1)
            assert get(f"{url}/health", timeout=30).status == 503
            assert agent_failure(url, SITE, code=3) == "Unreachable"
        agent(url, SITE)
        assert get(f"{url}/health").status == 200
