"""A real SMTP server and a webhook, on loopback. Each keeps its port while it is down."""

import json
import ssl
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from services import free_ports

SECRET = "s3cret-w0rd"


class MailServer:
    def __init__(self):
        (self.port,) = free_ports(1)
        self.mails = []
        self._controller = None

    def url(self, password=SECRET, options=""):
        return (
            f"mailto://robot:{password}@127.0.0.1:{self.port}"
            f"?from=inspkg@plant.test&to=quality@plant.test{options}"
        )

    @property
    def titles(self):
        return [mail["Subject"].removeprefix("inspkg: ") for mail in self.mails]

    def start(self):
        self._controller = Controller(
            self,
            hostname="127.0.0.1",
            port=self.port,
            server_hostname="plant.test",
            auth_require_tls=False,
            authenticator=lambda *given: AuthResult(
                success=given[-1].password == SECRET.encode(), handled=False
            ),
        )
        self._controller.start()

    def close(self):
        if self._controller:
            self._controller.stop()
            self._controller = None

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


class Webhook:
    def __init__(self):
        (self.port,) = free_ports(1)
        self.url = f"json://127.0.0.1:{self.port}/hooks/{SECRET}"
        self.posts = []
        self.refuses = lambda post: False
        self._server = None

    @property
    def titles(self):
        return [post["title"].removeprefix("inspkg: ") for post in self.posts]

    def start(self, tls=None):
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                post = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                is_refused = hook.refuses(post)
                if not is_refused:
                    hook.posts.append(post)
                self.send_response(400 if is_refused else 200)
                self.end_headers()
                self.wfile.write(b"ok")

            def log_message(self, *_):
                pass

        self._server = HTTPServer(("127.0.0.1", self.port), Handler)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None
