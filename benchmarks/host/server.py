"""The host under load: a real `brevi serve` with a scratch home, watched through /proc."""

import os
import signal
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from time import perf_counter

import trio

from benchmarks.host.http_client import HttpClient
from benchmarks.host.websocket import WebSocket
from brevi.protocol.v1.scopes import SCOPES
from tests.doubles.linear import LinearDouble
from tests.harness import TOKEN, Daemon, free_port
from tests.isolation import PYTHON_BIN

DESCRIPTION = "A recurring date loses its time zone when it is parsed. " * 8


async def until(condition: Callable[[], object]) -> None:
    while not condition():  # noqa: ASYNC110 - it watches many counters at once, and none of them signals
        await trio.sleep(0.005)


class Server:
    """One home, the process that serves it, and the connections and tasks that load it."""

    def __init__(self, folder: Path, linear: LinearDouble, nursery: trio.Nursery) -> None:
        self.port = free_port()
        self.token = TOKEN
        self.http = HttpClient(self.port, TOKEN)
        self.linear = linear
        self.nursery = nursery
        command = [PYTHON_BIN / "brevi", "serve", "--no-local-worker", "--port", str(self.port)]
        self._daemon = Daemon(folder, command, {"BREVI_MANAGEMENT_TOKEN": TOKEN})
        self.home: Path = self._daemon.state
        self._sockets: list[WebSocket] = []
        self._clients = [self.http]

    def configure(self, **changes: object) -> None:
        """Write the settings. Every service is the Linear double, which answers any other's request with 404."""
        url = self.linear.url
        config = {
            "linear": self.linear.settings,
            "github": {"token": "x", "apiUrl": url, "webUrl": url},
            "agent": {"anthropicApiKey": "x", "anthropicBaseUrl": url},
            "repos": {"web": {"remote": "acme/web"}, "docs": {"remote": "acme/docs"}},
            "budget": {"ticketUsd": 0, "dailyUsd": 0},
            "api": {"requestsPerMinute": 10**6},
            "pollIntervalSeconds": 3600,  # so that only the first poll is made, before any measurement
        }
        self._daemon.configure(config | changes)

    async def start(self) -> float:
        """Launch the process. Returns the seconds until it answered."""
        began = perf_counter()
        self._daemon.start()
        while self._daemon.process.poll() is None:
            with suppress(OSError):
                await self.http.request("GET", "/api/health")
                return perf_counter() - began
            await trio.sleep(0.01)
        raise RuntimeError(f"The host has exited:\n{self._daemon.log[-2000:]}")

    async def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """End the process, and close every connection to it."""
        if self._daemon.process:
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(self._daemon.stop, how)
        for client in self._clients:
            client.close()
        for socket in self._sockets:
            socket.close()
        self._sockets.clear()

    async def open_socket(self, path: str) -> WebSocket:
        socket = await WebSocket.connect(self.port, path)
        self._sockets.append(socket)
        return socket

    async def agent_client(self) -> HttpClient:
        """A client of /api/v1, with a token of its own."""
        issued = await self.http.post("/api/v1/tokens", {"name": "load", "scopes": SCOPES})
        client = HttpClient(self.port, issued["token"])
        self._clients.append(client)
        return client

    def cpu_seconds(self) -> float:
        """The time that all its threads have run for."""
        after_name = self._read_proc("stat").rpartition(")")[2].split()
        return (int(after_name[11]) + int(after_name[12])) / os.sysconf("SC_CLK_TCK")

    def memory_mib(self) -> float:
        return self._status_mib("VmRSS")

    def peak_memory_mib(self) -> float:
        return self._status_mib("VmHWM")

    def _status_mib(self, name: str) -> float:
        kib = self._read_proc("status").partition(f"{name}:")[2].split()[0]
        return int(kib) / 1024

    def _read_proc(self, name: str) -> str:
        return Path(f"/proc/{self._daemon.process.pid}/{name}").read_text()


@asynccontextmanager
async def new_host() -> AsyncIterator[Server]:
    """A host that has not been started. Its home is in TMPDIR, which should be a real disk: tmpfs syncs for free."""
    with tempfile.TemporaryDirectory(prefix="brevi-load-") as folder, LinearDouble() as linear:
        linear.on_write = lambda _write: linear.advance(60)  # which refills its quota, so the host never holds back
        async with trio.open_nursery() as nursery:
            host = Server(Path(folder), linear, nursery)
            host.configure()
            try:
                yield host
            finally:
                await host.stop(signal.SIGKILL)
            nursery.cancel_scope.cancel()


@asynccontextmanager
async def running_host(tickets: int) -> AsyncIterator[Server]:
    """A host that has queued a run for each of this many tickets."""
    async with new_host() as host:
        for number in range(tickets):
            host.linear.add_issue(f"Fix date {number}", DESCRIPTION, labels=["brevi", "repo:web"], project="web")
        await host.start()
        while (await host.http.get("/api/status"))["runs"]["queued"] < tickets:  # noqa: ASYNC110
            await trio.sleep(0.05)
        yield host
