"""One dashboard's live connection."""

from contextlib import suppress
from typing import Literal

import trio
from pydantic import ValidationError

from brevi.protocol.base import Identifier, Shape
from brevi.protocol.channel import Channel, ChannelClosedError, InboundChannel
from brevi.services.feeds.broadcast import Subscriber
from brevi.services.wiring import Services
from brevi.store.runs import newest_runs

MAX_SUBSCRIPTIONS = 1000
MAX_BATCH_MESSAGES = 256


class _Request(Shape):
    type: Literal["subscribe", "unsubscribe"]
    run_id: Identifier


async def serve_dashboard(services: Services, channel: InboundChannel, *, batches: bool, newest: int | None) -> None:
    try:
        with services.broadcast.subscribe() as subscriber:
            # Whatever the stored runs do not show yet is then in the subscriber's queue.
            await services.store.caught_up()
            await channel.send(_hello(services, newest))
            async with trio.open_nursery() as nursery:
                nursery.start_soon(_pump, subscriber, channel, batches)
                await _read(subscriber, channel)
    except* ChannelClosedError:
        pass


def _hello(services: Services, newest: int | None) -> bytes:
    runs = b",".join(b",".join(page) for page in newest_runs(services.store, newest, with_unfinished=True))
    accounts = services.accounts.by_name.items()
    statuses = b",".join(b'"%bStatus":%b' % (name.encode(), account.status.to_json()) for name, account in accounts)
    return b'{"type":"hello","runs":[%b],"tickets":%b,"config":%b,%b,"alerts":%b,%b' % (
        runs,
        services.tickets.to_json(),
        services.settings.to_json(),
        statuses,
        services.alerts.to_json(),
        services.roster.listing().to_json()[1:],
    )


async def _pump(subscriber: Subscriber, channel: InboundChannel, batches: bool) -> None:
    while True:
        messages = await subscriber.take()
        if batches and len(messages) > 1:
            groups = (messages[at : at + MAX_BATCH_MESSAGES] for at in range(0, len(messages), MAX_BATCH_MESSAGES))
            await channel.send_all(b'{"type":"batch","messages":[%b]}' % b",".join(group) for group in groups)
        else:
            await channel.send_all(messages)


async def _read(subscriber: Subscriber, channel: Channel) -> None:
    while True:
        with suppress(ValidationError):
            request = _Request.model_validate_json(await channel.receive())
            if request.type == "unsubscribe":
                subscriber.run_ids.discard(request.run_id)
            elif len(subscriber.run_ids) < MAX_SUBSCRIPTIONS:
                subscriber.run_ids.add(request.run_id)
