"""The routes that describe the others, which need no token."""

from functools import cache

from pydantic_core import to_json
from quart import Response, request
from quart_trio.wrappers import TrioResponse

from brevi import __version__
from brevi.api.v1 import events, fleet, hooks, run_output, runs, stats, tasks, tokens, train, webhooks
from brevi.api.v1.routing import BASE, Route, route
from brevi.protocol.errors import NotFoundError
from brevi.protocol.v1.entity import digest
from brevi.protocol.v1.problems import KINDS
from brevi.protocol.v1.scopes import SCOPES
from brevi.protocol.v1.timeline import EVENT_TYPES
from brevi.protocol.v1.views import AuthMode, Manifest, ProblemKind, RateLimits
from brevi.rules.lifecycle.tasks import STATES
from brevi.services.access.rate_limits import MAX_OPEN_REQUESTS
from brevi.services.api_wiring import ApiServices


def all_routes() -> list[Route]:
    """Every route of /api/v1, in the order of openapi.json."""
    modules = (tasks, runs, run_output, stats, train, fleet, events, webhooks, tokens)
    declared = [value for module in modules for value in vars(module).values() if isinstance(value, Route)]
    return [get_manifest, get_openapi, explain_error, *declared, *hooks.ROUTES]


@route("GET", "", "open")
async def get_manifest(api: ApiServices) -> Manifest:
    """Read what this API can do."""
    per_minute = api.core.settings.config.api.requests_per_minute
    return Manifest(
        name="brevi",
        version="v1",
        host_version=__version__,
        auth=AuthMode(mode="bearer", scopes=[*SCOPES]),
        rate_limits=RateLimits(per="token", requests_per_minute=per_minute, open_requests=MAX_OPEN_REQUESTS),
        entities={each.entity: f"{BASE}/{each.entity}" for each in all_routes() if each.access != "open"},
        event_types=[*EVENT_TYPES],
        task_transitions={status: [*state.moves] for status, state in STATES.items()},
        openapi_url=BASE + get_openapi.path,
    )


@route("GET", "/openapi.json", "open")
async def get_openapi() -> Response:
    """Read this document."""
    response = TrioResponse(_document(), content_type="application/json")
    response.set_etag(digest(_document()))
    return await response.make_conditional(request)


@route("GET", "/errors/{code}", "open")
async def explain_error(code: str) -> ProblemKind:
    """Read what an error's code means. Each `docs_url` leads here."""
    if code not in KINDS:
        raise NotFoundError(f"There is no such error code; the codes are {', '.join(KINDS)}.")
    return ProblemKind(code=code, **KINDS[code]._asdict())


@cache
def _document() -> bytes:
    from brevi.api.v1.openapi import document  # most hosts are never asked for it

    return to_json(document(all_routes()))
