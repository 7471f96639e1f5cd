"""The application, with what applies to every request: the rate limit and the log."""

import logging
from functools import partial

from quart import Response, g, request
from quart_trio import QuartTrio

from brevi.api.http import new_app
from brevi.api.origins import CORS_HEADERS, DESKTOP_ORIGIN
from brevi.api.v1.discovery import all_routes
from brevi.api.v1.problems import answer_problem
from brevi.api.v1.routing import BASE
from brevi.api.v1.serving import leaves_body_unread, serve
from brevi.protocol.errors import ForbiddenError
from brevi.protocol.v1.problems import ProblemError
from brevi.services.access.callers import Caller
from brevi.services.access.rate_limits import MAX_OPEN_REQUESTS, WINDOW_SECONDS, RateVerdict
from brevi.services.api_wiring import ApiServices

log = logging.getLogger(__name__)

OPERATOR_FACTOR = 1000  # the dashboard and every command share the launch token
PERSON_FACTOR = 10  # a person's tabs share their session
DESKTOP_HEADERS = CORS_HEADERS | {
    "Access-Control-Allow-Headers": "Authorization, *",
    "Access-Control-Expose-Headers": "*",
}


def v1_app(api: ApiServices) -> QuartTrio:
    app = new_app(answer_problem)
    app.url_map.strict_slashes = False
    for route in all_routes():
        rule = BASE + route.path.replace("{", "<").replace("}", ">")
        app.add_url_rule(rule, route.handler.__name__, partial(serve, api, route), methods=[route.method])
    app.before_request(partial(_admit, api))
    app.after_request(_finish)
    return app


async def _admit(api: ApiServices) -> None:
    """Count the request against its caller's quota. Refuse it if that is spent, or if another site's page sent it."""
    caller: Caller | None = request.scope["state"]["caller"]
    quota = api.core.settings.config.api.requests_per_minute * _share_of(caller)
    g.allowance = api.limiter.spend(_account_of(caller), quota)
    if not g.allowance.is_granted:
        raise ProblemError("rate_limited", f"The limit is {quota} requests a minute.")
    if caller and not caller.is_operator and len(caller.requests) > MAX_OPEN_REQUESTS:
        raise ProblemError("rate_limited", f"A token may have {MAX_OPEN_REQUESTS} requests and streams open at once.")
    if request.scope["state"].get("is_foreign"):
        raise ForbiddenError("This listener answers only at its own address, and not to other sites' pages.")


def _share_of(caller: Caller | None) -> int:
    """How many times a token's quota the caller has."""
    if caller and caller.is_operator:
        return OPERATOR_FACTOR
    return PERSON_FACTOR if caller and caller.role else 1


async def _finish(response: Response) -> Response:
    """Add the headers that every answer has, and log the request."""
    allowance: RateVerdict = g.allowance
    response.headers["RateLimit-Policy"] = f'"default";q={allowance.quota};w={WINDOW_SECONDS}'
    response.headers["RateLimit"] = f'"default";r={allowance.remaining};t={allowance.reset_seconds}'
    response.headers["Cache-Control"] = "no-store"
    if leaves_body_unread():  # hypercorn may then take no more requests on this connection, and does not say so
        response.headers["Connection"] = "close"
    if response.status_code == 429:
        response.headers["Retry-After"] = str(1 if allowance.is_granted else allowance.reset_seconds)
    if request.headers.get("Origin") == DESKTOP_ORIGIN:
        response.headers.update(DESKTOP_HEADERS)
    _log_request(response.status_code, allowance)
    return response


def _log_request(status: int, allowance: RateVerdict) -> None:
    caller: Caller | None = request.scope["state"]["caller"]
    # The dashboard would drown out the agents, and a stranger past its limit could fill the disk.
    is_notable = caller.token is not None if caller else allowance.is_granted
    level = logging.INFO if is_notable else logging.DEBUG
    log.log(level, "%s from %s: %s %.200r %d", caller or "no token", _address(), request.method, request.path, status)


def _account_of(caller: Caller | None) -> str:
    return (caller.id or "operator") if caller else _address()


def _address() -> str:
    return (request.scope["client"] or ("",))[0]
