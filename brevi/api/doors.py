"""The two ASGI applications, and who may pass through each."""

import hmac
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

from quart_trio import QuartTrio

from brevi.api.connection import Connection
from brevi.api.http import MAX_BODY_BYTES, new_app
from brevi.api.management import management_app
from brevi.api.shell import is_foreign, shell_app
from brevi.api.sockets import Receive, Scope, Send, WebSocket, operator_socket, worker_socket
from brevi.api.workers import supervisor_routes
from brevi.services.assembly import Services

Door = Callable[[Scope, Receive, Send], Awaitable[None]]


def management_door(services: Services, token: str) -> Door:
    management, shell = management_app(services), shell_app(token)

    async def door(scope: Scope, receive: Receive, send: Send) -> None:
        connection: Connection = scope["state"]["connection"]
        query = dict(parse_qsl(scope["query_string"].decode("latin-1")))
        is_operator = scope["state"]["is_operator"] = _presents(token, scope, query)
        if is_operator:
            connection.is_operator = True
            connection.trust(2 * MAX_BODY_BYTES)
        if is_foreign(scope):
            await _refuse(scope, send, 403)
        elif is_operator and scope["type"] == "websocket" and (serve := operator_socket(scope["path"])):
            await serve(services, query, WebSocket(scope, receive, send))
        else:
            app = management if scope["path"].startswith("/api/") else shell
            await _pass_on(services, app, scope, receive, send, refusal=404 if is_operator else 403)

    return door


def fleet_door(services: Services) -> Door:
    app = new_app()
    app.register_blueprint(supervisor_routes(services))

    async def door(scope: Scope, receive: Receive, send: Send) -> None:
        await _pass_on(services, app, scope, receive, send, refusal=404)

    return door


async def _pass_on(
    services: Services, app: QuartTrio, scope: Scope, receive: Receive, send: Send, refusal: int
) -> None:
    if scope["type"] == "http":
        scope["state"]["connection"].welcome_stranger()
        await app(scope, receive, send)  # type: ignore[arg-type]
    elif scope["path"] == "/ws/worker":
        await worker_socket(services, WebSocket(scope, receive, send))
    else:
        await _refuse(scope, send, refusal)


async def _refuse(scope: Scope, send: Send, status: int) -> None:
    response = "http.response" if scope["type"] == "http" else "websocket.http.response"
    await send({"type": f"{response}.start", "status": status, "headers": []})
    await send({"type": f"{response}.body"})


def _presents(token: str, scope: Scope, query: dict[str, str]) -> bool:
    scheme, _, bearer = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    presented = bearer.strip() if scheme.lower() == b"bearer" else query.get("token", "").encode()
    return hmac.compare_digest(presented, token.encode())
