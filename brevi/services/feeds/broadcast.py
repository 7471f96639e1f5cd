"""Pushing changes to dashboards."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import trio

from brevi.protocol.management.live import AlertMessage, RunUpdatedMessage, Update, run_events_json
from brevi.services.feeds.subscriber import Subscriber
from brevi.store.event_log import LogExtent
from brevi.system.reactions import contained
from brevi.system.wakeup import Wakeup

SNAPSHOT_SECONDS = 0.1
SNAPSHOT_BYTES_PER_SECOND = 100_000  # so the list of 500 workers goes out every two seconds at most

Audience = Callable[[Subscriber], bool]


class Broadcast:
    """Sends each change to every connected dashboard. With none connected, nothing is rendered."""

    def __init__(self) -> None:
        self.subscribers: list[Subscriber] = []
        self._stale: dict[str, Callable[[], int]] = {}  # by topic: how to send its snapshot
        self._went_stale = Wakeup()

    @contextmanager
    def subscribe(self, *, is_admin: bool = True, only_held_tickets: bool = False) -> Iterator[Subscriber]:
        subscriber = Subscriber(is_admin=is_admin, only_held_tickets=only_held_tickets)
        self.subscribers.append(subscriber)
        try:
            with subscriber.scope:
                yield subscriber
        finally:
            self.subscribers.remove(subscriber)

    def send(self, render: Callable[[], Update], *, to: Audience | None = None) -> int:
        """Queue a message for every dashboard, or only for those that `to` chooses. Returns its size.

        One that cannot be rendered is logged, and costs its sender nothing.
        """
        message = b""
        subscribers = [*filter(to, self.subscribers)] if to else self.subscribers
        if subscribers:
            with contained("Telling the dashboards of a change"):
                update = render()
                topic = _topic_of(update)
                message = update.to_json()
                for subscriber in subscribers:
                    subscriber.push(topic, message)
        return len(message)

    def send_events(self, run_id: str, log: LogExtent, events: list[bytes], size: int) -> None:
        """Queue the `size` bytes of lines that are about to follow `log`, for the dashboards that follow its run."""
        messages: list[bytes] = []
        for subscriber in self.subscribers:
            if subscriber.follows(run_id) and run_id not in subscriber.missed:
                messages = messages or run_events_json(log.lines + 1, events)
                subscriber.push_events(run_id, log, messages, size)

    def send_snapshot(self, topic: str, render: Callable[[], Update], *, to: Audience | None = None) -> None:
        """Send a message that replaces the last of its topic, so that a burst of changes is rendered once."""
        if self.subscribers:
            self._stale[topic] = partial(self.send, render, to=to)
            self._went_stale.notify()

    async def send_snapshots_forever(self) -> None:
        """Render the stale snapshots. Each topic then rests, and for longer if its snapshot was large."""
        rested_at: dict[str, float] = {}
        while True:
            now = trio.current_time()
            for topic in [topic for topic in self._stale if rested_at.get(topic, now) <= now]:
                size = self._stale.pop(topic)()
                rested_at[topic] = now + max(size / SNAPSHOT_BYTES_PER_SECOND, SNAPSHOT_SECONDS)
            await trio.sleep(SNAPSHOT_SECONDS)
            if not self._stale:
                await self._went_stale.take()


def _topic_of(update: Update) -> str:
    """What a message is about. It outdates every earlier message about the same thing."""
    match update:
        case RunUpdatedMessage(run=run):
            return f"run {run.id}"
        case AlertMessage(alert=alert):
            return f"alert {alert.id}"
    return update.type
