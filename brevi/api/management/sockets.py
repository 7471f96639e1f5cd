"""The operator's WebSockets: the dashboard's live socket, and a run's terminal."""

import re
from functools import partial

from brevi.api.transport.websocket import SocketHandler
from brevi.protocol.terminals import TerminalResize
from brevi.services.sockets.dashboard import serve_dashboard
from brevi.services.wiring import Services


def operator_socket(services: Services, path: str, query: dict[str, str]) -> SocketHandler | None:
    """What serves the socket at `path`, or None if there is no such socket."""
    if attach := re.fullmatch(r"/ws/runs/([^/]+)/attach", path):
        size = TerminalResize(cols=_cells(query.get("cols", ""), 80), rows=_cells(query.get("rows", ""), 24))
        return partial(services.terminals.serve, attach[1], size=size)
    if path == "/ws":
        runs = query.get("runs", "")
        newest = int(runs[:9]) if runs.isdecimal() else None
        return partial(serve_dashboard, services, batches=query.get("batch") == "1", newest=newest)
    return None


def _cells(text: str, default: int) -> int:
    """A terminal's width or height, from a query that may hold anything."""
    if not text.isdecimal():
        return default
    return min(int(text[:9]), 1000) or default
