"""The two ASGI applications, and who may pass through each."""

import hmac
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

from quart import Response, request
from quart_trio import QuartTrio

from brevi.api.connection import Connection
from brevi.api.http import MAX_BODY_BYTES, new_app
from brevi.api.runs import run_routes, ticket_routes
from brevi.api.sockets import Receive, Scope, Send, WebSocket, dashboard_socket, worker_socket
from brevi.api.status import status_routes
from brevi.api.tasks import task_routes
from brevi.api.workers import supervisor_routes, worker_routes
from brevi.protocol.errors import ForbiddenError
from brevi.services.assembly import Services

Door = Callable[[Scope, Receive, Send], Awaitable[None]]

OPEN_PATHS = ("/api/health", "/api/worker/demand", "/api/worker/state")
DESKTOP_ORIGIN = "brevi://app"
CORS_HEADERS = {
    "Access-Control-Allow-Origin": DESKTOP_ORIGIN,
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Allow-Methods": "GET, POST, PUT, PATCH, DELETE",
    "Vary": "Origin",
}


def management_door(services: Services, token: str) -> Door:
    app = _management_app(services)

    async def door(scope: Scope, receive: Receive, send: Send) -> None:
        connection: Connection = scope["state"]["connection"]
        query = dict(parse_qsl(scope["query_string"].decode("latin-1")))
        is_operator = scope["state"]["is_operator"] = _presents(token, scope, query)
        if is_operator:
            connection.is_operator = True
            connection.trust(2 * MAX_BODY_BYTES)
        if is_operator and (scope["type"], scope["path"]) == ("websocket", "/ws"):
            await dashboard_socket(services, query, WebSocket(scope, receive, send))
        else:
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
        await send({"type": "websocket.http.response.start", "status": refusal, "headers": []})
        await send({"type": "websocket.http.response.body"})


def _presents(token: str, scope: Scope, query: dict[str, str]) -> bool:
    scheme, _, bearer = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
    presented = bearer.strip() if scheme.lower() == b"bearer" else query.get("token", "").encode()
    return hmac.compare_digest(presented, token.encode())


def _management_app(services: Services) -> QuartTrio:
    app = new_app()
    for routes in (status_routes, ticket_routes, run_routes, task_routes, worker_routes, supervisor_routes):
        app.register_blueprint(routes(services))

    @app.before_request
    async def admit() -> None:
        if request.method == "OPTIONS" or request.path in OPEN_PATHS:
            return
        if not request.scope["state"]["is_operator"]:
            raise ForbiddenError("This needs the host's launch token, which is in server.json, as a bearer token.")
        # Stopping a run or a worker must work with a full disk too.
        if request.method not in ("GET", "HEAD") and not request.path.endswith(("/cancel", "/drain")):
            services.store.require_writable()

    @app.after_request
    async def allow_desktop(response: Response) -> Response:
        if request.headers.get("Origin") == DESKTOP_ORIGIN:
            response.headers.update(CORS_HEADERS)
        return response

    return app
