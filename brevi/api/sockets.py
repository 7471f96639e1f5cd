"""The WebSocket doors. They speak ASGI directly: a message through Quart costs several times its handling."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from brevi.api.connection import Connection
from brevi.protocol.channel import ChannelClosedError
from brevi.protocol.frames import MAX_MESSAGE_BYTES
from brevi.protocol.sessions import TerminalResize
from brevi.services.assembly import Services
from brevi.services.dashboards import serve_dashboard
from brevi.services.worker_channel import serve_worker

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]

CLOSE_SECONDS = 1
READ_AHEAD_BYTES = 2**20


class WebSocket:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.address: str = scope["client"][0]
        self._connection: Connection = scope["state"]["connection"]
        self._receive = receive
        self._send = send

    @property
    def heard_at(self) -> float:
        return self._connection.heard_at

    def trust(self) -> None:
        self._connection.trust(MAX_MESSAGE_BYTES + READ_AHEAD_BYTES)

    async def send(self, message: bytes) -> None:
        await self._send({"type": "websocket.send", "text": message.decode()})

    async def receive(self) -> str:
        event = await self._receive()
        if event["type"] != "websocket.receive":
            raise ChannelClosedError
        if self._connection.is_trusted:
            self.trust()
        text: str | None = event["text"]
        return event["bytes"].decode(errors="replace") if text is None else text

    @asynccontextmanager
    async def accepted(self) -> AsyncIterator[None]:
        await self._receive()
        # Hypercorn agrees to compression when asked, and inflates a message before it checks the size.
        self._send.__self__.handshake.extensions = None  # type: ignore[attr-defined]
        await self._send({"type": "websocket.accept"})
        try:
            yield
            self._connection.scope.relative_deadline = CLOSE_SECONDS
            await self._send({"type": "websocket.close"})
            while (await self._receive())["type"] != "websocket.disconnect":
                pass
        finally:
            self._connection.abort()


async def worker_socket(services: Services, socket: WebSocket) -> None:
    async with socket.accepted():
        await serve_worker(services, socket)


def operator_socket(path: str) -> Callable[[Services, dict[str, str], WebSocket], Awaitable[None]] | None:
    if attach := re.fullmatch(r"/ws/runs/([^/]+)/attach", path):
        return partial(_terminal_socket, attach[1])
    return _dashboard_socket if path == "/ws" else None


async def _terminal_socket(name: str, services: Services, query: dict[str, str], socket: WebSocket) -> None:
    size = TerminalResize(cols=_cells(query.get("cols", ""), 80), rows=_cells(query.get("rows", ""), 24))
    async with socket.accepted():
        await services.terminals.serve(name, socket, size)


def _cells(text: str, default: int) -> int:
    return min(int(text[:9]), 1000) or default if text.isdecimal() else default


async def _dashboard_socket(services: Services, query: dict[str, str], socket: WebSocket) -> None:
    runs = query.get("runs", "")
    async with socket.accepted():
        await serve_dashboard(
            services, socket, batches=query.get("batch") == "1", newest=int(runs[:9]) if runs.isdecimal() else None
        )
