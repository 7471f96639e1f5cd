"""The dashboard's WebSockets, each with its permission: the live socket, and a run's terminal."""

import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from brevi.api.management.admission import Permission, check, require_within_rate
from brevi.api.transport.websocket import SocketHandler, WebSocket
from brevi.protocol.errors import BreviError, NotFoundError
from brevi.protocol.management.terminals import TerminalResize
from brevi.protocol.work.owners import Owner
from brevi.services.access.callers import Caller
from brevi.services.api_wiring import ApiServices
from brevi.services.sockets.dashboard import serve_dashboard


class SocketCall(NamedTuple):
    """What a socket's handler knows of its request."""

    api: ApiServices
    caller: Caller
    run_name: str
    query: dict[str, str]


class SocketRoute(NamedTuple):
    """One kind of socket. Its permission covers every message that may be sent on it."""

    path: str  # <name> stands for a run's
    permission: Permission
    serve: Callable[[SocketCall, WebSocket], Awaitable[None]]


async def _serve_live(call: SocketCall, socket: WebSocket) -> None:
    runs = call.query.get("runs", "")
    await serve_dashboard(
        call.api.core,
        socket,
        batches=call.query.get("batch") == "1",
        newest=int(runs[:9]) if runs.isdecimal() else None,
        is_admin=call.caller.role == "admin",
        only_held_tickets=call.query.get("tickets") == "held",
    )


async def _serve_terminal(call: SocketCall, socket: WebSocket) -> None:
    size = TerminalResize(cols=_cells(call.query.get("cols", ""), 80), rows=_cells(call.query.get("rows", ""), 24))
    user = Owner(person_id=call.caller.person.id) if call.caller.person else None
    core = call.api.core
    actor = call.caller.actor

    def note_who(run_id: str) -> None:
        if user:  # one operator alone need not be told
            core.history.note(run_id, f"{actor.name} opened its terminal.", actor)

    await core.terminals.serve(call.run_name, socket, size, user, on_open=note_who)


SOCKETS = (
    SocketRoute("/ws", Permission("viewer"), _serve_live),
    SocketRoute("/ws/runs/<name>/attach", Permission("member", "use a terminal", controls_run=True), _serve_terminal),
)


def admit_socket(api: ApiServices, caller: Caller, path: str, query: dict[str, str]) -> SocketHandler:
    """What serves the socket at `path` for as long as the caller keeps their rights. Raises a BreviError to refuse."""
    route, run_name = _route_to(path)
    action = route.permission.action
    if action:
        require_within_rate(api, caller)
    entry = api.audit.record(caller.actor, action, run_name) if action else None
    try:
        check(api, route.permission, caller, run_name)
    except BreviError as error:
        if entry:
            api.audit.amend(entry, refusal=str(error))
        raise
    admitted_as = caller.role

    async def serve(socket: WebSocket) -> None:
        with caller.request(is_socket=True):
            if caller.role == admitted_as:  # the handshake has taken a moment
                await route.serve(SocketCall(api, caller, run_name, query), socket)

    return serve


def _route_to(path: str) -> tuple[SocketRoute, str]:
    """The socket at this path, and the name of the run in it, if any."""
    for route in SOCKETS:
        if match := re.fullmatch(route.path.replace("<name>", "(?P<name>[^/]+)"), path):
            return route, match.groupdict().get("name", "")
    raise NotFoundError("There is no such socket.")


def _cells(text: str, default: int) -> int:
    """A terminal's width or height, from a query that may hold anything."""
    if not text.isdecimal():
        return default
    return min(int(text[:9]), 1000) or default
