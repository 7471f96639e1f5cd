"""What a browser gets outside /api."""

from quart_trio import QuartTrio

from brevi.api.http import new_app
from brevi.api.sockets import Scope

LOOPBACK_NAMES = (b"127.0.0.1", b"localhost", b"[::1]")


def is_foreign(scope: Scope) -> bool:
    """A site can point its own name at 127.0.0.1, but the browser then still sends that name."""
    host: bytes = dict(scope["headers"]).get(b"host", b"").lower()
    return host not in LOOPBACK_NAMES and host.rpartition(b":")[0] not in LOOPBACK_NAMES


def shell_app(token: str) -> QuartTrio:
    return new_app()
