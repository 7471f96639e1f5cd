"""The OAuth relay's process: one listener, until a signal."""

from collections.abc import Callable

import httpx
import trio

from brevi.api.oauth_relay import relay_app
from brevi.api.transport.asgi import AsgiScope, Receive, Send
from brevi.api.transport.listener import HttpListener, bind
from brevi.integrations.oauth_relay import OAuthRelay, RelaySettings
from brevi.system.daemon import start_logging, stop_on_signal
from brevi.system.groups import ungrouped


def run_relay(settings: RelaySettings, host: str, port: int, on_ready: Callable[[int], None]) -> None:
    start_logging("relay")
    with ungrouped():
        trio.run(_relay, settings, host, port, on_ready)


async def _relay(settings: RelaySettings, host: str, port: int, on_ready: Callable[[int], None]) -> None:
    bound = bind(host, port, "--port")
    stop = trio.Event()
    async with httpx.AsyncClient() as client, trio.open_nursery() as nursery:
        app = relay_app(OAuthRelay(client, settings))

        async def door(scope: AsgiScope, receive: Receive, send: Send) -> None:
            scope["state"]["connection"].welcome_stranger()  # every caller stays within a stranger's bytes and time
            await app(scope, receive, send)  # type: ignore[arg-type]

        await nursery.start(stop_on_signal, stop)
        on_ready(bound.getsockname()[1])
        nursery.start_soon(HttpListener(bound, door).serve, name="relay listener")
        await stop.wait()
        nursery.cancel_scope.cancel()
