"""One connection to the host. It uses http.client, which imports quickly and never goes through a proxy."""

import contextlib
import http.client
import json
import select
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode

from brevi.cli.host.locate import Address, TemporaryHost, host_is_alive, live_address
from brevi.cli.host.remote import remote_address
from brevi.protocol.documents import Json
from brevi.protocol.errors import BreviError, ConflictError, InvalidError, NotFoundError, UnavailableError
from brevi.system.files import try_lock
from brevi.system.home import find_home, make_home

START_SECONDS = 60
ANSWER_SECONDS = 120
RETRY_SECONDS = 0.02
REMOTE_RETRY_SECONDS = 1
GATEWAY_STATUSES = (502, 503, 504)
PAGE_ITEMS = 100

_ERRORS: dict[int, type[BreviError]] = {400: InvalidError, 404: NotFoundError, 409: ConflictError, 422: InvalidError}


class HostLostError(UnavailableError):
    """The connection broke before the host had answered, so the request may or may not have been carried out."""


def route(base: str, *segments: str, **query: str | int | None) -> str:
    """A request's path and query. Each segment may be what a person typed, and stays one segment."""
    for segment in segments:
        if "/" in segment or not segment.strip(". "):  # the server would take these for another route
            raise InvalidError(f'"{segment}" is not an id; `brevi runs` and `brevi task list` show ids.')
    path = "/".join([base, *(quote(segment, safe="") for segment in segments)])
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


class Host:
    """A command's connection to the host.

    It connects on first use, and starts a temporary host if none is alive; that host stays for as long as this is open.
    If the environment names a remote host, it talks to that one and to no other.
    """

    def __init__(self, home: Path | None = None) -> None:
        self.home = home or find_home()
        self._link: tuple[http.client.HTTPConnection, Address] | None = None
        self._greeted: Address | None = None
        self.remote = remote_address()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.hang_up()

    @property
    def temporary(self) -> bool:
        """Whether the host was started by a command, and not by `brevi serve`."""
        return self._connected()[1].temporary

    @property
    def address(self) -> Address:
        return self._connected()[1]

    def require_lasting(self) -> None:
        """Refuse to enrol workers unless `brevi serve` is running or starting."""
        address = live_address(self.home)
        if not self.remote and (not host_is_alive(self.home) or (address and address.temporary)):
            raise UnavailableError("A worker needs a host to dial; start `brevi serve`, then try again.")

    def connect(self) -> None:
        self._connected()

    def hang_up(self) -> None:
        """Close the connection. The next request opens another."""
        if self._link:
            self._link[0].close()
            self._link = None

    def get(self, path: str) -> Any:
        return self.call("GET", path)

    def call(self, method: str, path: str, body: Json | None = None) -> Any:
        self.send(method, path, body)
        return self.receive()

    def send(self, method: str, path: str, body: Json | None = None) -> None:
        """Send a request without waiting for its answer, which `receive` reads."""
        connection, address = self._connected()
        headers = {"Authorization": f"Bearer {address.token}", "Content-Type": "application/json"}
        with self._exchange():
            connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)

    def download(self, path: str) -> bytes:
        self.send("GET", path)
        return self._receive_bytes()

    def stream(self, path: str, body: Json) -> Iterator[Json]:
        """POST a request whose answer is JSON lines, and yield each as it comes. A refusal is an `error` line."""
        connection, address = self._connected()
        headers = {"Authorization": f"Bearer {address.token}", "Accept": "application/x-ndjson"}
        with self._exchange():
            connection.sock.settimeout(None)  # a step may be silent for minutes, and the host has its own deadline
            connection.request("POST", path, json.dumps(body).encode(), headers)
            response = connection.getresponse()
            if response.status >= 400:
                yield {"type": "error", "status": response.status} | json.load(response)
            else:
                yield from map(json.loads, response)

    def receive(self) -> Any:
        return json.loads(self._receive_bytes())

    def _receive_bytes(self) -> bytes:
        assert self._link is not None
        with self._exchange():
            response = self._link[0].getresponse()
            content = response.read()
        if response.status in GATEWAY_STATUSES and not content.startswith(b"{"):
            self.hang_up()
            raise HostLostError("The proxy in front of the host cannot reach it; try again, or tell an admin.")
        if response.status >= 300:
            raise _refusal(response.status, content)
        return content

    def rejoin(self, seconds: float) -> bool:
        """Wait for a host to come back, without starting one that would stand in its way."""
        deadline = time.monotonic() + seconds
        while not self._attach():
            if time.monotonic() > deadline:
                return False
            time.sleep(REMOTE_RETRY_SECONDS if self.remote else RETRY_SECONDS)
        return True

    @contextlib.contextmanager
    def _exchange(self) -> Iterator[None]:
        """Drop the connection if the block fails part of the way through a request."""
        try:
            yield
        except (OSError, http.client.HTTPException) as error:
            self.hang_up()
            raise HostLostError("The host stopped answering; see `brevi runs` for where things stand.") from error
        except BaseException:  # an interrupt leaves half an answer on the wire
            self.hang_up()
            raise

    def _connected(self) -> tuple[http.client.HTTPConnection, Address]:
        if self._link and _closed_by_peer(self._link[0]):
            self.hang_up()
        if self.remote and not self._link:
            self._link = _reach(self.remote), self.remote
        if not self._link and not self._attach():
            self._start_or_await_host()
        assert self._link is not None
        return self._link

    def _attach(self) -> bool:
        """Connect to the host that is running, if there is one. Returns whether that worked."""
        address = self.remote or live_address(self.home)
        if address is None:
            return False
        self._link = _connection_to(address), address
        try:
            with self._exchange():
                self._link[0].connect()
                # A temporary host may be about to exit; it stays once it has been shown the token.
                if address.temporary and address != self._greeted:
                    self._link[0].request(
                        "GET", "/api/runs?limit=1", None, {"Authorization": f"Bearer {address.token}"}
                    )
                    self.receive()
                    self._greeted = address
                    if live_address(self.home) != address:  # the host had already decided to exit
                        self.hang_up()
        except BreviError:
            self.hang_up()
        return self._link is not None

    def _start_or_await_host(self) -> None:
        make_home(self.home)
        deadline = time.monotonic() + START_SECONDS
        started: TemporaryHost | None = None
        with contextlib.ExitStack() as held:
            while not self._attach():
                if time.monotonic() > deadline:
                    raise UnavailableError(
                        f"The host of {self.home} does not answer; stop it (its pid is in server.json) and try again."
                    )
                if not host_is_alive(self.home):
                    if started and started.has_exited():
                        raise started.failure()
                    # Of several commands that find no host, one starts it and the others wait.
                    if not started and (turn := try_lock(self.home / "start.lock")):
                        held.enter_context(turn)
                        started = TemporaryHost(self.home)
                time.sleep(RETRY_SECONDS)


