"""The types of ASGI, the interface between a listener and the application behind it."""

from collections.abc import Awaitable, Callable
from typing import Any

AsgiScope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]
Door = Callable[[AsgiScope, Receive, Send], Awaitable[None]]  # an ASGI application that first decides who may pass
