"""Servers and agents for tests: as processes, or as threads where that shows as much."""

import json
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import urllib3
import uvicorn

from inspkg import Workspace
from inspkg.actions.app import create_console
from inspkg.server.app import create_app
from inspkg.web import listening
from inspkg_packager.base.documents import encode
from inspkg_packager.protocol.calls import authorization
from inspkg_packager.station.folder import Station
from plant import ask, failure, says
from services import until


def serving(tls=None):
    """The server, in a thread of this process. It has a home of its own, with no key in it."""
    return running(create_app(Workspace.open(home=Path("../server").absolute())), tls)


@contextmanager
def console(home=None):
    """One person's console, in a thread of this process. Yields its link."""
    with running(create_console(Workspace.open(home=home), "secret-link")) as url:
        yield f"{url}/sign-in?token=secret-link"


@contextmanager
def running(app, tls=None):
    config = listening.load_config(app, tls)
    server = uvicorn.Server(config)
    with listening.listen("127.0.0.1", 0, config.backlog) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


class Processes:
    def __init__(self):
        self._started = []

    def start(self, line, log, **options):
        with Path(log).open("ab") as file:
            command = [sys.executable, "-m", "inspkg", *line.split()]
            self._started.append(
                subprocess.Popen(command, stderr=file, **{"stdout": file} | options)
            )
        return self._started[-1]

    def serve(self, line="serve --port 0", **options):
        """Returns the process and its address."""
        process = self.start(f"--json {line}", "server.log", stdout=subprocess.PIPE, **options)
        text = b""
        while not text.rstrip().endswith(b"}"):
            text += (line := process.stdout.readline())
            assert line, Path("server.log").read_text()
        return process, json.loads(text)["url"]

    def close(self):
        for process in self._started:
            process.kill()
            process.communicate()


class Gate:
    """A relay that can stall each connection after `allowed` bytes, and drops it when lifted."""

    def __init__(self, url):
        self.allowed, self._target = None, int(url.rpartition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._relay, args=(client,), daemon=True).start()

    def _relay(self, client):
        with (
            suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self._target)) as server,
        ):
            threading.Thread(target=self._forward, args=(client, server), daemon=True).start()
            sent = 0
            while data := server.recv(2**14):
                sent = sent + len(data) if self.allowed else 0
                if self.allowed and sent > self.allowed:
                    until(lambda: self.allowed is None)
                    break
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)

    def _forward(self, client, server):
        with suppress(OSError):
            while data := client.recv(2**16):
                server.sendall(data)


def folder_of(site):
    return site.replace("/", "-")


def invite(site):
    return ask(f"site add {site} --agent", why="new line")["invitation"]


def add_agent(url, site):
    assert agent_failure(url, site, f"--invitation {invite(site)}") == "NotAcceptedYet"
    says(f"site accept {site}")
    agent(url, site)


def agent(url, site, options="", code=0):
    """One round of a site's agent."""
    return says(f"agent --station {folder_of(site)} --server {url} --once {options}", code=code)


def agent_failure(url, site, options="", code=1):
    """Run one round of an agent that must fail, and return the name of the error's type."""
    return failure(f"agent --station {folder_of(site)} --server {url} --once {options}", code=code)


def get(url, token=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return urllib3.request("GET", url, headers=headers, retries=False, **options)


def pass_of(site, request, body=b"", time=None):
    station = Station(Path(folder_of(site)))
    return authorization(
        station.key(), station.state.registry, request, body, time or datetime.now(UTC)
    )


def call(url, site, request, message=None, **headers):
    """A request with a station's own pass, unless the headers bring another."""
    (method, path), body = request.split(), b"" if message is None else encode(message)
    headers = {"Authorization": pass_of(site, request, body)} | headers
    return urllib3.request(method, url + path, body=body or None, headers=headers, retries=False)


def states():
    return {each["site"]: each["state"] for each in ask("site list")}
