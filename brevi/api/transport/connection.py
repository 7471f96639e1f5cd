"""One accepted TCP connection, with the controls over it that hypercorn does not offer."""

from collections.abc import Awaitable, Callable
from typing import Any

import trio

from brevi.system.wakeup import Wakeup

STRANGER_BYTES = 128 * 2**10
STRANGER_SECONDS = 15
OVERDRAFT_SECONDS = 5


async def acquire_promptly(lock: trio.Lock) -> None:
    """Take a lock for sending. Its own `acquire` would let every other task go first, even when it is free."""
    try:
        lock.acquire_nowait()
    except trio.WouldBlock:
        await lock.acquire()


class PeerConnection:
    """A stream that reads only as much as its peer has been allowed, which bounds memory.

    Hypercorn is given this in place of the real stream. Until it shows a credential the peer is a stranger, with few
    bytes and seconds. `scope` ends the whole connection, and `http_scope` only its HTTP part.
    """

    def __init__(self, stream: trio.SocketStream | trio.SSLStream[trio.SocketStream]) -> None:
        self.is_trusted = False
        self.is_operator = False
        self.scope = trio.CancelScope(relative_deadline=STRANGER_SECONDS)
        self.http_scope = trio.CancelScope()
        self.successor: Callable[[], Awaitable[None]] | None = None
        self.stream = stream
        self._allowance = STRANGER_BYTES
        self._allowed = Wakeup()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def trust(self, allowance: int) -> None:
        """Let a peer that has shown a credential stay, and send `allowance` more bytes."""
        if not self.is_trusted:
            self.is_trusted = True
            self.scope.deadline = float("inf")
        self._allowance = allowance
        self._allowed.notify()

    def welcome_stranger(self) -> None:
        """Renew a stranger's bytes and seconds, because a whole request of its has arrived."""
        if not self.is_trusted:
            self._allowance = STRANGER_BYTES
            self.scope.relative_deadline = STRANGER_SECONDS

    async def receive_some(self, max_bytes: int) -> bytes | bytearray:
        if self._allowance <= 0:
            with trio.move_on_after(OVERDRAFT_SECONDS if self.is_trusted else 1):
                await self._allowed.until(lambda: self._allowance > 0)
            if self._allowance <= 0:
                self.abort()
        data = await self.stream.receive_some(max_bytes)
        self._allowance -= len(data)
        return data

    def hand_over(self, successor: Callable[[], Awaitable[None]]) -> None:
        """Stop speaking HTTP, and leave the stream open for `successor`."""
        self.successor = successor
        self.http_scope.cancel()

    def abort(self) -> None:
        """End at once, whatever is unsent."""
        stream = self.stream
        (stream.transport_stream if isinstance(stream, trio.SSLStream) else stream).socket.close()
        self.scope.cancel()
