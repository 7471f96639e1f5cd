"""What one dashboard has yet to be sent. Nobody waits for a dashboard, and little is held for one."""

import trio

from brevi.store.event_log import LogExtent, Place
from brevi.system.wakeup import Wakeup

MAX_QUEUED_BYTES = 8 * 2**20  # more than a flood piles up for a dashboard that keeps pace
MAX_NEWEST_BYTES = 32 * 2**20
MAX_MISSED_RUNS = 10_000


class Subscriber:
    """One dashboard's queue, which has every message in order for as long as the dashboard keeps up.

    Once the queue is full, only the newest message of each topic is kept, and of a run's events only where they
    stopped: the run's log has the rest. If even that grows too large, `scope` is cancelled.
    """

    def __init__(self, *, is_admin: bool, only_held_tickets: bool) -> None:
        self.is_admin = is_admin
        self.only_held_tickets = only_held_tickets
        self.run_ids: set[str] = set()  # empty means every run
        self.missed: dict[str, Place] = {}  # by run whose events are not being queued: where in its log they stopped
        self.scope = trio.CancelScope()
        self._queue: list[bytes] = []
        self._queued_bytes = 0
        self._newest: dict[str, bytes] = {}  # by topic
        self._newest_bytes = 0
        self._filled = Wakeup()

    def follows(self, run_id: str) -> bool:
        return not self.run_ids or run_id in self.run_ids

    def forget_unfollowed(self) -> None:
        """Owe the dashboard no missed events of the runs that it has stopped following."""
        self.missed = {run_id: place for run_id, place in self.missed.items() if self.follows(run_id)}

    def push(self, topic: str, message: bytes) -> None:
        """Add a message that outdates any earlier one of its topic."""
        if self._queued_bytes <= MAX_QUEUED_BYTES:
            self._enqueue([message], len(message))
            return
        self._newest_bytes += len(message) - len(self._newest.get(topic, b""))
        self._newest[topic] = message
        if self._newest_bytes > MAX_NEWEST_BYTES:
            self.scope.cancel()

    def push_events(self, run_id: str, log: LogExtent, messages: list[bytes], size: int) -> None:
        """Add the messages of the `size` bytes of lines that are about to follow `log`. The run is not in `missed`."""
        if self._queued_bytes <= MAX_QUEUED_BYTES:
            self._enqueue(messages, size)
            return
        self.missed[run_id] = Place(log.lines, log.size)
        if len(self.missed) > MAX_MISSED_RUNS:
            self.scope.cancel()

    async def take(self) -> list[bytes]:
        """Take all the messages. It waits for the first, unless there are missed events to send instead."""
        await self._filled.until(lambda: self._queue or self.missed)
        messages = [*self._queue, *self._newest.values()]
        self._queue = []
        self._queued_bytes = 0
        self._newest = {}
        self._newest_bytes = 0
        return messages

    def _enqueue(self, messages: list[bytes], size: int) -> None:
        self._queue += messages
        self._queued_bytes += size
        self._filled.notify()
