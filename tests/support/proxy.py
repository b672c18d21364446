"""An HTTP proxy that asks for a password. It connects only to ports on loopback."""

import socket
import threading
from base64 import b64encode
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class LoopbackProxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, credentials):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.expected = b"Proxy-Authorization: Basic %s\r\n" % b64encode(credentials.encode())
        self.place = f"127.0.0.1:{self.server_address[1]}"
        self.methods = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(StreamRequestHandler):
    rbufsize = 0
    disable_nagle_algorithm = True

    def handle(self):
        method, target, _ = self.rfile.readline().decode().split()
        headers = list(iter(self.rfile.readline, b"\r\n"))
        self.server.methods.append(method)
        if self.server.expected not in headers:
            return self.refuse(b"407 Proxy Authentication Required")
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        try:
            server = socket.create_connection(("127.0.0.1", url.port))
        except OSError:
            return self.refuse(b"502 Bad Gateway")
        with server:
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                start = f"{method} {url.path} HTTP/1.1\r\nConnection: close\r\n".encode()
                server.sendall(b"".join([start, *headers, b"\r\n"]))
            threading.Thread(target=_copy, args=(self.request, server), daemon=True).start()
            return _copy(server, self.request)

    def refuse(self, status):
        self.wfile.write(b"HTTP/1.1 %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)
        self.rfile.read()  # Closing with an unread body would reset the connection.


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(2**16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
