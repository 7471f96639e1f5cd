"""/api/v1/hooks: deliveries from GitHub and Linear. Nothing in one is believed; it only wakes the pollers."""

import time

from quart import request

from brevi.api.transport.connection import STRANGER_BYTES
from brevi.api.v1.routing import Handler, Route, route
from brevi.integrations.hooks import check_github, check_linear
from brevi.protocol.entity import Answer
from brevi.protocol.problems import ProblemError
from brevi.services.api_assembly import ApiServices

MAX_DELIVERY_BYTES = STRANGER_BYTES - 8 * 2**10  # the rest is for its headers


class Woken(Answer):
    woken: bool = True


class _Hook(Route):
    @property
    def is_write(self) -> bool:
        """It stores nothing, so it needs no token and no Idempotency-Key."""
        return False


def _hook(handler: Handler) -> Route:
    return _Hook(**vars(route("POST", f"/hooks/{handler.__name__.removeprefix('hear_')}", "open")(handler)))


@_hook
async def hear_github(api: ApiServices) -> Woken:
    """Take a GitHub webhook, signed with github.webhookSecret, and poll at once."""
    check_github(api.core.settings.config.github.webhook_secret, request.headers.get, await _body())
    api.core.bells["github"].ring()
    api.core.pull_watch.bell.ring()
    return Woken()


@_hook
async def hear_linear(api: ApiServices) -> Woken:
    """Take a Linear webhook, signed with linear.webhookSecret, and poll at once."""
    check_linear(api.core.settings.config.linear.webhook_secret, request.headers.get, await _body(), time.time())
    api.core.bells["linear"].ring()
    return Woken()


async def _body() -> bytes:
    if (request.content_length or 0) > MAX_DELIVERY_BYTES:
        detail = f"A delivery may have {MAX_DELIVERY_BYTES // 2**10} KiB; the next poll sees this change instead."
        raise ProblemError("too_large", detail)
    return await request.get_data(cache=False, as_text=False, parse_form_data=False)
