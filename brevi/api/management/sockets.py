"""The WebSocket doors."""

import re
from functools import partial

from brevi.api.transport.websocket import SocketHandler
from brevi.protocol.sessions import TerminalResize
from brevi.services.sockets.dashboard import serve_dashboard
from brevi.services.wiring import Services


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
