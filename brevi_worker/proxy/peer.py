"""One HTTP/1.1 connection over a Trio stream, for both sides of the proxies."""

from collections.abc import Iterable

import h11
import trio

MAX_HEAD_BYTES = 64 * 2**10
CHUNK_BYTES = 64 * 2**10

Headers = list[tuple[bytes, bytes]]

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer upgrade expect".split()
)


class RequestRefusedError(Exception):
    """The request gets this status and this sentence instead of an answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Peer:
    """Our end of one HTTP/1.1 connection, as its client or its server."""

    def __init__(self, stream: trio.abc.Stream, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.stream = stream
        self.state = h11.Connection(role, max_incomplete_event_size=MAX_HEAD_BYTES)

    async def receive(self) -> object:
        while (event := self.state.next_event()) is h11.NEED_DATA:
            if self.state.they_are_waiting_for_100_continue:
                await self.send(h11.InformationalResponse(status_code=100, headers=[]))
            self.state.receive_data(bytes(await self.stream.receive_some(CHUNK_BYTES)))
        return event

    async def receive_response(self) -> h11.Response:
        while isinstance(event := await self.receive(), h11.InformationalResponse):
            pass
        if not isinstance(event, h11.Response):
            raise h11.RemoteProtocolError("the connection closed before an answer")
        return event

    async def receive_body(self) -> bytes | None:
        """The next piece of the body, or None at its end."""
        event = await self.receive()
        return bytes(event.data) if isinstance(event, h11.Data) else None

    async def send(self, *events: h11.Event) -> None:
        await self.stream.send_all(b"".join(self.state.send(event) or b"" for event in events))

    async def respond(self, status: int, headers: Headers, body: bytes) -> None:
        head = h11.Response(status_code=status, headers=[*headers, (b"content-length", b"%d" % len(body))])
        await self.send(head, h11.Data(data=body), h11.EndOfMessage())


def end_to_end(headers: Iterable[tuple[bytes, bytes]], *, without: Iterable[bytes] = ()) -> Headers:
    """The headers that a proxy passes on."""
    lowered = [(name.lower(), value) for name, value in headers]
    dropped = {*_HOP_BY_HOP, *without}
    if any(name == b"transfer-encoding" for name, _ in lowered):
        dropped.add(b"content-length")  # given both, the next hop might end the message elsewhere than we do
    return [(name, value) for name, value in lowered if name not in dropped]


def retry_after(headers: Iterable[tuple[bytes, bytes]]) -> float | None:
    """The seconds that an answer asks to be left alone for. None if it does not say, or gives a date."""
    values = (value for name, value in headers if name.lower() == b"retry-after")
    return next((float(value) for value in values if value.isdigit() and len(value) < 10), None)
