"""Doing a write once, for a client that sends it again because the answer was lost."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

import trio
from quart import Response, current_app, request

from brevi.api.http import answer
from brevi.api.management.admission import caller
from brevi.protocol.v1.entity import digest
from brevi.services.access.idempotency import WriteResult
from brevi.services.api_wiring import ApiServices

Handler = Callable[..., Awaitable[Response]]

FINISH_SECONDS = 120


def once_per_key(handler: Handler) -> Handler:
    """A decorator: a request that repeats an earlier one's Idempotency-Key gets that one's answer."""

    @wraps(handler)
    async def handle(**arguments: Any) -> Response:
        key = request.headers.get("Idempotency-Key", "")[:255]
        if not key:
            return await handler(**arguments)
        api: ApiServices = current_app.extensions["brevi"]
        content = await request.get_data(cache=True, as_text=False, parse_form_data=False)
        request_hash = digest(request.path.encode() + content)

        async def write() -> WriteResult:
            body = await (await handler(**arguments)).get_data(as_text=False)
            return WriteResult("", body, body)

        # A client that hangs up is the very one that will ask again, so the write must get as far as its key.
        with trio.fail_after(FINISH_SECONDS, shield=True):
            return answer((await api.idempotency.once(caller(), key, request_hash, write)).body)

    return handle
