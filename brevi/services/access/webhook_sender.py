"""Sending each webhook its events: in order, and at least once. A slow subscriber holds up only itself."""

import secrets
from http import HTTPStatus
from typing import Literal

import httpx
import trio

from brevi.integrations import webhook_post
from brevi.protocol.errors import BreviError
from brevi.protocol.v1.timeline import Delivery, types_matching
from brevi.services.access.webhooks import Webhooks
from brevi.services.feeds.timeline import Timeline, event_id, event_of
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.timeline import EventFilter, TimelineRow
from brevi.store.tables.webhooks import WEBHOOKS, Subscription, log_delivery
from brevi.system.clock import timestamp

RETRY_SECONDS = (1, 5, 30, 120, 600, 3600, 3 * 3600, 8 * 3600, 12 * 3600)


class WebhookSender:
    """Runs one task for each active webhook, which follows the timeline and posts what matches."""

    def __init__(self, store: Store, settings: Settings, timeline: Timeline, webhooks: Webhooks) -> None:
        self._store = store
        self._settings = settings
        self._timeline = timeline
        self._webhooks = webhooks

    async def send_forever(self) -> None:
        await self._webhooks.changed.until(lambda: self._webhooks.all)  # loading the trusted certificates is slow
        serving: dict[str, Subscription] = {}
        async with webhook_post.new_transport() as transport, trio.open_nursery() as nursery:
            while True:
                for hook in self._webhooks.all.values():
                    if hook.active and serving.get(hook.id) is not hook:
                        nursery.start_soon(self._serve, transport, hook, name=f"webhook {hook.id}")
                serving = dict(self._webhooks.all)
                await self._webhooks.changed.take()

    def _is_current(self, hook: Subscription) -> bool:
        return self._webhooks.all.get(hook.id) is hook

    async def _serve(self, transport: httpx.AsyncHTTPTransport, hook: Subscription) -> None:
        """Send the webhook its events, until it is changed or deleted."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._follow_timeline, transport, hook)
            await self._webhooks.changed.until(lambda: not self._is_current(hook))
            nursery.cancel_scope.cancel()

    async def _follow_timeline(self, transport: httpx.AsyncHTTPTransport, hook: Subscription) -> None:
        while self._is_current(hook):
            repos = [*self._settings.config.repos] if hook.created_by else None
            wanted = EventFilter(types_matching(hook.events), hook.repo, among_repos=repos)
            found, reached = self._timeline.read(wanted, hook.sent_through, 1)
            if found:
                await self._attempt(transport, hook, found[0])
            else:
                hook.sent_through = reached
                await self._timeline.changed.until(lambda: self._timeline.committed > hook.sent_through)

    async def _attempt(self, transport: httpx.AsyncHTTPTransport, hook: Subscription, entry: TimelineRow) -> None:
        """Post one event, and store how that went. After a failure, pause or disable the webhook."""
        delivery = await self._post(transport, hook, entry)
        if not self._is_current(hook):
            return
        log_delivery(self._store, hook.id, delivery)
        if delivery.outcome == "delivered":
            hook.sent_through = entry.position
            hook.failures = 0
        else:
            hook.failures += 1
        self._store.put(WEBHOOKS, hook.id, hook)
        if delivery.outcome == "failed":
            cause = delivery.error or f"It answered {delivery.response_status}."
            self._webhooks.disable(hook, f"Gave up on {delivery.event_id} at attempt {delivery.attempt}. {cause}")
        elif delivery.outcome == "retrying":
            await trio.sleep(RETRY_SECONDS[hook.failures - 1])

    async def _post(self, transport: httpx.AsyncHTTPTransport, hook: Subscription, entry: TimelineRow) -> Delivery:
        body = event_of(entry).model_dump_json().encode()
        headers = webhook_post.signed_headers(hook.secret, f"{hook.id}_{event_id(entry.position)}", body)
        began = timestamp()
        status = None
        error = None
        try:
            status = await webhook_post.post(
                transport, hook.url, self._settings.config.sandbox.private_hosts, headers, body
            )
        except BreviError as failure:
            error = str(failure)
        return Delivery(
            id=f"dlv_{secrets.token_hex(8)}",
            event_id=event_id(entry.position),
            event_type=entry.type,
            attempt=hook.failures + 1,
            outcome=_outcome(status, hook.failures),
            response_status=status,
            error=error,
            attempted_at=began,
        )


def _outcome(status: int | None, earlier_failures: int) -> Literal["delivered", "retrying", "failed"]:
    """What an attempt comes to. `status` is None when there was no answer."""
    if status and 200 <= status < 300:
        return "delivered"
    is_last = status == HTTPStatus.GONE or earlier_failures >= len(RETRY_SECONDS)
    return "failed" if is_last else "retrying"
