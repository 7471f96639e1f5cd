"""Accepting connections and handing each to hypercorn, under a cancel scope of its own."""

import errno
import logging
import os
import socket
import ssl
from math import inf
from typing import Any, cast

import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.events import Closed, Event, RawData, Updated
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext

from brevi.api.transport.asgi import Door
from brevi.api.transport.connection import PeerConnection, acquire_promptly
from brevi.protocol.errors import InvalidError

log = logging.getLogger(__name__)

MAX_STRANGERS = 1024
IDLE_SECONDS = 300


def bind(host: str, port: int, setting: str) -> socket.socket:
    """A listening socket. `setting` names what the person should change if the address cannot be used."""
    try:
        if host == "::":
            return socket.create_server((host, port), family=socket.AF_INET6, dualstack_ipv6=True, backlog=1024)
        return socket.create_server((host, port), family=socket.getaddrinfo(host, port)[0][0], backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InvalidError(
                f"Port {port} is in use; stop what holds it, or choose another with {setting}."
            ) from error
        cause = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise InvalidError(
            f"Cannot listen on {host} port {port} ({cause}); check the address and {setting}."
        ) from error


class HttpListener:
    """Serves one listening socket, and passes every request to `door`."""

    def __init__(self, bound: socket.socket, door: Door, tls: ssl.SSLContext | None = None) -> None:
        self.connections: dict[PeerConnection, None] = {}  # oldest first
        self.operator_visits = 0  # connections that showed the launch token, and have ended
        self._bound = bound
        self._app = ASGIWrapper(cast(Any, door))
        self._tls = tls
        self._context = WorkerContext(None)
        self._config = Config.from_mapping(
            errorlog=log,
            include_server_header=False,
            keep_alive_max_requests=2**31,
            max_app_queue_size=64,
        )

    async def serve(self) -> None:
        await trio.serve_listeners(self._hold, [trio.SocketListener(trio.socket.from_stdlib_socket(self._bound))])

    async def _hold(self, plain: trio.SocketStream) -> None:
        """Serve one connection to its end: HTTP, and then a WebSocket if it becomes one."""
        self._make_room()
        connection = PeerConnection(
            trio.SSLStream(plain, self._tls, server_side=True, https_compatible=True) if self._tls else plain
        )
        self.connections[connection] = None
        server = _Server(self._app, self._config, self._context, connection)
        try:
            with connection.scope:
                with connection.http_scope:
                    await server.run()
                if connection.successor:
                    await connection.successor()
        except Exception:
            log.exception("A connection failed")
        finally:
            del self.connections[connection]
            self.operator_visits += connection.is_operator
            connection.abort()

    def _make_room(self) -> None:
        """Drop the oldest strangers once there are too many, so that they cannot keep anyone else out."""
        if len(self.connections) >= MAX_STRANGERS:
            strangers = [connection for connection in self.connections if not connection.is_trusted]
            for connection in strangers[: 1 - MAX_STRANGERS]:
                connection.abort()


def _is_head_of_whole_answer(data: bytes) -> bool:
    """Is this the head of a successful HTTP/1.1 answer of a known length, as opposed to a stream's or a socket's?"""
    return data.startswith(b"HTTP/1.1 200 ") and b"\r\ncontent-length: " in data


class _Server(TCPServer):
    """Hypercorn's handler of one connection, with its time-outs and its sends put under our cancel scopes."""

    def __init__(self, app: ASGIWrapper, config: Config, context: WorkerContext, connection: PeerConnection) -> None:
        super().__init__(app, config, context, {"connection": connection}, cast(Any, connection))
        self._connection = connection
        self._head = b""  # of an answer, not yet sent

    async def protocol_send(self, event: Event) -> None:
        if isinstance(event, Updated):  # a deadline, where hypercorn would start a task for each request
            self._connection.http_scope.relative_deadline = IDLE_SECONDS if event.idle else inf
        elif not isinstance(event, RawData):
            await super().protocol_send(event)
        elif not self._head and _is_head_of_whole_answer(event.data):
            self._head = event.data  # its body or its end comes next, and one send costs both sides less than two
        elif data := self._head + event.data:
            self._head = b""
            await self._write(data)

    async def _write(self, data: bytes) -> None:
        """Send, cancellably. Hypercorn shields its send, so a peer that stopped reading could hold up any cancel."""
        # A WebSocket takes the stream over by cancelling HTTP. That cancel must not reach the `abort` below.
        await trio.lowlevel.checkpoint_if_cancelled()
        await acquire_promptly(self.send_lock)
        try:
            await self._connection.stream.send_all(data)
        except (trio.BrokenResourceError, trio.ClosedResourceError):
            await self.protocol.handle(Closed())
        except trio.Cancelled:
            self._connection.abort()  # half a message may have gone out
            raise
        finally:
            self.send_lock.release()

    async def _idle_timeout(self) -> None:
        """Do nothing, since the connection's scopes have the deadlines."""

    async def _close(self) -> None:
        """Close the stream, unless a WebSocket is taking it over."""
        if not self._connection.successor:
            await super()._close()
