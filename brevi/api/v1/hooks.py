"""/api/v1/hooks: the connected services' webhooks. Nothing in one is believed; it only wakes the pollers."""

import time

from quart import request

from brevi.api.transport.connection import STRANGER_BYTES
from brevi.api.v1.routing import Route, route
from brevi.integrations.connector import TokenConnector
from brevi.integrations.hooks import HookRequest
from brevi.integrations.registry import CONNECTORS
from brevi.protocol.errors import ForbiddenError
from brevi.protocol.v1.entity import Answer
from brevi.protocol.v1.problems import ProblemError
from brevi.services.api_wiring import ApiServices

MAX_DELIVERY_BYTES = STRANGER_BYTES - 8 * 2**10  # the rest is for its headers


class Woken(Answer):
    """The answer to a delivery that was accepted."""

    woken: bool = True


class _Hook(Route):
    """A route that a service calls, and signs."""

    @property
    def is_write(self) -> bool:
        """False: a delivery stores nothing, so it needs no token and no Idempotency-Key."""
        return False


def _hook(name: str, title: str) -> Route:
    """The route for one connector's deliveries."""

    async def hear(api: ApiServices) -> Woken:
        return await _hear(api, name)

    # openapi.json takes the operation's id and description from these.
    hear.__name__ = f"hear_{name}"
    hear.__doc__ = f"Take a {title} webhook, signed with {name}.webhookSecret, and poll at once."
    return _Hook(**vars(route("POST", f"/hooks/{name}", "open")(hear)))


async def hear_forge(api: ApiServices, forge: str) -> Woken:
    """Take a webhook of one of the `forges`, signed with forges.{forge}.webhookSecret, and poll at once."""
    return await _hear(api, forge)


ROUTES = [
    *(_hook(each.name, each.title) for each in CONNECTORS if issubclass(each, TokenConnector)),
    _Hook(**vars(route("POST", "/hooks/{forge}", "open")(hear_forge))),
]


async def _hear(api: ApiServices, name: str) -> Woken:
    body = await _body()
    account = api.core.accounts.by_name.get(name)
    if account is None:  # refused like one with no secret, so that a stranger learns no names
        raise ForbiddenError(f"These deliveries are off; set forges.{name[:40]}.webhookSecret to take them.")
    account.connector.check_webhook(HookRequest(request.headers.get, body, time.time()))
    api.core.triggers[name].ring()
    api.core.watch_triggers[name].ring()
    return Woken()


async def _body() -> bytes:
    if (request.content_length or 0) > MAX_DELIVERY_BYTES:
        detail = f"A delivery may have {MAX_DELIVERY_BYTES // 2**10} KiB; the next poll sees this change instead."
        raise ProblemError("too_large", detail)
    return await request.get_data(cache=False, as_text=False, parse_form_data=False)
