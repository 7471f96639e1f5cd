"""The `webhooks` and `webhook_deliveries` tables."""

from brevi.protocol.v1.timeline import Delivery, IssuedWebhook, Webhook
from brevi.store.store import Store, Table
from brevi.store.tables.bodies import read_body
from brevi.store.tables.pages import RowPage, page

KEPT_DELIVERIES = 200


class Subscription(IssuedWebhook):
    """A stored webhook. It needs no queue, only its place in the timeline."""

    sent_through: int
    failures: int = 0  # in sending the next event

    def view(self) -> Webhook:
        return Webhook.model_validate(dict(self))


WEBHOOKS = Table[Subscription](
    upsert="REPLACE INTO webhooks VALUES (?, ?)",
    delete="DELETE FROM webhooks WHERE id = ?",
    to_row=lambda hook: (hook.id, hook.model_dump_json()),
)
_DELIVERIES = Table[tuple[str, Delivery]](
    upsert="INSERT INTO webhook_deliveries (webhook_id, body) VALUES (?, ?)",
    delete=f"""
        DELETE FROM webhook_deliveries WHERE webhook_id = ?1 AND (?1 NOT IN (SELECT id FROM webhooks) OR position <= (
            SELECT position FROM webhook_deliveries WHERE webhook_id = ?1
            ORDER BY position DESC LIMIT 1 OFFSET {KEPT_DELIVERIES}
        ))
    """,
    to_row=lambda pair: (pair[0], pair[1].model_dump_json()),
)


def load_subscriptions(store: Store) -> list[Subscription]:
    """Every webhook whose row is not damaged."""
    rows = store.query("SELECT id, body FROM webhooks")
    hooks = (read_body(Subscription, body, f"webhook {hook_id}") for hook_id, body in rows)
    return [hook for hook in hooks if hook]


def log_delivery(store: Store, webhook_id: str, delivery: Delivery) -> None:
    store.put(_DELIVERIES, delivery.id, (webhook_id, delivery))
    _prune_deliveries(store, webhook_id)


def delete_subscription(store: Store, webhook_id: str) -> None:
    store.put(WEBHOOKS, webhook_id, None)
    store.after_commit(lambda: _prune_deliveries(store, webhook_id))


def delivery_page(store: Store, webhook_id: str, before: int | None, limit: int) -> RowPage:
    return page(store, "webhook_deliveries", {"webhook_id = ?": webhook_id}, before, limit)


def _prune_deliveries(store: Store, webhook_id: str) -> None:
    """Stage the deletion of all but the newest deliveries, or of all if the webhook is gone."""
    store.put(_DELIVERIES, webhook_id, None)
