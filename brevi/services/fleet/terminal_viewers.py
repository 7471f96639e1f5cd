"""One client's view of a terminal session."""

from collections import deque
from contextlib import suppress
from typing import Annotated

import trio
from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from brevi.protocol.base import DEFERRED
from brevi.protocol.management.terminals import TerminalInput, TerminalResize
from brevi.protocol.worker.channel import Channel
from brevi.system.wakeup import Wakeup

MAX_BEHIND_CHARS = 2**20
FAREWELL_SECONDS = 2

ViewerRequest = TerminalInput | TerminalResize
_REQUEST: TypeAdapter[ViewerRequest] = TypeAdapter(
    Annotated[ViewerRequest, Field(discriminator="type")], config=DEFERRED
)


class OutputBuffer:
    """The newest `limit` characters of a terminal's output."""

    def __init__(self, limit: int) -> None:
        self.pieces: deque[str] = deque()
        self._limit = limit
        self._size = 0

    def add(self, data: str) -> None:
        self.pieces.append(data[-self._limit :])
        self._size += len(self.pieces[-1])
        while self._size > self._limit:
            self._size -= len(self.pieces.popleft())

    def take(self) -> str:
        data = "".join(self.pieces)
        self._size = 0
        self.pieces.clear()
        return data


class TerminalViewer:
    """One client of a terminal.

    If it falls behind it skips ahead, so it holds nobody up and its Ctrl-C gets through.
    """

    def __init__(self, channel: Channel) -> None:
        self.scope = trio.CancelScope()
        self._channel = channel
        self._output = OutputBuffer(MAX_BEHIND_CHARS)
        self._farewell: bytes | None = None
        self._changed = Wakeup()

    def show(self, data: str) -> None:
        if data:
            self._output.add(data)
            self._changed.notify()

    def end(self, message: dict[str, object]) -> None:
        """Send this last message, and hang up soon whether or not the client takes it."""
        self._farewell = to_json(message)
        self.scope.deadline = trio.current_time() + FAREWELL_SECONDS
        self._changed.notify()

    async def write(self) -> None:
        """Send the output as it comes, and return once the last message is sent."""
        while True:
            await self._changed.until(lambda: self._output.pieces or self._farewell)
            if data := self._output.take():
                await self._channel.send(to_json({"type": "data", "data": data}))
            elif self._farewell:
                return await self._channel.send(self._farewell)

    async def next_request(self) -> ViewerRequest:
        """The client's next input or resize. Anything else is ignored."""
        while True:
            with suppress(ValidationError):
                return _REQUEST.validate_json(await self._channel.receive())
