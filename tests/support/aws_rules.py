"""A relay that adds two documented rules of AWS to SeaweedFS, which has neither of them."""

import hashlib
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

NO_CHECKSUM = "Content-MD5 OR x-amz-checksum- HTTP header is required with Object Lock parameters"


class AwsRules(ThreadingHTTPServer):
    """Every PUT needs a checksum, as with Object Lock. The policy has only `allowed` actions."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = target
        self.allowed = {"s3:GetObject", "s3:PutObject", "s3:ListBucket"}
        self.uploaded_parts = 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        action = "s3:GetObject" if self.command in ("GET", "HEAD") else "s3:PutObject"
        checksum = b64encode(hashlib.md5(body).digest()).decode()
        if action not in self.server.allowed:
            return self.refuse(403, "AccessDenied", "Access Denied")
        if self.command == "PUT" and self.headers["Content-MD5"] != checksum:
            return self.refuse(400, "InvalidRequest", NO_CHECKSUM)
        answer = urllib3.request(
            self.command, self.server.target + self.path, body=body, headers=dict(self.headers)
        )
        if answer.status == 404 and "s3:ListBucket" not in self.server.allowed:
            return self.refuse(403, "AccessDenied", "Access Denied")
        self.server.uploaded_parts += "partNumber=" in self.path
        return self.answer(
            answer.status, {"Content-Length": len(answer.data), **answer.headers}, answer.data
        )

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def refuse(self, status, code, message):
        body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
        self.answer(status, {"Content-Length": len(body)}, body)

    def answer(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
