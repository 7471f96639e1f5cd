"""The sending half of one worker's connection."""

import trio

from brevi.protocol.base import Shape
from brevi.protocol.worker.channel import InboundChannel
from brevi.system.clock import timestamp
from brevi.system.wakeup import Wakeup

MAX_QUEUED_FRAMES = 8192
SHORT_QUEUE_FRAMES = 16
FAREWELL_SECONDS = 1


class WorkerConnection:
    """One worker's queue of outgoing frames, and the scope that its connection lives in."""

    def __init__(self, channel: InboundChannel) -> None:
        self.address = channel.address
        self.connected_at = timestamp()
        self.scope = trio.CancelScope()
        self.is_open = True
        self.is_refusing = False  # it rejected a dispatch, so it gets no more until its next heartbeat
        self.problem: str | None = None  # why the worker takes no work, as it last said
        self._channel = channel
        self._queue: list[bytes] = []
        self._changed = Wakeup()
        self._sent = Wakeup()

    def send(self, frame: Shape) -> None:
        """Queue a frame without waiting. A worker that lets the queue fill is hung up on."""
        if len(self._queue) >= MAX_QUEUED_FRAMES:
            self.close()  # it has stopped reading
        elif self.is_open:
            self._queue.append(frame.to_json())
            self._changed.notify()

    async def room(self) -> None:
        """Wait until the queue is short."""
        await self._sent.until(lambda: len(self._queue) < SHORT_QUEUE_FRAMES)

    def close(self, farewell: Shape | None = None) -> None:
        """Drop what is queued and hang up, after a moment for the `farewell` to go out."""
        self._queue.clear()
        if farewell:
            self.send(farewell)
        self.is_open = False
        self.scope.deadline = trio.current_time() + (FAREWELL_SECONDS if farewell else 0)

    async def write(self) -> None:
        """Send what is queued, until the connection is closed."""
        while self.is_open or self._queue:
            if not self._queue:
                await self._changed.take()
            else:
                frames = self._queue
                self._queue = []
                self._sent.notify()
                await self._channel.send_all(frames)
        self.scope.cancel()
