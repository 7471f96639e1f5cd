"""Webhook subscriptions. Each belongs to the token that made it, and goes when that is revoked."""

import base64
import secrets

from brevi.integrations.webhook_post import allowed_addresses
from brevi.protocol.errors import ConflictError, NotFoundError
from brevi.protocol.v1.timeline import NewWebhook, WebhookPatch
from brevi.rules.scheduling.routing import repo_key
from brevi.services.access.callers import Caller
from brevi.services.feeds.timeline import Timeline
from brevi.services.settings import Settings
from brevi.store.store import Store
from brevi.store.tables.webhooks import WEBHOOKS, Subscription, delete_subscription, load_subscriptions
from brevi.system.clock import timestamp
from brevi.system.wakeup import Wakeup

MAX_PER_CALLER = 20


class Webhooks:
    """The one writer of webhook subscriptions, but for how far each has been sent."""

    def __init__(self, store: Store, settings: Settings, timeline: Timeline) -> None:
        self.all = {hook.id: hook for hook in load_subscriptions(store)}  # a change replaces the object
        self.changed = Wakeup()
        self._store = store
        self._settings = settings
        self._timeline = timeline

    def seen_by(self, caller: Caller) -> list[Subscription]:
        return [hook for hook in self.all.values() if caller.role == "admin" or hook.created_by == caller.id]

    def get(self, caller: Caller, webhook_id: str) -> Subscription:
        for hook in self.seen_by(caller):
            if hook.id == webhook_id:
                return hook
        raise NotFoundError(f"There is no webhook {webhook_id}; GET /api/v1/webhooks lists them.")

    async def create(self, caller: Caller, request: NewWebhook) -> Subscription:
        """Subscribe a URL to the events from now on. An address that a sandbox could not reach is refused."""
        await allowed_addresses(str(request.url), self._settings.config.sandbox.private_hosts)
        caller.require_live()
        if sum(hook.created_by == caller.id for hook in self.all.values()) >= MAX_PER_CALLER:
            raise ConflictError(f"A token may have {MAX_PER_CALLER} webhooks; delete one first.")
        hook = Subscription(
            id=f"whk_{secrets.token_hex(8)}",
            url=str(request.url),
            events=request.events,
            repo=None if request.repo is None else repo_key(self._settings.config, request.repo),
            created_by=caller.id,
            created_at=timestamp(),
            secret=f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}",
            sent_through=self._timeline.staged,
        )
        return self._replace(hook)

    def update(self, hook: Subscription, patch: WebhookPatch) -> Subscription:
        fresh_start = {"disabled_reason": None, "failures": 0} if patch.active else {}
        return self._replace(hook.model_copy(update=patch.model_dump(exclude_none=True) | fresh_start))

    def disable(self, hook: Subscription, reason: str) -> None:
        self._replace(hook.model_copy(update={"active": False, "disabled_reason": reason}))

    def delete(self, hook: Subscription) -> None:
        del self.all[hook.id]
        delete_subscription(self._store, hook.id)
        self.changed.notify()

    def _replace(self, hook: Subscription) -> Subscription:
        self.all[hook.id] = hook
        self._store.put(WEBHOOKS, hook.id, hook)
        self.changed.notify()
        return hook

    def delete_those_of(self, owner_id: str) -> None:
        for hook in [hook for hook in self.all.values() if hook.created_by == owner_id]:
            self.delete(hook)
