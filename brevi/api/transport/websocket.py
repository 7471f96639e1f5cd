"""A WebSocket straight on an accepted connection.

Through hypercorn and ASGI, each message costs several task switches, which is more than handling it does. Here one
read yields all the messages that have arrived, and one write carries all that are ready. There is no compression,
which would let a stranger's small message inflate without bound.
"""

from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress

import trio
from websockets.frames import CloseCode, Frame, Opcode
from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key

from brevi.api.transport.asgi import AsgiScope
from brevi.api.transport.connection import STRANGER_BYTES, PeerConnection, acquire_promptly
from brevi.protocol.worker.channel import ChannelClosedError
from brevi.protocol.worker.frames import MAX_MESSAGE_BYTES

READ_BYTES = 128 * 2**10
FRAGMENT_BYTES = 128 * 2**10
CLOSE_SECONDS = 1


class WebSocket:
    """The server's end of one WebSocket. Once it is closed or broken, each call raises ChannelClosedError."""

    def __init__(self, connection: PeerConnection, address: str) -> None:
        self.address = address
        self.heard_at = trio.current_time()
        self._connection = connection
        self._stream = connection.stream
        self._protocol = Protocol(Side.SERVER, max_size=MAX_MESSAGE_BYTES)
        self._bytes_read = 0
        self._messages: deque[str] = deque()
        self._message = bytearray()
        self._writing = trio.Lock()

    async def accept(self, key: bytes) -> None:
        head = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: "
        await self._write(f"{head}{accept_key(key.decode('latin-1'))}\r\n\r\n".encode())

    def trust(self) -> None:
        """Lift a stranger's limits, once the peer has shown a credential in a message."""
        self._connection.trust(0)

    async def send(self, message: bytes) -> None:
        await self.send_all([message])

    async def send_all(self, messages: Iterable[bytes]) -> None:
        self._require_open()
        for message in messages:
            self._protocol.send_text(message)
        await self._flush()

    async def send_in_parts(self, parts: Iterable[bytes]) -> None:
        """Send one message as fragments. The next parts are not asked for until the last have gone out."""
        send_fragment: Callable[[bytes, bool], None] = self._protocol.send_text
        fragment = b""
        for part in parts:
            if len(fragment) > FRAGMENT_BYTES:
                self._require_open()
                send_fragment(fragment, False)
                send_fragment = self._protocol.send_continuation
                fragment = b""
                await self._flush()
            fragment += part
        self._require_open()
        send_fragment(fragment, True)
        await self._flush()

    async def receive(self) -> str:
        while not self._messages:
            await self._read()
        return self._messages.popleft()

    async def receive_all(self) -> Iterable[str]:
        """Every message that has arrived, waiting for the first."""
        while not self._messages:
            await self._read()
        messages = self._messages
        self._messages = deque()
        return messages

    async def close(self) -> None:
        """Close, and wait briefly for the peer's own close: a reset could cost it our last message."""
        with trio.move_on_after(CLOSE_SECONDS), suppress(ChannelClosedError):
            if self._protocol.state is State.OPEN:
                self._protocol.send_close(CloseCode.NORMAL_CLOSURE)
            await self._flush()
            while True:
                await self.receive_all()

    def _require_open(self) -> None:
        if self._protocol.state is not State.OPEN:
            raise ChannelClosedError

    async def _read(self) -> None:
        protocol = self._protocol
        if protocol.close_rcvd or protocol.parser_exc:
            raise ChannelClosedError
        # The library has no documented way to raise its own limit once the peer has shown a credential.
        if self._bytes_read >= STRANGER_BYTES and not self._connection.is_trusted:
            protocol.fail(CloseCode.MESSAGE_TOO_BIG)
            await self._flush()
            raise ChannelClosedError
        try:
            data = await self._stream.receive_some(READ_BYTES)
        except (trio.BrokenResourceError, trio.ClosedResourceError) as error:
            raise ChannelClosedError from error
        if not data:
            raise ChannelClosedError
        self.heard_at = trio.current_time()
        self._bytes_read += len(data)
        protocol.receive_data(data)
        for frame in protocol.events_received():
            if isinstance(frame, Frame) and frame.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
                self._take(frame)
        if protocol.writes:  # a pong, or a close
            await self._flush()

    def _take(self, frame: Frame) -> None:
        """Add a frame to the message that is being put together."""
        if frame.fin and not self._message:
            self._messages.append(str(frame.data, errors="replace"))
            return
        self._message += frame.data
        if frame.fin:
            self._messages.append(self._message.decode(errors="replace"))
            self._message = bytearray()

    async def _flush(self) -> None:
        await acquire_promptly(self._writing)
        try:
            if data := b"".join(self._protocol.data_to_send()):
                await self._write(data)
        finally:
            self._writing.release()

    async def _write(self, data: bytes) -> None:
        try:
            await self._stream.send_all(data)
        except (trio.BrokenResourceError, trio.ClosedResourceError) as error:
            raise ChannelClosedError from error
        except trio.Cancelled:
            self._connection.abort()  # half a frame may have gone out
            raise


SocketHandler = Callable[[WebSocket], Awaitable[None]]


def upgrade(scope: AsgiScope, serve: SocketHandler) -> None:
    """Take a connection from hypercorn, which has checked the handshake, and have `serve` speak WebSocket on it."""
    connection: PeerConnection = scope["state"]["connection"]

    async def hold() -> None:
        socket = WebSocket(connection, scope["client"][0])
        with suppress(ChannelClosedError):
            await socket.accept(dict(scope["headers"]).get(b"sec-websocket-key", b""))
            await serve(socket)
            await socket.close()

    connection.hand_over(hold)
