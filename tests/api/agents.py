"""Clients that hold an agent token, and a subscriber for webhooks."""

import threading
import uuid
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx

from brevi.protocol.v1.scopes import SCOPES

CONFIG = {
    "repos": {"web": {"remote": "ssh://pat:hunter2@git.test/web"}, "docs": {"remote": "ssh://git.test/docs"}},
    "agent": {"command": "exec", "args": ["true"]},
    "sandbox": {"privateHosts": ["127.0.0.1"]},
}


class Agents(ExitStack):
    def new(self, host, *scopes):
        issued = host.post("/api/v1/tokens", {"name": "bot", "scopes": scopes or SCOPES})
        http = httpx.Client(
            base_url=f"{host.url}/api/v1",
            headers={"Authorization": f"Bearer {issued['token']}"},
            event_hooks={"request": [lambda request: request.headers.setdefault("Idempotency-Key", uuid.uuid4().hex)]},
            timeout=60,
            verify=False,
        )
        http.id = issued["id"]
        http.token = issued["token"]
        return self.enter_context(http)


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def add(http, **fields):
    return ok(http.post("tasks", json={"title": "A task", "repo": "web", **fields}), 201)


def refusal(response):
    """The status and code of a well-formed problem."""
    assert response.headers["Content-Type"] == "application/problem+json", response.text
    problem = response.json()
    assert problem["status"] == response.status_code
    assert problem["hint"]
    assert "RateLimit" in response.headers
    return response.status_code, problem["code"]


def everything(http, path, **query):
    page = {"has_more": True, "next_cursor": None}
    while page["has_more"]:
        page = ok(http.get(path, params=query | {"cursor": page["next_cursor"]}))
        yield from page["items"]


@contextmanager
def subscriber(*statuses, tls=None):
    """Answers with `statuses` in turn, and then with 204."""
    received = []
    answers = [*statuses]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.append(SimpleNamespace(path=self.path, headers=dict(self.headers), body=body))
            self.send_response(answers.pop(0) if answers else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield SimpleNamespace(
                url=f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}/hook", received=received
            )
        finally:
            server.shutdown()
