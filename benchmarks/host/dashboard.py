"""A played dashboard: it reads the live socket, and counts what comes."""

from collections.abc import AsyncIterator, Awaitable, Callable

from benchmarks.host.reports import MARK
from benchmarks.host.server import Server
from benchmarks.host.websocket import WebSocket

# As a client connects that takes batches and follows every run, and as dashboard/src/core/live.ts does.
BATCHED = "&batch=1&runs=200"
BROWSER = "&batch=1&runs=100&tickets=held"


class Dashboard:
    """One live socket. `on_message` is awaited with each message after the first, and so can make a slow reader."""

    socket: WebSocket

    def __init__(self, host: Server, on_message: Callable[[bytes], Awaitable[None]] | None = None) -> None:
        self.hello_bytes = 0
        self.later_bytes = 0
        self.events = 0
        self._host = host
        self._on_message = on_message

    async def connect(self, query: str) -> None:
        """Returns once the `hello` has come."""
        self.socket = await self._host.open_socket(f"/ws?token={self._host.token}{query}")
        messages = self.socket.messages()
        self.hello_bytes = len(await anext(messages))
        self._host.nursery.start_soon(self._listen, messages)

    async def connect_as_browser(self) -> None:
        """Make the requests with which the real dashboard starts. It then follows no run's events."""
        await self.connect(BROWSER)
        await self.follow("none")
        await self._host.http.request("GET", "/api/health")
        await self._host.http.request("GET", "/api/dashboard/needs")

    async def follow(self, run_id: str) -> None:
        await self.socket.send({"type": "subscribe", "runId": run_id})

    async def _listen(self, messages: AsyncIterator[bytes]) -> None:
        async for message in messages:
            self.later_bytes += len(message)
            self.events += message.count(MARK)
            if self._on_message:
                await self._on_message(message)


async def connect_dashboard(
    host: Server, batch: int, on_message: Callable[[bytes], Awaitable[None]] | None = None
) -> Dashboard:
    """A dashboard that follows every run. It takes batches if the workers send them."""
    dashboard = Dashboard(host, on_message)
    await dashboard.connect(BATCHED if batch > 1 else "")
    return dashboard
