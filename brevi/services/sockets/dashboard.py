"""One dashboard's live connection."""

from collections.abc import Iterator
from contextlib import suppress

import trio
from pydantic import ValidationError

from brevi.protocol.management.live import (
    HelloMessage,
    SubscriptionRequest,
    batch_json,
    hello_json,
    run_events_json,
    status_field,
)
from brevi.protocol.worker.channel import Channel, ChannelClosedError, InboundChannel
from brevi.services.feeds.subscriber import Subscriber
from brevi.services.runs.history import History
from brevi.services.wiring import Services
from brevi.store.tables.runs import newest_runs

MAX_SUBSCRIPTIONS = 1000
MAX_BATCH_MESSAGES = 256
# A write costs far more than the bytes in it. So all dashboards together get about this many small ones.
SMALL_WRITES_PER_SECOND = 400
SMALL_WRITE_BYTES = 64 * 2**10
# Dashboards share their queued messages, but each write makes a copy. All their writes together hold about this much.
WRITING_BYTES = 4 * 2**20
COMMIT_PAUSE_SECONDS = 0.02


async def serve_dashboard(
    services: Services,
    channel: InboundChannel,
    *,
    batches: bool,
    newest: int | None,
    is_admin: bool,
    only_held_tickets: bool = False,
) -> None:
    """Send a dashboard the host's state, then every change, until either side hangs up."""
    try:
        with services.broadcast.subscribe(is_admin=is_admin, only_held_tickets=only_held_tickets) as subscriber:
            # Whatever the stored runs do not show yet is then in the subscriber's queue.
            await services.store.caught_up()
            await channel.send_in_parts(_hello(services, subscriber, newest))
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_pump, services, subscriber, channel, batches)
                await _read(subscriber, channel)
    except* ChannelClosedError:
        pass


def _hello(services: Services, subscriber: Subscriber, newest: int | None) -> Iterator[bytes]:
    """The parts of the first message, with the `newest` runs and the unfinished ones, or with all."""
    statuses = {status_field(name): account.status for name, account in services.accounts.by_name.items()}
    state = {
        "tickets": services.tickets.listing(only_held=subscriber.only_held_tickets),
        "config": services.settings.shown(is_admin=subscriber.is_admin),
        "alerts": [*services.alerts.standing.values()],
        "workers": services.roster.listing().workers,
    }
    pages = newest_runs(services.store, newest, with_unfinished=True)
    return hello_json(HelloMessage.model_validate(state | statuses), pages)


async def _pump(services: Services, subscriber: Subscriber, channel: InboundChannel, batches: bool) -> None:
    """Send what is queued for the dashboard and what it has missed, in batches if it takes them."""
    while True:
        messages = await subscriber.take()
        if subscriber.missed:
            messages += _take_missed_events(services.history, subscriber)
        if not messages:  # what it has missed is not on disk yet
            await trio.sleep(COMMIT_PAUSE_SECONDS)
            continue
        dashboards = len(services.broadcast.subscribers)
        size = sum(map(len, messages))
        if len(messages) == 1:
            await channel.send_all(messages)
        else:
            per_write = max(len(messages) * WRITING_BYTES // dashboards // size, 1)
            for group in _groups(messages, per_write):
                await channel.send_all(map(batch_json, _groups(group, MAX_BATCH_MESSAGES)) if batches else group)
        if dashboards > 1 and size < SMALL_WRITE_BYTES and not subscriber.missed:
            await trio.sleep((dashboards - 1) / SMALL_WRITES_PER_SECOND)


def _groups(messages: list[bytes], count: int) -> Iterator[list[bytes]]:
    return (messages[start : start + count] for start in range(0, len(messages), count))


def _take_missed_events(history: History, subscriber: Subscriber) -> list[bytes]:
    """The next of one run's events that the dashboard has missed, from its log. The runs take turns."""
    run_id = next(iter(subscriber.missed))
    start = subscriber.missed.pop(run_id)
    lines, rest = history.read_on(run_id, start)
    if rest:
        subscriber.missed[run_id] = rest
    return run_events_json(start.lines + 1, lines)


async def _read(subscriber: Subscriber, channel: Channel) -> None:
    """Follow the dashboard's requests for which runs' events it gets."""
    while True:
        with suppress(ValidationError):
            request = SubscriptionRequest.model_validate_json(await channel.receive())
            if request.type == "unsubscribe":
                subscriber.run_ids.discard(request.run_id)
            elif len(subscriber.run_ids) < MAX_SUBSCRIPTIONS:
                subscriber.run_ids.add(request.run_id)
            subscriber.forget_unfollowed()
