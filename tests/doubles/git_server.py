"""Real git over HTTP on loopback, which can fail as a forge does on a bad day."""

import socket
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from tests.doubles.github.git import BareRepository


class GitServer(ThreadingHTTPServer):
    """Serves one bare repository. `fault` maps a request's method and path to what goes wrong with it, or None.

    A fault is an HTTP status, "reset" for a connection that is dropped unanswered, or "cut" for half a pack.
    """

    def __init__(self, path):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.repository = BareRepository.__new__(BareRepository)
        self.repository.path = path
        self.url = f"http://127.0.0.1:{self.server_port}/repo.git"
        self.fault = lambda request: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def reset(connection):
    """End a connection with a TCP reset."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        fault = self.server.fault(f"{self.command} {self.path}")
        if fault == "reset":
            reset(self.connection)
        elif isinstance(fault, int):
            self._answer(fault, {}, b"", 0)
        else:
            url = urlsplit(self.path)
            request = SimpleNamespace(method=self.command, query=parse_qsl(url.query), body=body, headers=self.headers)
            response = self.server.repository.serve(request, url.path.removeprefix("/repo.git"))
            is_cut = fault == "cut" and b"PACK" in response.body
            self._answer(
                response.status, response.headers, response.body[: -60 if is_cut else None], len(response.body)
            )

    def do_POST(self):
        self.do_GET()

    def _answer(self, status, headers, body, length):
        self.send_response(status)
        for name, value in (headers | {"content-length": length}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
