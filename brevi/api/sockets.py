"""The WebSocket doors."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from brevi.api.connection import Connection
from brevi.api.websocket import WebSocket
from brevi.protocol.channel import ChannelClosedError
from brevi.protocol.sessions import TerminalResize
from brevi.services.assembly import Services
from brevi.services.dashboards import serve_dashboard

Scope = dict[str, Any]
SocketHandler = Callable[[WebSocket], Awaitable[None]]


def upgrade(scope: Scope, serve: SocketHandler) -> None:
    """Take the connection from hypercorn, which has checked the handshake."""
    connection: Connection = scope["state"]["connection"]

    async def hold() -> None:
        socket = WebSocket(connection, scope["client"][0])
        with suppress(ChannelClosedError):
            await socket.accept(dict(scope["headers"]).get(b"sec-websocket-key", b""))
            await serve(socket)
            await socket.close()

    connection.hand_over(hold)


def operator_socket(services: Services, path: str, query: dict[str, str]) -> SocketHandler | None:
    if attach := re.fullmatch(r"/ws/runs/([^/]+)/attach", path):
        size = TerminalResize(cols=_cells(query.get("cols", ""), 80), rows=_cells(query.get("rows", ""), 24))
        return partial(services.terminals.serve, attach[1], size=size)
    if path == "/ws":
        runs = query.get("runs", "")
        newest = int(runs[:9]) if runs.isdecimal() else None
        return partial(serve_dashboard, services, batches=query.get("batch") == "1", newest=newest)
    return None


def _cells(text: str, default: int) -> int:
    return min(int(text[:9]), 1000) or default if text.isdecimal() else default
