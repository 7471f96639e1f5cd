"""What the doubles of outside services share: a loopback server in a thread, a record, and faults on demand.

    with LinearDouble() as linear:
        linear.fail_next(2)                      # 503 twice, with nothing applied
        linear.lose_answer("comment-created")    # applied, and then the connection drops
        linear.on_write = lambda write: host.kill()   # after each write, before its answer
        ...
        assert [write.kind for write in linear.writes] == ["state-moved", "comment-created"]

Every method is synchronous and quick, so Trio tests call them directly.
"""

import functools
import json
import socket
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict  # names in lower case
    body: bytes
    status: int | None = None  # of the answer
    raw_query: str = ""

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))

    def values(self, name):
        """Each value of a parameter that may be repeated."""
        return [value for each, value in parse_qsl(self.raw_query) if each == name]

    def mentions(self, text):
        return text in f"{self.method} {self.path}" or text.encode() in self.body


@dataclass
class Response:
    status: int = 200
    body: object = b""  # bytes, or anything to send as JSON
    headers: dict = field(default_factory=dict)


@dataclass
class Write:
    kind: str
    target: object  # the issue, pull request or comment, as it is now
    detail: object = None


class AnswerNowError(Exception):
    def __init__(self, response):
        self.response = response


def locked(method):
    @functools.wraps(method)
    def wrapper(self, *args, **kwargs):
        with self.lock:
            return method(self, *args, **kwargs)

    return wrapper


class VendorDouble:
    """Leaving the `with` block fails the test if the double crashed or broke the vendor's schema."""

    def __init__(self):
        self.lock = threading.RLock()
        self.requests = []
        self.writes = []  # those made through the API, not those that the test arranged
        self.on_write = None
        self.defects = []
        self._clock_ahead = 0
        self._canned = []
        self._losses = []
        self._closing = threading.Event()
        self._server = _Server(self)
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._closing.set()
        self._server.stop()
        assert not self.defects, "\n".join(self.defects)

    def now(self):
        return time.time() + self._clock_ahead

    def advance(self, seconds):
        """Moves the double's clock, which expires tokens and refills quotas."""
        self._clock_ahead += seconds

    def count(self, match=""):
        """How many requests had `match` in "METHOD /path" or in their body."""
        return sum(request.mentions(match) for request in list(self.requests))

    def written(self, kind):
        return [write for write in list(self.writes) if write.kind == kind]

    def fail_next(self, count=1, *, status=503, match=""):
        self.answer_next(Response(status, b"<html>Upstream trouble</html>"), count, match=match)

    @locked
    def answer_next(self, response, count=1, *, match=""):
        self._canned += [(match, response)] * count

    @locked
    def recover(self):
        """Forgets the faults that have not happened yet."""
        self._canned.clear()
        self._losses.clear()

    @locked
    def lose_answer(self, kind=None, *, hang=False):
        """The next write of this kind, or of any, is applied. Then its connection drops, or stays silent."""
        self._losses.append((kind, hang))

    def wrote(self, kind, target, detail=None):
        self.writes.append(Write(kind, target, detail))

    def handle(self, request):
        raise NotImplementedError

    def serve(self, request):
        """The response, or None to close the connection without one."""
        with self.lock:
            self.requests.append(request)
            earlier = len(self.writes)
            response = self._take_canned(request) or self._handle_safely(request)
            request.status = response.status
            writes = self.writes[earlier:]
            loss = self._take_loss(writes)
        for write in writes if self.on_write else ():
            self.on_write(write)
        if loss is None:
            return response
        _, hang = loss
        if hang:
            self._closing.wait()
        return None

    def answer_in_process(self, sent):
        """For an `httpx.MockTransport`, since a mock clock would not wait for a socket."""
        path = sent.url.raw_path.partition(b"?")[0].decode()  # still escaped, as it is on a socket
        answer = self.serve(Request(sent.method, path, dict(sent.url.params), dict(sent.headers), sent.content))
        if answer is None:
            raise httpx.ReadError("the answer was lost")
        body = {"content" if isinstance(answer.body, bytes) else "json": answer.body}
        return httpx.Response(
            answer.status, headers={name: str(value) for name, value in answer.headers.items()}, **body
        )

    def _handle_safely(self, request):
        try:
            return self.handle(request)
        except AnswerNowError as stop:
            return stop.response
        except Exception:  # noqa: BLE001 - reported when the double closes
            self.defects.append(traceback.format_exc())
            return Response(500)

    def _take_canned(self, request):
        for entry in self._canned:
            if request.mentions(entry[0]):
                self._canned.remove(entry)
                return entry[1]
        return None

    def _take_loss(self, writes):
        for loss in self._losses:
            if any(loss[0] in (None, write.kind) for write in writes):
                self._losses.remove(loss)
                return loss
        return None


class _Server(ThreadingHTTPServer):
    daemon_threads = False  # so that closing waits for them
    request_queue_size = 128

    def __init__(self, double):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.double = double
        self._connections = set()

    def process_request(self, request, client_address):
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request, client_address):
        self.double.defects.append(traceback.format_exc())

    def stop(self):
        self.shutdown()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # tests kill clients in mid-request
            super().handle()

    def _serve(self):
        target = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        query = dict(parse_qsl(target.query, keep_blank_values=True))
        request = Request(self.command, target.path, query, headers, self._read_body(), raw_query=target.query)
        response = self.server.double.serve(request)
        if response is None:
            self.close_connection = True
        else:
            self._send(response)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve  # noqa: N815

    def _read_body(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self._read_exactly(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline() or b"2", 16):  # at the end of the stream, the read below raises
            body += self._read_exactly(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _read_exactly(self, size):
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionResetError
        return data

    def _send(self, response):
        body = response.body
        headers = response.headers
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
            headers = {"Content-Type": "application/json; charset=utf-8", **headers}
        self.send_response(response.status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def date_time_string(self, timestamp=None):
        return super().date_time_string(self.server.double.now())

    def log_message(self, *args):
        pass
