"""An HTTP client on h11 alone. With httpx, a request would cost the driver about as much as it costs the host."""

import json
import secrets
from typing import Any

import h11
import trio

READ_BYTES = 2**20
MAX_CONNECTIONS = 60  # the host refuses a token that has many more


class HttpClient:
    """Requests to the host with one token, over as many kept connections as are needed at once."""

    def __init__(self, port: int, token: str) -> None:
        self._port = port
        self._headers = [("Host", f"127.0.0.1:{port}"), ("Authorization", f"Bearer {token}")]
        self._idle: list[tuple[trio.SocketStream, h11.Connection]] = []
        self._turns = trio.Semaphore(MAX_CONNECTIONS)

    async def get(self, path: str) -> Any:
        return json.loads(await self.request("GET", path))

    async def post(self, path: str, body: object = None) -> Any:
        return json.loads(await self.request("POST", path, body))

    async def request(self, method: str, path: str, body: object = None) -> bytes:
        """The body of the answer. Raises RuntimeError unless that is a success."""
        async with self._turns:
            stream, connection = self._idle.pop() if self._idle else await self._connect()
            try:
                await stream.send_all(self._encode(connection, method, path, body))
                status, content = await _read_answer(stream, connection)
            except BaseException:
                stream.socket.close()
                raise
            connection.start_next_cycle()
            self._idle.append((stream, connection))
        if status >= 300:
            raise RuntimeError(f"{method} {path} was answered with {status}: {content[:500]!r}")
        return content

    def close(self) -> None:
        """Close the kept connections. A later request opens a new one."""
        for stream, _ in self._idle:
            stream.socket.close()
        self._idle.clear()

    async def _connect(self) -> tuple[trio.SocketStream, h11.Connection]:
        return await trio.open_tcp_stream("127.0.0.1", self._port), h11.Connection(h11.CLIENT)

    def _encode(self, connection: h11.Connection, method: str, path: str, body: object) -> bytes:
        headers = self._headers
        content = b""
        if body is not None:
            content = json.dumps(body).encode()
            headers = [
                *headers,
                ("Content-Type", "application/json"),
                ("Content-Length", str(len(content))),
                ("Idempotency-Key", secrets.token_hex(16)),
            ]
        head = connection.send(h11.Request(method=method, target=path, headers=headers))
        return head + connection.send(h11.Data(content)) + connection.send(h11.EndOfMessage())


async def _read_answer(stream: trio.SocketStream, connection: h11.Connection) -> tuple[int, bytes]:
    status = 0
    parts = []
    while True:
        match connection.next_event():
            case h11.NEED_DATA:
                connection.receive_data(await stream.receive_some(READ_BYTES))
            case h11.Response(status_code=status):
                pass
            case h11.Data(data=data):
                parts.append(data)
            case h11.EndOfMessage():
                return status, b"".join(parts)