def every_item(host: Host, path: str, **query: str | None) -> Iterator[Json]:
    """Every item of a list under /api/v1, read a page at a time."""
    page: Json = {"has_more": True, "next_cursor": None}
    while page["has_more"]:
        page = host.get(route(path, **query, limit=PAGE_ITEMS, cursor=page["next_cursor"]))
        yield from page["items"]


def _connection_to(address: Address) -> http.client.HTTPConnection:
    kind = http.client.HTTPSConnection if address.is_tls else http.client.HTTPConnection
    return kind(address.name, address.port, timeout=ANSWER_SECONDS)


def _reach(address: Address) -> http.client.HTTPConnection:
    """An open connection to a remote host. Raises UnavailableError with the cause."""
    connection = _connection_to(address)
    try:
        connection.connect()
    except OSError as error:
        advice = "check BREVI_REMOTE; for a certificate of your own, name its authority's file in SSL_CERT_FILE"
        raise UnavailableError(f"Cannot reach {address.name} ({error.strerror or error}); {advice}.") from error
    return connection


def _closed_by_peer(connection: http.client.HTTPConnection) -> bool:
    """Whether the host has closed an idle connection. Between requests, its end is all that there can be to read."""
    return connection.sock is None or bool(select.select([connection.sock], [], [], 0)[0])


def _refusal(status: int, content: bytes) -> BreviError:
    """The error that stands for one of the host's 4xx or 5xx answers."""
    try:
        problem = json.loads(content)
        sentence = problem.get("error") or problem["detail"]
    except (ValueError, KeyError, AttributeError):
        sentence = f"The host answered with status {status}; restart it if it is older than this command."
    return _ERRORS.get(status, BreviError)(sentence)
