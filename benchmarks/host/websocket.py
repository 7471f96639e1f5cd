"""A WebSocket client that sends frames made beforehand, so that a load costs the driver little more than its bytes."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress

import trio
from websockets.client import ClientProtocol
from websockets.frames import DATA_OPCODES, Frame, Opcode
from websockets.protocol import State
from websockets.uri import parse_uri

READ_BYTES = 2**18


def frame_of(message: bytes) -> bytes:
    """A text message as it goes over the wire."""
    return Frame(Opcode.TEXT, message).serialize(mask=True)


class WebSocket:
    """The client's end of one connection. Once that has ended, sending does nothing and `messages` stops."""

    def __init__(self, stream: trio.SocketStream, url: str) -> None:
        self.is_open = True
        self._stream = stream
        self._protocol = ClientProtocol(parse_uri(url), max_size=None)
        self._writing = trio.Lock()

    @classmethod
    async def connect(cls, port: int, path: str) -> "WebSocket":
        socket = cls(await trio.open_tcp_stream("127.0.0.1", port), f"ws://127.0.0.1:{port}{path}")
        await socket._shake_hands()
        return socket

    async def send(self, message: dict[str, object]) -> None:
        await self.send_frames(frame_of(json.dumps(message).encode()))

    async def send_frames(self, frames: bytes) -> None:
        async with self._writing:
            with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
                await self._stream.send_all(frames)

    async def messages(self) -> AsyncIterator[bytes]:
        """Each message from the host. Nothing is read from the socket while the caller is busy with one."""
        parts = []
        while True:
            for frame in self._protocol.events_received():
                if isinstance(frame, Frame) and frame.opcode in DATA_OPCODES:
                    parts.append(frame.data)
                    if frame.fin:
                        yield b"".join(parts)
                        parts.clear()
            data = await self._receive()
            if not data:
                return
            self._protocol.receive_data(data)

    def close(self) -> None:
        self.is_open = False
        self._stream.socket.close()

    async def _receive(self) -> bytes:
        """The next bytes, or none once the connection has ended."""
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError):
            if data := await self._stream.receive_some(READ_BYTES):
                return bytes(data)
        self.close()
        return b""

    async def _shake_hands(self) -> None:
        protocol = self._protocol
        protocol.send_request(protocol.connect())
        await self.send_frames(b"".join(protocol.data_to_send()))
        while protocol.state is State.CONNECTING:
            data = await self._receive()
            protocol.receive_data(data)
            if not data or protocol.handshake_exc:
                raise ConnectionError(f"The host refused a WebSocket ({protocol.handshake_exc}).")
